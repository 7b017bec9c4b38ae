// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/probes/binary/container.h"

#include <sys/stat.h>
#include <unistd.h>

#include "translator/request/target_system.h"

#define PROC "/proc/"

struct replaced_files {
	code_mappings mappings;
};

struct fallback {
	struct opener opener;
	const struct opener *first;
	u32 pid;
};

static bool is_ordinary_path(const char *path)
{
	return path[0] == '/' && strncmp(path, PROC, strlen(PROC)) != 0;
}

static bool identify(struct probes *probes, const char *path, struct stat *ret)
{
	AUTO(closep) int fd = opener_open(probes->host->opener, path);

	return fd >= 0 && !fstat(fd, ret);
}

u32 filesystem_process(const struct probes *probes)
{
	const struct translate_host *host = probes->host;

	if (host->is_portable || (host->system && (host->system->root || !host->system->is_live)))
		return 0;
	return host->filesystem_pid ?: probes->request->target_pid;
}

/* The plain path is preferred, since a probe follows it and it outlasts the process. */
const char *path_in_process(struct probes *probes, u32 pid, const char *path)
{
	const char *inside = arena_printf(&probes->arena, PROC "%u/%s%s", pid,
					  *path == '/' ? "root" : "cwd/", path);
	struct stat ours, theirs;

	if (!identify(probes, inside, &theirs))
		return NULL;
	return identify(probes, path, &ours) && ours.st_dev == theirs.st_dev &&
			       ours.st_ino == theirs.st_ino ?
		       path :
		       inside;
}

/* "" if it cannot be opened. */
static const char *real_path(const struct opener *opener, const char *path, char real[PATH_MAX])
{
	AUTO(closep) int fd = opener_open(opener, path);
	AUTO(freep) char *link = xasprintf(PROC "self/fd/%d", fd);
	ssize_t length = fd < 0 ? -1 : readlink(link, real, PATH_MAX - 1);

	real[max_t(ssize_t, length, 0)] = '\0';
	return real;
}

static const code_mappings *replaced_files(struct probes *probes, u32 pid)
{
	if (!probes->replaced_files) {
		code_mappings all = process_code_mappings(probes, pid);

		probes->replaced_files = ARENA_NEW(&probes->arena, struct replaced_files);
		VEC_FOR_EACH(mapping, &all)
			if (mapping->is_deleted)
				VEC_PUSH_IN(&probes->arena, &probes->replaced_files->mappings,
					    *mapping);
	}
	return &probes->replaced_files->mappings;
}

const char *path_for_target(struct probes *probes, const char *path)
{
	u32 pid = filesystem_process(probes);
	char real[PATH_MAX] = "";

	if (!pid || !strncmp(path, PROC, strlen(PROC)))
		return path;
	if (*path == '/')
		path = path_in_process(probes, pid, path) ?: path;

	const code_mappings *replaced = replaced_files(probes, pid);
	if (replaced->count)
		real_path(probes->host->opener, path, real);
	VEC_FOR_EACH(mapping, replaced)
		if (!strcmp(mapping->name, real))
			return mapping->path;
	return path;
}

/* The kernel names a file from the root of its mount namespace, which lies above a chroot. */
static const char *below_root(const struct opener *opener, const char *root, const char *path)
{
	char prefix[PATH_MAX];
	size_t length = strlen(real_path(opener, root, prefix));

	return !strncmp(path, prefix, length) && path[length] == '/' ? path + length : path;
}

const char *real_path_in_process(struct probes *probes, u32 pid, const char *path)
{
	const struct opener *opener = probes->host->opener;
	const char *root = arena_printf(&probes->arena, PROC "%u/root", pid);
	char real[PATH_MAX];

	return arena_strdup(&probes->arena,
			    below_root(opener, root, real_path(opener, path, real)));
}

bool process_runs(u32 pid, const struct binary *program)
{
	struct probes *probes = program->probes;
	struct stat status;

	if (!identify(probes, arena_printf(&probes->arena, PROC "%u/exe", pid), &status))
		return false;

	const u64 key[] = { status.st_dev, status.st_ino };
	return table_get(&probes->files, key, sizeof(key)) == program;
}

const char *process_variable(struct probes *probes, u32 pid, const char *name)
{
	AUTO(buffer_release) struct buffer all = { 0 };
	size_t length = strlen(name);

	session_read_file(probes, arena_printf(&probes->arena, PROC "%u/environ", pid), &all);
	for (size_t at = 0; at < all.size; at += strlen(all.data + at) + 1)
		if (!strncmp(all.data + at, name, length) && all.data[at + length] == '=')
			return arena_strdup(&probes->arena, all.data + at + length + 1);
	return NULL;
}

static int open_here_or_there(void *arg, const char *path)
{
	const struct fallback *fallback = arg;
	int fd = opener_open(fallback->first, path);

	if (fd != -ENOENT || !is_ordinary_path(path))
		return fd;

	AUTO(freep) char *root = xasprintf(PROC "%u/root", fallback->pid);
	AUTO(freep) char *inside = xasprintf("%s%s", root, below_root(fallback->first, root, path));
	return opener_open(fallback->first, inside);
}

const struct opener *binary_debug_opener(struct binary *binary)
{
	struct probes *probes = binary->probes;
	const char *name = binary->target.name;
	u32 pid = strncmp(name, PROC, strlen(PROC)) ? 0 : strtoul(name + strlen(PROC), NULL, 10);

	if (!pid)
		return probes->host->opener;

	struct fallback *fallback = ARENA_NEW(&probes->arena, struct fallback);
	*fallback =
		(struct fallback){ { open_here_or_there, fallback }, probes->host->opener, pid };
	return &fallback->opener;
}
