// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds programs, as the shell would. */
#include <dirent.h>
#include <sys/stat.h>

#include "base/files.h"
#include "translator/probes/binary/container.h"
#include "translator/request/target_system.h"

#define DEFAULT_SEARCH_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
#define MAX_INTERPRETERS 4

static const char *real_path(struct probes *probes, int fd, const char *path)
{
	char link[32], target[PATH_MAX];

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	ssize_t length = readlink(link, target, sizeof(target));
	return length > 0 ? arena_strndup(&probes->arena, target, length) :
			    arena_strdup(&probes->arena, path);
}

static int cannot_open(const char *path, int err, struct error *error)
{
	return error_set(error, -ENOENT, "cannot open %s: %s", path, strerror(-err));
}

static int binary_from_fd(struct probes *probes, int fd, const char *path, struct binary **ret,
			  struct error *error)
{
	struct elf_file *file;
	struct stat status;

	if (fstat(fd, &status) < 0)
		return cannot_open(path, -errno, error);

	/* One file may go by several paths. */
	const u64 key[] = { status.st_dev, status.st_ino };
	*ret = table_get(&probes->files, key, sizeof(key));
	if (*ret)
		return 0;

	const char *real =
		target_system_own_path(probes->host->system, real_path(probes, fd, path));
	if (elf_file_open(fd, real, 0, &file, error))
		return -ENOENT;
	if (file->type != ET_EXEC && file->type != ET_DYN) {
		elf_file_free(file);
		return error_set(error, -ENOENT, "%s is neither a program nor a library", path);
	}
	*ret = binary_new(probes, TARGET_FILE, path);
	(*ret)->path = real;
	(*ret)->file = file;
	(*ret)->inode = status.st_ino;
	binary_set_build_id(*ret, &file->build_id);
	table_put(&probes->files, key, sizeof(key), *ret);
	return 0;
}

int file_binary(struct probes *probes, const char *path, struct binary **ret, struct error *error)
{
	path = path_for_target(probes, path);

	AUTO(closep) int fd = opener_open(probes->host->opener, path);
	return fd < 0 ? cannot_open(path, fd, error) : binary_from_fd(probes, fd, path, ret, error);
}

/* The first regular file of that name, and with one of those mode bits, in a list of folders. */
static const char *search_folders(struct probes *probes, const char *folders, const char *name,
				  mode_t mode)
{
	char *rest = arena_strdup(&probes->arena, folders);

	for (const char *folder; (folder = strsep(&rest, ":"));) {
		const char *path =
			arena_printf(&probes->arena, "%s/%s", *folder ? folder : ".", name);
		AUTO(closep)
		int fd = opener_open(probes->host->opener, path_for_target(probes, path));
		struct stat status;

		if (fd >= 0 && !fstat(fd, &status) && S_ISREG(status.st_mode) &&
		    (status.st_mode & mode))
			return path;
	}
	return NULL;
}

/* What a "#!" line names, looking through env(1); NULL if there is no such line. */
static const char *interpreter_of(struct probes *probes, int fd)
{
	char line[256] = "", *state;

	if (pread(fd, line, sizeof(line) - 1, 0) < 2 || strncmp(line, "#!", 2) != 0)
		return NULL;
	line[strcspn(line, "\n")] = '\0';

	const char *word = strtok_r(line + 2, " \t", &state);
	if (word && !strcmp(basename(word), "env")) {
		do
			word = strtok_r(NULL, " \t", &state);
		while (word && (word[0] == '-' || strchr(word, '=')));
	}
	return word ? arena_strdup(&probes->arena, word) : NULL;
}

int program_binary(struct probes *probes, const char *name, struct binary **ret,
		   struct error *error)
{
	const char *folders = probes->request->search_path ?: DEFAULT_SEARCH_PATH;

	for (int depth = 0;; depth++) {
		const char *path = strchr(name, '/')			       ? name :
				   search_folders(probes, folders, name, 0111) ?:
						       search_folders(probes, ".", name, 0444);

		if (!path)
			return error_set(error, -ENOENT, "there is no program '%s' in PATH", name);
		path = path_for_target(probes, path);

		AUTO(closep) int fd = opener_open(probes->host->opener, path);
		if (fd < 0)
			return cannot_open(path, fd, error);
		name = interpreter_of(probes, fd);
		if (!name || depth == MAX_INTERPRETERS)
			return binary_from_fd(probes, fd, path, ret, error);
	}
}

static int compare_paths(const void *left, const void *right)
{
	return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* glob(3) cannot be made to use an opener without global state. */
static void expand(struct probes *probes, const char *pattern, size_t done, string_list *paths)
{
	struct arena *arena = &probes->arena;
	const char *wild = strpbrk(pattern + done, "*?[");

	if (!wild) {
		VEC_PUSH_IN(arena, paths, pattern);
		return;
	}

	const char *slash = memrchr(pattern, '/', wild - pattern);
	const char *start = slash ? slash + 1 : pattern, *end = strchrnul(wild, '/');
	const char *folder = arena_strndup(arena, pattern, start - pattern);
	const char *component = arena_strndup(arena, start, end - start);
	AUTO(closep) int fd = opener_open(probes->host->opener, *folder ? folder : ".");
	DIR *entries = fd < 0 ? NULL : fdopendir(fd);

	if (!entries)
		return;
	fd = -1;
	for (struct dirent *entry; (entry = readdir(entries));) {
		if (entry->d_name[0] != '.' && glob_matches(component, entry->d_name))
			expand(probes,
			       arena_printf(arena, "%s%s%s", *folder ? folder : "./", entry->d_name,
					    end),
			       (*folder ? strlen(folder) : 2) + strlen(entry->d_name), paths);
	}
	closedir(entries);
}

string_list program_glob(struct probes *probes, const char *pattern)
{
	string_list paths = { 0 };

	expand(probes, pattern, 0, &paths);
	if (paths.count)
		qsort(paths.items, paths.count, sizeof(*paths.items), compare_paths);
	return paths;
}

code_mappings process_code_mappings(struct probes *probes, u32 pid)
{
	struct arena *arena = &probes->arena;
	AUTO(buffer_release) struct buffer maps = { 0 };
	code_mappings mappings = { 0 };

	session_read_file(probes, arena_printf(arena, "/proc/%u/maps", pid), &maps);
	for (char *rest = maps.data, *line; (line = next_line(&rest));) {
		char *name = strchr(line, '/'), *deleted = strstr(line, " (deleted)");
		struct code_mapping mapping;

		mapping.start = strtoull(line, &line, 16);
		mapping.end = strtoull(line + (*line == '-'), &line, 16);
		if (!name || strncmp(line, " r-x", strlen(" r-x")) != 0)
			continue;
		mapping.is_deleted = deleted;
		if (deleted)
			*deleted = '\0';
		line += strlen(" r-x");
		mapping.is_shared = *line == 's';
		mapping.offset = strtoull(line + 1, NULL, 16);
		mapping.name = arena_strdup(arena, name);
		mapping.path = arena_printf(arena, "/proc/%u/map_files/%llx-%llx", pid,
					    mapping.start, mapping.end);
		VEC_PUSH_IN(arena, &mappings, mapping);
	}
	return mappings;
}
