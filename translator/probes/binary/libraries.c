// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds a program's libraries: those that a process has mapped, or as the dynamic linker would. */
#include "translator/probes/binary/libraries.h"

#include "base/files.h"
#include "translator/probes/binary/container.h"
#include "translator/probes/binary/ld_cache.h"
#include "translator/request/target_system.h"

#define GLIBC_FOLDERS "/lib64:/usr/lib64:/lib:/usr/lib"
#define MUSL_FOLDERS "/lib:/usr/local/lib:/usr/lib"
#define MUSL_PREFIX "ld-musl-"
#define MAX_INCLUDE_DEPTH 4
#define MAX_LIBRARIES 4096
/* A process that has just been executed has mapped its program and the dynamic linker. */
#define FIRST_MAPPINGS 2

struct loaded {
	struct binary *binary;
	const char *name;   /* by which it was asked for */
	const char *origin; /* $ORIGIN */
	size_t needed_by;   /* an index; the program is first */
};

struct loader {
	struct probes *probes;
	u32 pid;		  /* whose files are looked at; 0 for our own */
	const char *library_path; /* or NULL */
	const char *musl;	  /* the interpreter, if it is musl's */
	VEC(struct loaded) objects;
	struct table names;
	struct buffer cache, system_folders;
};

static void loader_release(struct loader *loader)
{
	table_release(&loader->names, NULL);
	buffer_release(&loader->cache);
	buffer_release(&loader->system_folders);
}

static const char *root_of(struct loader *loader)
{
	return loader->pid ? arena_printf(&loader->probes->arena, "/proc/%u/root", loader->pid) :
			     "";
}

static const char *in_root(struct loader *loader, const char *path)
{
	return arena_printf(&loader->probes->arena, "%s%s", root_of(loader), path);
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

static const char *dynamic_text(struct binary *binary, s64 tag)
{
	string_list texts = dynamic_texts(binary, tag);

	return texts.count ? texts.items[0] : NULL;
}

/* "" if it has none. */
static const char *interpreter_of(struct binary *program)
{
	Elf_Scn *section = elf_file_section(program->file, ".interp");
	Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;

	return data && data->d_buf ?
		       arena_strndup(&program->probes->arena, data->d_buf, data->d_size) :
		       "";
}

static const char *musl_interpreter(struct binary *program)
{
	const char *path = interpreter_of(program);

	return strncmp(basename(path), MUSL_PREFIX, strlen(MUSL_PREFIX)) ? NULL : path;
}

static const char *folder_of(struct arena *arena, const char *path)
{
	return strchr(path, '/') ? arena_strndup(arena, path, basename(path) - path - 1) : ".";
}

static bool load_file(struct loader *loader, size_t user, const char *name, const char *path)
{
	struct probes *probes = loader->probes;
	const char *source = loader->pid ? path_in_process(probes, loader->pid, path) : path;
	struct binary *library;

	if (!source || file_binary(probes, source, &library, NULL) ||
	    library->file->machine != loader->objects.items->binary->file->machine)
		return false;
	VEC_FOR_EACH(object, &loader->objects)
		if (object->binary == library)
			return true;
	VEC_PUSH_IN(&probes->arena, &loader->objects,
		    { library, name, folder_of(&probes->arena, path), user });
	table_put_name(&loader->names, dynamic_text(library, DT_SONAME) ?: name, loader);
	return true;
}

/* Which of these the CPU is fit for is the dynamic linker's business, so all count. */
static void load_variants(struct loader *loader, size_t user, const char *folder, const char *name)
{
	struct probes *probes = loader->probes;
	const char *root = *folder == '/' ? root_of(loader) : "";
	string_list paths = program_glob(
		probes, arena_printf(&probes->arena, "%s%s/glibc-hwcaps/*/%s", root, folder, name));

	for (size_t i = paths.count; i--;)
		load_file(loader, user, name, paths.items[i] + strlen(root));
}

/* Replaces $NAME and ${NAME}. */
static const char *substitute(struct arena *arena, const char *text, const char *name,
			      const char *value)
{
	AUTO(buffer_release) struct buffer result = { 0 };

	while (*text) {
		bool has_braces = *text == '$' && text[1] == '{';
		const char *word = text + 1 + has_braces;

		if (*text != '$' || strncmp(word, name, strlen(name)) != 0 ||
		    (has_braces && word[strlen(name)] != '}')) {
			buffer_add(&result, text++, 1);
			continue;
		}
		buffer_add_text(&result, value);
		text = word + strlen(name) + has_braces;
	}
	return arena_strdup(arena, buffer_text(&result));
}

/* $LIB is whatever the dynamic linker was built with. */
static bool load_from_folder(struct loader *loader, size_t user, const char *folder,
			     const char *name)
{
	static const char *const lib_names[] = { "lib/x86_64-linux-gnu", "lib/aarch64-linux-gnu",
						 "lib64", "lib" };
	struct arena *arena = &loader->probes->arena;
	bool is_arm = loader->objects.items->binary->file->machine == TC_MACHINE_ARM64;

	folder = substitute(arena, folder, "PLATFORM", is_arm ? "aarch64" : "x86_64");
	for (size_t i = 0; i < (strchr(folder, '$') ? ARRAY_SIZE(lib_names) : 1); i++) {
		const char *choice = substitute(arena, folder, "LIB", lib_names[i]);

		if (!loader->musl)
			load_variants(loader, user, choice, name);
		if (load_file(loader, user, name, arena_printf(arena, "%s/%s", choice, name)))
			return true;
	}
	return false;
}

/* folders may be NULL. Its $ORIGIN is that of the object `owner`. */
static bool load_from(struct loader *loader, size_t user, const char *folders, size_t owner,
		      const char *name)
{
	struct arena *arena = &loader->probes->arena;
	const char *origin = loader->objects.items[owner].origin;
	char *rest = folders && *folders ? arena_strdup(arena, folders) : NULL;

	for (const char *folder; (folder = strsep(&rest, ":;\n"));)
		if (load_from_folder(loader, user,
				     *folder ? substitute(arena, folder, "ORIGIN", origin) : ".",
				     name))
			return true;
	return false;
}

static const char *run_path(const struct loader *loader, size_t index)
{
	return dynamic_text(loader->objects.items[index].binary, DT_RUNPATH);
}

/* That of the object and of each that led to it. To musl, DT_RUNPATH is another name for it. */
static bool load_from_rpaths(struct loader *loader, size_t user, const char *name)
{
	for (size_t owner = user;; owner = loader->objects.items[owner].needed_by) {
		const char *folders = run_path(loader, owner);

		if (!folders)
			folders = dynamic_text(loader->objects.items[owner].binary, DT_RPATH);
		else if (!loader->musl)
			folders = NULL;
		if (load_from(loader, user, folders, owner, name))
			return true;
		if (!owner)
			return false;
	}
}

static bool load_from_cache(struct loader *loader, size_t user, const char *name)
{
	bool is_found = false;
	size_t position = 0;

	for (const char *path; (path = ld_cache_next(&loader->cache, name, &position));) {
		bool is_variant = strstr(path, "/glibc-hwcaps/");

		is_found |= load_file(loader, user, name, path) && !is_variant;
		if (is_found)
			break;
	}
	return is_found;
}

static void add_configured_folders(struct loader *loader, const char *pattern, int depth)
{
	string_list paths = program_glob(loader->probes, in_root(loader, pattern));

	VEC_FOR_EACH(path, &paths) {
		AUTO(buffer_release) struct buffer text = { 0 };

		session_read_file(loader->probes, *path, &text);
		for (char *rest = text.data, *line; (line = next_line(&rest));) {
			if (line[0] == '/')
				buffer_printf(&loader->system_folders,
					      "%.*s:", (int)strcspn(line, " \t#"), line);
			else if (!strncmp(line, "include ", 8) && depth < MAX_INCLUDE_DEPTH)
				add_configured_folders(loader,
						       arena_printf(&loader->probes->arena, "%s%s",
								    line[8] == '/' ? "" : "/etc/",
								    line + 8),
						       depth + 1);
		}
	}
}

/* ld.so.conf stands in for the folders that glibc was built with, and for a missing cache. */
static const char *system_folders(struct loader *loader)
{
	if (!loader->system_folders.size) {
		add_configured_folders(
			loader, loader->musl ? "/etc/" MUSL_PREFIX "*.path" : "/etc/ld.so.conf", 0);
		buffer_add_text(&loader->system_folders,
				loader->musl ? MUSL_FOLDERS : GLIBC_FOLDERS);
	}
	return loader->system_folders.data;
}

static bool load_as_musl(struct loader *loader, size_t user, const char *name)
{
	if (!strncmp(name, "libc.", strlen("libc.")))
		return load_file(loader, user, name, loader->musl);
	return load_from(loader, user, loader->library_path, 0, name) ||
	       load_from_rpaths(loader, user, name);
}

static bool load_as_glibc(struct loader *loader, size_t user, const char *name)
{
	return (!run_path(loader, user) && load_from_rpaths(loader, user, name)) ||
	       load_from(loader, user, loader->library_path, 0, name) ||
	       load_from(loader, user, run_path(loader, user), user, name) ||
	       load_from_cache(loader, user, name);
}

static void load(struct loader *loader, size_t user, const char *name)
{
	if (!*name || table_put_name(&loader->names, name, loader))
		return;
	if (strchr(name, '/'))
		load_file(loader, user, name,
			  substitute(&loader->probes->arena, name, "ORIGIN",
				     loader->objects.items[user].origin));
	else if (!(loader->musl ? load_as_musl : load_as_glibc)(loader, user, name))
		load_from(loader, user, system_folders(loader), 0, name);
}

static bool library_matches(const char *pattern, const char *path)
{
	AUTO(freep) char *versioned = xasprintf("%s.*", pattern);

	return path_matches(pattern, path) || path_matches(versioned, path);
}

static void add_once(binary_list *list, struct binary *binary)
{
	VEC_FOR_EACH(known, list)
		if (*known == binary)
			return;
	VEC_PUSH_IN(&binary->probes->arena, list, binary);
}

static const char *origin_of_program(struct binary *program, u32 pid)
{
	struct probes *probes = program->probes;
	const char *name = pid && process_runs(pid, program) ?
				   arena_printf(&probes->arena, "/proc/%u/exe", pid) :
				   program->target.name;

	return folder_of(&probes->arena,
			 pid ? real_path_in_process(probes, pid, name) : program->path);
}

static void add_needed(struct binary *program, u32 pid, const char *library_path,
		       const char *pattern, binary_list *matching)
{
	struct probes *probes = program->probes;
	AUTO(loader_release)
	struct loader loader = { .probes = probes,
				 .pid = pid,
				 .library_path = library_path,
				 .musl = musl_interpreter(program) };
	const char *preloads = pid ? process_variable(probes, pid, "LD_PRELOAD") : NULL;
	char *rest = arena_strdup(&probes->arena, preloads ?: "");

	ld_cache_read(probes->host->opener, in_root(&loader, LD_CACHE_PATH), &loader.cache);
	VEC_PUSH_IN(&probes->arena, &loader.objects,
		    { program, "", origin_of_program(program, pid), 0 });
	for (const char *name; (name = strsep(&rest, ": "));)
		load(&loader, 0, name);
	for (size_t i = 0; i < loader.objects.count && i < MAX_LIBRARIES; i++) {
		string_list names = dynamic_texts(loader.objects.items[i].binary, DT_NEEDED);

		VEC_FOR_EACH(name, &names)
			load(&loader, i, *name);
	}
	VEC_FOR_EACH(object, &loader.objects)
		if (object->binary != program &&
		    (library_matches(pattern, object->name) ||
		     library_matches(pattern, object->binary->target.name) ||
		     library_matches(pattern, object->binary->path)))
			add_once(matching, object->binary);
}

/* Returns false if the process has yet to load its libraries. */
static bool add_mapped(struct binary *program, u32 pid, const char *pattern, binary_list *matching)
{
	code_mappings mappings = process_code_mappings(program->probes, pid);

	VEC_FOR_EACH(mapping, &mappings) {
		struct binary *library;

		if (library_matches(pattern, mapping->name) &&
		    !file_binary(program->probes, mapping->path, &library, NULL) &&
		    library != program)
			add_once(matching, library);
	}
	return mappings.count > FIRST_MAPPINGS;
}

binary_list program_libraries(struct binary *program, u32 pid, const char *pattern)
{
	struct probes *probes = program->probes;
	const struct target_system *system = probes->host->system;
	bool is_for_here = !probes->host->is_portable && !(system && system->root);
	const char *library_path = is_for_here ? probes->request->library_path : NULL;
	u32 filesystem_pid =
		pid && pid != probes->request->target_pid ? pid : filesystem_process(probes);
	binary_list libraries = { 0 };
	struct binary *library;

	if (strchr(pattern, '/') && !file_binary(probes, pattern, &library, NULL)) {
		add_once(&libraries, library);
		return libraries;
	}
	if (pid && add_mapped(program, filesystem_pid ?: pid, pattern, &libraries) &&
	    libraries.count)
		return libraries;

	if (filesystem_pid)
		add_needed(program, filesystem_pid,
			   library_path ?:
					  process_variable(probes, filesystem_pid, "LD_LIBRARY_PATH"),
			   pattern, &libraries);
	else if (library_path)
		add_needed(program, 0, library_path, pattern, &libraries);
	/* With no target, some who run the program have the user's environment and some do not. */
	if (!filesystem_pid || !libraries.count)
		add_needed(program, 0, NULL, pattern, &libraries);
	return libraries;
}

string_list program_needed_files(struct arena *arena, const struct opener *opener,
				 const char *program, const char *library_path)
{
	const struct translate_request request = { 0 };
	const struct translate_host host = { .opener = opener };
	struct probes *probes = probes_new(&request, &host);
	struct binary *binary, *interpreter;
	binary_list needed = { 0 };
	string_list paths = { 0 };

	if (!file_binary(probes, program, &binary, NULL)) {
		const char *path = interpreter_of(binary);

		if (*path && !file_binary(probes, path, &interpreter, NULL))
			add_once(&needed, interpreter);
		add_needed(binary, 0, library_path, "*", &needed);
	}
	VEC_FOR_EACH(each, &needed)
		VEC_PUSH_IN(arena, &paths, arena_strdup(arena, (*each)->target.name));
	probes_free(probes);
	return paths;
}
