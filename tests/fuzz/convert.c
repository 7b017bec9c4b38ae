// SPDX-License-Identifier: GPL-2.0-or-later
/* convert FILE...: writes beside each script its image and bundle, and beside each program its
 * tables. */
#include <fcntl.h>

#include "tests/fuzz/support/script.h"
#include "translator/bundle/file.h"
#include "translator/object/tables/object.h"

#define BUNDLE_HEADER_SIZE 56

static void save(const char *source, const char *suffix, const void *data, size_t size)
{
	AUTO(freep) char *path = xasprintf("%s.%s", source, suffix);
	AUTO(fclosep) FILE *file = fopen(path, "we");

	require(file && fwrite(data, 1, size, file) == size, "%s: %m", path);
}

static void save_bundle_file(const char *path, const struct buffer *program)
{
	struct bundle_tables tables = { "kernel", "ab12", "", 0 };
	struct bundle_entry entry = { .release = "6.1.0",
				      .architecture = "x86_64",
				      .build_id = "ab12",
				      .program = program->data,
				      .program_size = program->size,
				      .companion_name = "",
				      .tables = { &tables, 1, 1 } };
	const struct bundle_file file = {
		.made_by = "0", .script_name = "s", .script_hash = "", .entries = { &entry, 1, 1 }
	};
	AUTO(buffer_release) struct buffer bytes = {};

	bundle_file_serialize(&file, &bytes);
	save(path, "file.bundle", bytes.data, bytes.size);
	save(path, "body.bundle", bytes.data + BUNDLE_HEADER_SIZE, bytes.size - BUNDLE_HEADER_SIZE);
}

static void convert_script(const char *path, int fd)
{
	AUTO(buffer_release) struct buffer text = {};
	AUTO(buffer_release) struct buffer bytes = {};

	require(!buffer_read_fd(&text, fd, U32_MAX));

	struct bundle *bundle = translate_script(buffer_text(&text), text.size);
	if (!bundle)
		return;
	save(path, "image", bundle->image, bundle->image_size);
	bundle_serialize(bundle, &bytes);
	save(path, "bundle", bytes.data, bytes.size);
	save_bundle_file(path, &bytes);
	bundle_free(bundle);
}

static void convert_program(const char *path, int fd)
{
	static const char *const suffixes[TC_TABLE_KIND_COUNT] = { "unwind.table", "symbols.table",
								   "lines.table" };
	const struct object_options options = { .opener = &empty_opener,
						.cache_fd = -1,
						.with_lines = true };
	AUTO(buffer_release) struct buffer blob = {};
	struct object_view view;
	struct error error;

	require(!object_from_file(&options, fd, path, false, &blob, &error) &&
			!object_view_init(&view, blob.data, blob.size, &error),
		"%s", error.message);
	for (int kind = 0; kind < TC_TABLE_KIND_COUNT; kind++)
		if (view.tables[kind].data)
			save(path, suffixes[kind], view.tables[kind].data, view.tables[kind].size);
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		AUTO(closep) int fd = open(argv[i], O_RDONLY | O_CLOEXEC);

		require(fd >= 0, "%s: %m", argv[i]);
		if (strstr(argv[i], ".stp"))
			convert_script(argv[i], fd);
		else
			convert_program(argv[i], fd);
	}
	return 0;
}
