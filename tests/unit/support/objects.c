// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/support/objects.h"

#include "translator/object/locate/debug_file.h"

char *readelf_build_id(const char *path)
{
	char *id = shell_output("readelf -n %s 2>/dev/null | sed -n 's/.*Build ID: //p' | grep .",
				path);

	id[strcspn(id, "\n")] = '\0';
	return id;
}

u64 nm_address(const char *path, const char *name)
{
	AUTO(freep)
	char *text = shell_output("nm %s | awk '$3 == \"%s\" { print $1 }' | grep .", path, name);

	return strtoull(text, NULL, 16);
}

struct elf_file *open_with_debug_file(const char *path)
{
	struct elf_file *file = NULL;
	struct error error;

	assert_succeeds(elf_file_open_path(&direct_opener, path, 0, &file, &error), &error);
	debug_file_find(file, &direct_opener);
	return file;
}

void built_check(struct built *built)
{
	struct error error;

	assert_succeeds(object_view_init(&built->view, built->blob.data, built->blob.size, &error),
			&error);
}

void build_file(struct built *built, const struct object_options *options, const char *path,
		bool is_root_only)
{
	static const struct object_options plain = { .opener = &direct_opener, .cache_fd = -1 };
	struct error error;

	options = options ?: &plain;
	AUTO(closep) int fd = opener_open(options->opener, path);
	if (fd < 0)
		fail_msg("cannot open %s", path);

	built_release(built);
	assert_succeeds(object_from_file(options, fd, path, is_root_only, &built->blob, &error),
			&error);
	built_check(built);
}

void built_release(struct built *built)
{
	buffer_release(&built->blob);
}

const char *built_name(const struct built *built, u64 address)
{
	const struct tc_symbol *symbol = tc_symbol_find(built->view.symbols, address);

	return symbol ? tc_symbol_name(built->view.symbols, symbol) : "";
}

static int open_in_scratch(void *arg, const char *path)
{
	struct scratch *scratch = arg;
	AUTO(freep) char *inside = xasprintf("%s/%s", scratch->path, path);

	scratch->opens++;
	return opener_open(&direct_opener, inside);
}

int scratch_setup(void **state)
{
	struct scratch *scratch = NEW(struct scratch);

	snprintf(scratch->path, sizeof(scratch->path), "/tmp/tracectl-test-XXXXXX");
	scratch->opener = (struct opener){ .open = open_in_scratch, .arg = scratch };
	*state = scratch;
	return !mkdtemp(scratch->path);
}

int scratch_teardown(void **state)
{
	AUTO(freep) struct scratch *scratch = *state;

	shell_run("rm -r %s", scratch->path);
	return 0;
}

void scratch_install(const struct scratch *scratch, const char *from, const char *to)
{
	shell_run("install -D -m 644 %s %s/%s", from, scratch->path, to);
}

void scratch_install_by_id(const struct scratch *scratch, const char *from, const char *id_of)
{
	AUTO(freep) char *id = readelf_build_id(id_of);
	AUTO(freep) char *to = xasprintf("/usr/lib/debug/.build-id/%.2s/%s.debug", id, id + 2);

	scratch_install(scratch, from, to);
}
