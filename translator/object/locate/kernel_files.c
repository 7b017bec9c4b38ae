// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/object/locate/kernel_files.h"

#include <sys/utsname.h>

#include "base/buffer.h"
#include "translator/object/locate/debug_file.h"

#define MAX_INDEX_SIZE (64U << 20)

static int read_file(const struct opener *opener, const char *path, struct buffer *contents)
{
	AUTO(closep) int fd = opener_open(opener, path);

	return fd < 0 ? fd : buffer_read_fd(contents, fd, MAX_INDEX_SIZE);
}

int kernel_id_running(const struct opener *opener, struct kernel_id *ret, struct error *error)
{
	AUTO(buffer_release) struct buffer notes = {};
	struct utsname names;

	if (uname(&names) < 0)
		return error_set(error, -errno, "cannot learn the kernel's release: %m");

	int err = read_file(opener, "/sys/kernel/notes", &notes);
	if (err)
		return error_set(error, err,
				 "cannot read the kernel's build-id from /sys/kernel/notes: %s",
				 strerror(-err));

	snprintf(ret->release, sizeof(ret->release), "%s", names.release);
	ret->build_id = build_id_from_notes(buffer_text(&notes), notes.size);
	ret->distribution = distribution_of(&direct_opener);
	return 0;
}

struct search {
	const struct opener *opener;
	unsigned int flags;
	const char *owner;
	struct build_id wanted; /* none: any */
	struct elf_file *found;
	int err; /* why the first file that was there could not be used */
	struct error reason;
};

PRINTF_LIKE(2, 3) static void try_path(struct search *search, const char *format, ...)
{
	AUTO(elf_file_freep) struct elf_file *file = NULL;
	struct error *reason = search->err ? NULL : &search->reason;
	va_list args;

	if (search->found)
		return;

	va_start(args, format);
	AUTO(freep) char *path = xvasprintf(format, args);
	va_end(args);

	AUTO(closep) int fd = opener_open(search->opener, path);
	if (fd < 0)
		return;

	int err = elf_file_open(fd, path, search->flags, &file, reason);
	if (!err && search->wanted.size && !build_id_equal(&file->build_id, &search->wanted))
		err = debug_file_mismatch(file, search->owner, &search->wanted, reason);
	if (err) {
		search->err = search->err ?: err;
		return;
	}
	search->found = MOVE(file);
	search->found->has_searched = true;
}

static void try_build_id(struct search *search)
{
	if (search->wanted.size) {
		AUTO(freep) char *path = debug_file_path(&search->wanted);

		try_path(search, "%s", path);
	}
}

int kernel_find_vmlinux(const struct opener *opener, const struct kernel_id *kernel,
			struct elf_file **ret, struct error *error)
{
	const char *release = kernel->release;
	AUTO(freep) char *owner = xasprintf("kernel %s", release);
	struct search search = {
		.opener = opener,
		.flags = ELF_FILE_KERNEL,
		.owner = owner,
		.wanted = kernel->build_id,
	};

	try_path(&search, DEBUG_ROOT "/boot/vmlinux-%s", release);
	try_path(&search, DEBUG_ROOT "/lib/modules/%s/vmlinux", release);
	try_build_id(&search);
	try_path(&search, "/boot/vmlinux-%s", release);
	try_path(&search, "/lib/modules/%s/vmlinux", release);
	try_path(&search, "/lib/modules/%s/build/vmlinux", release);

	if (search.found) {
		*ret = search.found;
		return 0;
	}
	if (search.err)
		return error_set(error, search.err, "%s", search.reason.message);
	return error_set(
		error, -ENOENT,
		"there is no debug information for kernel %s; install %s, or put its vmlinux at " DEBUG_ROOT
		"/boot/vmlinux-%s",
		release, package_of_debug_info(kernel->distribution, release).text, release);
}

static bool is_file_of_module(const char *file, const char *name)
{
	for (; *name; file++, name++)
		if (*file != *name && !(strchr("-_", *name) && (*file == '-' || *file == '_')))
			return false;
	return !strncmp(file, ".ko", 3) && (!file[3] || file[3] == '.');
}

/* Its path from the release's folder, to be freed. modules.dep has lines of "PATH: NEEDS...". */
static char *installed_path(const struct opener *opener, const char *release, const char *name)
{
	AUTO(freep) char *index_path = xasprintf("/lib/modules/%s/modules.dep", release);
	AUTO(buffer_release) struct buffer index = {};

	if (read_file(opener, index_path, &index))
		return NULL;

	for (char *rest = index.data, *line; (line = strsep(&rest, "\n"));) {
		const char *path = strsep(&line, ":");

		if (is_file_of_module(basename(path), name))
			return xstrdup(path);
	}
	return NULL;
}

static void find_module_debug_file(struct search *search, const char *release, const char *path)
{
	try_build_id(search);
	if (path) {
		int length = (int)(strstr(basename(path), ".ko") - path);

		try_path(search, DEBUG_ROOT "/lib/modules/%s/%.*s.ko", release, length, path);
		try_path(search, DEBUG_ROOT "/lib/modules/%s/%.*s.ko.debug", release, length, path);
		if (path[length + strlen(".ko")])
			try_path(search, DEBUG_ROOT "/lib/modules/%s/%s", release, path);
	}
}

int kernel_find_module(const struct opener *opener, const struct kernel_id *kernel,
		       const char *name, const struct build_id *build_id, struct elf_file **ret,
		       struct error *error)
{
	const char *release = kernel->release;
	AUTO(freep) char *owner = xasprintf("module %s", name);
	AUTO(freep) char *path = installed_path(opener, release, name);
	struct search module = {
		.opener = opener,
		.flags = ELF_FILE_TRUSTED | ELF_FILE_PACKED,
		.owner = owner,
	};

	if (build_id)
		module.wanted = *build_id;
	struct search debug = module;

	try_path(&module, LOADING_MODULE_NAME, name);
	if (path)
		try_path(&module, "/lib/modules/%s/%s", release, path);
	/* Where out-of-tree modules go, in case depmod has not run since. */
	try_path(&module, "/lib/modules/%s/updates/%s.ko", release, name);
	try_path(&module, "/lib/modules/%s/extra/%s.ko", release, name);

	if (module.found) {
		debug.owner = module.found->path;
		debug.wanted = module.found->build_id;
	}
	if (debug.wanted.size && !(module.found && elf_file_section(module.found, ".debug_info")))
		find_module_debug_file(&debug, release, path);

	if (module.found) {
		module.found->debug = debug.found;
		if (debug.err)
			elf_file_warn(module.found, "%s", debug.reason.message);
	}
	if (module.found || debug.found) {
		*ret = module.found ?: debug.found;
		return 0;
	}
	if (module.err || debug.err)
		return error_set(error, module.err ?: debug.err, "%s",
				 (module.err ? &module : &debug)->reason.message);
	return error_set(
		error, -ENOENT,
		"there is no file for module %s; install it under /lib/modules/%s and run depmod",
		name, release);
}
