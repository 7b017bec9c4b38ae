// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The worker that compiles a mapped object's tables. It has either the disk cache and only files
 * that root wrote, or an untrusted file and no way to write anything.
 */
#include "daemon/objects/mapped_object.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "daemon/host/roots.h"
#include "daemon/objects/bundled_tables.h"
#include "daemon/objects/held_module_files.h"
#include "translator/object/locate/debuginfod.h"

/* Debug files are looked for where the traced process would, and then on the host. */
struct roots {
	int process, host;
};

struct loader {
	const struct mapped_object *mapped;
	struct worker *worker;
	struct roots roots;
};

struct closed_file {
	pid_t pid;
	char path[];
};

static struct roots open_roots(pid_t pid)
{
	return (struct roots){ pid ? root_of_process(pid) : -1, root_of_process(HOST_PID) };
}

static int open_in_roots(const struct roots *roots, const char *path)
{
	int first = root_open(roots->process, path);
	int second = first < 0 ? root_open(roots->host, path) : first;

	return second < 0 && first == -EACCES ? first : second;
}

/* The worker that asks may have been taken over, so it gets nothing but ELF files. */
static int open_closed_file(void *arg)
{
	const struct closed_file *file = arg;
	struct roots roots = open_roots(file->pid);
	int fd = open_in_roots(&roots, file->path);

	return fd < 0 || file_is_elf(fd) ? fd : -EACCES;
}

void mapped_object_open_for_worker(void *arg, struct job *job, const char *path)
{
	const struct mapped_object *mapped = arg;
	struct closed_file *file = xzalloc(sizeof(*file) + strlen(path) + 1);

	file->pid = (pid_t)mapped->info.pid;
	memcpy(file->path, path, strlen(path));
	job_broker_open(job, open_closed_file, file);
}

static int open_for_compiler(void *arg, const char *path)
{
	const struct loader *loader = arg;
	int fd = open_in_roots(&loader->roots, path);

	if (fd == -EACCES)
		fd = worker_open(loader->worker, path);
	if (fd < 0 || mapped_object_is_untrusted(loader->mapped) || file_is_root_only(fd))
		return fd;

	/* Any user's process shares this object, and any user's could have supplied the root. */
	close(fd);
	fd = root_open(loader->roots.host, path);
	if (fd < 0 || file_is_root_only(fd))
		return fd;
	close(fd);
	return -EPERM;
}

static bool is_same_file(int fd, const struct tc_mapped_object_info *info)
{
	struct stat status;

	return !fstat(fd, &status) && status.st_ino == info->inode &&
	       (u64)status.st_size == info->size &&
	       status.st_ctim.tv_sec * NSEC_PER_SEC + status.st_ctim.tv_nsec == info->changed_ns;
}

/* The module lets go of a file once it is bound. */
static int reopen_by_path(const struct loader *loader)
{
	const struct mapped_object *mapped = loader->mapped;
	const int roots[] = { loader->roots.process, loader->roots.host };

	for (size_t i = 0; i < ARRAY_SIZE(roots); i++) {
		AUTO(closep) int fd = root_open(roots[i], mapped->path);

		if (fd >= 0 && is_same_file(fd, &mapped->info) &&
		    (mapped_object_is_untrusted(mapped) || file_is_root_only(fd)))
			return MOVE_FD(fd);
	}
	return -ENOENT;
}

static int open_source(const struct loader *loader, struct error *error)
{
	const struct mapped_object *mapped = loader->mapped;
	int fd = mapped->info.kind == TC_MAPPED_OBJECT_IS_KERNEL ?
			 root_open(loader->roots.host, "/proc/kallsyms") :
			 module_open_mapped_object(mapped->info.id);

	if (fd < 0 && mapped->info.kind == TC_MAPPED_OBJECT_IS_FILE) {
		int again = reopen_by_path(loader);

		if (again >= 0)
			return again;
	}
	if (fd == -ESTALE)
		return error_set(error, fd, "the file was rewritten after it had been mapped");
	return fd < 0 ? error_set(error, fd, "it cannot be opened: %s", strerror(-fd)) : fd;
}

static int compile(const struct mapped_object *mapped, const struct object_options *options, int fd,
		   struct buffer *blob, struct error *error)
{
	switch (mapped->info.kind) {
	case TC_MAPPED_OBJECT_IS_KERNEL:
		return object_from_kernel(options, fd, blob, error);
	case TC_MAPPED_OBJECT_IS_MODULE:
		return object_from_module(options, fd, mapped->path, &mapped->build_id, blob,
					  error);
	default:
		return object_from_file(options, fd, mapped->path,
					!mapped_object_is_untrusted(mapped), blob, error);
	}
}

static int open_and_compile(const struct mapped_object *mapped,
			    const struct address_list *only_lines_at, struct worker *worker,
			    struct error *error)
{
	struct loader loader = { mapped, worker, open_roots((pid_t)mapped->info.pid) };
	const struct folders *folders = mapped->set->folders;
	AUTO(freep) char *fetched = folder_path(folders->fetched);
	struct opener opener = { open_for_compiler, &loader };
	struct debuginfod_opener with_fetched;
	struct held_module_opener with_held_modules;
	struct object_options options = {
		.opener = debuginfod_opener(&with_fetched, &opener, fetched),
		.cache_fd = mapped_object_is_untrusted(mapped) || only_lines_at ?
				    -1 :
				    folders->object_cache,
		.with_lines = mapped->asked & PART_LINES,
		.without_unwind = !(mapped->asked & PART_UNWIND),
		.only_lines_at = only_lines_at,
	};
	AUTO(buffer_release) struct buffer blob = { 0 };
	AUTO(closep) int fd = open_source(&loader, error);

	if (fd < 0)
		return fd;
	if (mapped->info.kind == TC_MAPPED_OBJECT_IS_MODULE)
		options.opener =
			held_module_opener(&with_held_modules, options.opener, mapped->set);

	int err = worker_confine(worker, error);
	if (err)
		return err;
	if (mapped_object_is_untrusted(mapped) && !sandbox_forbid_writing())
		close(folders->fetched);
	err = compile(mapped, &options, fd, &blob, error);
	if (err)
		return err;
	if (!only_lines_at)
		bundled_tables_improve(folders->fetched, &blob);
	return worker_give_bytes(blob.data, blob.size, error);
}

int mapped_object_compile(void *arg, struct worker *worker, struct error *error)
{
	return open_and_compile(arg, NULL, worker, error);
}

int mapped_object_compile_lines(const struct mapped_object *mapped,
				const struct address_list *addresses, struct worker *worker,
				struct error *error)
{
	return open_and_compile(mapped, addresses, worker, error);
}
