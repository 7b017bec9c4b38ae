// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds programs and their libraries, as the shell and the dynamic linker would. */
#include <dirent.h>
#include <sys/stat.h>

#include "translator/probes/binary.h"
#include "translator/system.h"

#define DEFAULT_SEARCH_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
#define SYSTEM_LIBRARY_PATH "/lib64:/usr/lib64:/lib:/usr/lib"
#define MAX_INTERPRETERS 4
#define MAX_INCLUDE_DEPTH 4
#define MAX_LIBRARIES 4096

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
		AUTO(closep) int fd = opener_open(probes->host->opener, path);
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

static void add_configured_folders(struct probes *probes, const char *pattern, int depth,
				   struct buffer *folders)
{
	string_list paths = program_glob(probes, pattern);

	VEC_FOR_EACH(path, &paths) {
		AUTO(buffer_release) struct buffer text = { 0 };

		session_read_file(probes, *path, &text);
		for (char *rest = text.data, *line; (line = next_line(&rest));) {
			if (line[0] == '/')
				buffer_printf(folders, "%.*s:", (int)strcspn(line, " \t#"), line);
			else if (!strncmp(line, "include ", 8) && depth < MAX_INCLUDE_DEPTH)
				add_configured_folders(probes, line + 8, depth + 1, folders);
		}
	}
}

static string_list dynamic_texts(struct binary *binary, s64 tag)
{
	Elf_Scn *section = elf_file_section(binary->file, ".dynamic");
	Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
	string_list texts = { 0 };
	GElf_Shdr header;
	GElf_Dyn entry;

	if (!data || !gelf_getshdr(section, &header))
		return texts;
	for (int i = 0; gelf_getdyn(data, i, &entry) && entry.d_tag != DT_NULL; i++) {
		const char *text =
			entry.d_tag == tag ?
				elf_strptr(binary->file->elf, header.sh_link, entry.d_un.d_val) :
				NULL;

		if (text)
			VEC_PUSH_IN(&binary->probes->arena, &texts, text);
	}
	return texts;
}

static void add_run_path(struct binary *binary, s64 tag, struct buffer *folders)
{
	string_list texts = dynamic_texts(binary, tag);
	int origin_length = (int)(basename(binary->path) - binary->path);

	VEC_FOR_EACH(text, &texts) {
		for (const char *at = *text; *at;) {
			size_t skip = !strncmp(at, "$ORIGIN", 7)   ? 7 :
				      !strncmp(at, "${ORIGIN}", 9) ? 9 :
								     0;

			if (skip)
				buffer_printf(folders, "%.*s", origin_length, binary->path);
			else
				buffer_add(folders, at, 1);
			at += skip ?: 1;
		}
		buffer_add_text(folders, ":");
	}
}

static void add_once(struct probes *probes, binary_list *list, struct binary *binary)
{
	VEC_FOR_EACH(known, list) {
		if (*known == binary)
			return;
	}
	VEC_PUSH_IN(&probes->arena, list, binary);
}

static struct binary *find_library(struct binary *user, const char *folders, const char *name)
{
	struct probes *probes = user->probes;
	char *rest = arena_strdup(&probes->arena, folders);
	struct binary *library;

	if (strchr(name, '/'))
		return file_binary(probes, name, &library, NULL) ? NULL : library;
	for (const char *folder; (folder = strsep(&rest, ":"));) {
		if (!file_binary(probes, arena_printf(&probes->arena, "%s/%s", folder, name),
				 &library, NULL) &&
		    library->file->machine == user->file->machine)
			return library;
	}
	return NULL;
}

static bool library_matches(const char *pattern, const char *path)
{
	AUTO(freep) char *versioned = xasprintf("%s.*", pattern);

	return path_matches(pattern, path) || path_matches(versioned, path);
}

static binary_list needed_libraries(struct binary *program, const char *pattern)
{
	struct probes *probes = program->probes;
	AUTO(buffer_release) struct buffer system = { 0 };
	binary_list all = { 0 }, matching = { 0 };

	add_configured_folders(probes, "/etc/ld.so.conf", 0, &system);
	buffer_add_text(&system, SYSTEM_LIBRARY_PATH);
	add_once(probes, &all, program);
	for (size_t i = 0; i < all.count && i < MAX_LIBRARIES; i++) {
		AUTO(buffer_release) struct buffer folders = { 0 };
		string_list names = dynamic_texts(all.items[i], DT_NEEDED);

		add_run_path(all.items[i], DT_RPATH, &folders);
		add_run_path(program, DT_RPATH, &folders);
		add_run_path(all.items[i], DT_RUNPATH, &folders);
		buffer_add_text(&folders, system.data);
		VEC_FOR_EACH(name, &names) {
			struct binary *library = find_library(program, folders.data, *name);

			if (!library)
				continue;
			add_once(probes, &all, library);
			if (library_matches(pattern, library->target.name) ||
			    library_matches(pattern, library->path))
				add_once(probes, &matching, library);
		}
	}
	return matching;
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

static binary_list mapped_libraries(struct binary *program, u32 pid, const char *pattern)
{
	struct probes *probes = program->probes;
	code_mappings mappings = process_code_mappings(probes, pid);
	binary_list matching = { 0 };

	VEC_FOR_EACH(mapping, &mappings) {
		struct binary *library;

		if (library_matches(pattern, mapping->name) &&
		    !file_binary(probes, mapping->path, &library, NULL) && library != program)
			add_once(probes, &matching, library);
	}
	return matching;
}

binary_list program_libraries(struct binary *program, u32 pid, const char *pattern)
{
	binary_list libraries = { 0 };
	struct binary *library;

	if (strchr(pattern, '/') && !file_binary(program->probes, pattern, &library, NULL))
		add_once(program->probes, &libraries, library);
	if (!libraries.count && pid)
		libraries = mapped_libraries(program, pid, pattern);
	return libraries.count ? libraries : needed_libraries(program, pattern);
}
