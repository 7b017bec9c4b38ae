// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/translation/libraries.h"

#include <gelf.h>
#include <limits.h>
#include <stdbool.h>

#include "base/cleanup.h"
#include "translator/object/locate/ld_cache.h"

#define MAX_FILES 1024
#define MAX_MAPS_SIZE (64U << 20)
#define ANY_MACHINE EM_NONE
#define ORIGIN "$ORIGIN"
#define DEFAULT_FOLDERS "/lib64:/usr/lib64:/lib:/usr/lib"

/* An object whose needs are being looked for. */
struct dependent {
	char *folder;
	const char *run_path;
	unsigned int machine;
};

DEFINE_CLEANUP(Elf *, elf_end)

static bool add(struct libraries *list, const char *name, unsigned int machine, bool with_needs);

static bool add_from_folders(struct libraries *list, const struct dependent *dependent,
			     const char *folders, const char *needed)
{
	for (const char *at = folders; at && *at; at += *at == ':') {
		bool is_relative = !strncmp(at, ORIGIN, strlen(ORIGIN));
		const char *rest = is_relative ? at + strlen(ORIGIN) : at;

		at = strchrnul(at, ':');

		AUTO(freep)
		char *path = xasprintf("%s%.*s/%s", is_relative ? dependent->folder : "",
				       (int)(at - rest), rest, needed);
		if (add(list, path, dependent->machine, true))
			return true;
	}
	return false;
}

static bool add_from_cache(struct libraries *list, unsigned int machine, const char *needed)
{
	size_t position = 0;

	if (!MOVE_OUT(list->has_read_cache, true))
		ld_cache_read(list->opener, LD_CACHE_PATH, &list->cache);
	for (const char *path; (path = ld_cache_next(&list->cache, needed, &position));)
		if (add(list, path, machine, true))
			return true;
	return false;
}

static void add_needed(struct libraries *list, const struct dependent *dependent,
		       const char *needed)
{
	if (table_put_name(&list->seen, needed, list))
		return;
	if (!add_from_folders(list, dependent, list->path, needed) &&
	    !add_from_folders(list, dependent, dependent->run_path, needed) &&
	    !add_from_cache(list, dependent->machine, needed))
		add_from_folders(list, dependent, DEFAULT_FOLDERS, needed);
}

static void add_dynamic(struct libraries *list, Elf *elf, Elf_Scn *section, size_t strings,
			struct dependent *dependent)
{
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Dyn entry;

	for (int i = 0; gelf_getdyn(data, i, &entry); i++)
		if (entry.d_tag == DT_RUNPATH || entry.d_tag == DT_RPATH)
			dependent->run_path = elf_strptr(elf, strings, entry.d_un.d_val);

	for (int i = 0; gelf_getdyn(data, i, &entry); i++) {
		const char *needed = entry.d_tag == DT_NEEDED ?
					     elf_strptr(elf, strings, entry.d_un.d_val) :
					     NULL;

		if (needed && strchr(needed, '/'))
			add(list, needed, dependent->machine, true);
		else if (needed)
			add_needed(list, dependent, needed);
	}
}

static void add_interpreter(struct libraries *list, int fd, Elf *elf, unsigned int machine)
{
	char path[PATH_MAX] = "";
	GElf_Phdr header;

	for (int i = 0; gelf_getphdr(elf, i, &header); i++)
		if (header.p_type == PT_INTERP && header.p_filesz < sizeof(path) &&
		    pread(fd, path, header.p_filesz, (off_t)header.p_offset) > 0)
			add(list, path, machine, false);
}

static void add_needs(struct libraries *list, const char *name, int fd, Elf *elf,
		      unsigned int machine)
{
	const char *slash = strrchr(name, '/');
	struct dependent dependent = {
		.folder = arena_strndup(&list->arena, slash ? name : ".", slash ? slash - name : 1),
		.machine = machine,
	};
	GElf_Shdr header;

	add_interpreter(list, fd, elf, machine);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_DYNAMIC)
			add_dynamic(list, elf, section, header.sh_link, &dependent);
}

/* Returns true if the file is on the list, or the list is full. */
static bool add(struct libraries *list, const char *name, unsigned int machine, bool with_needs)
{
	if (list->files.count >= MAX_FILES || table_get_name(&list->seen, name))
		return true;

	AUTO(closep) int fd = opener_open(list->opener, name);
	if (fd < 0 || elf_version(EV_CURRENT) == EV_NONE)
		return false;

	AUTO(elf_endp) Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	GElf_Ehdr header;
	if (!gelf_getehdr(elf, &header) || (machine != ANY_MACHINE && header.e_machine != machine))
		return false;

	table_put_name(&list->seen, name, list);
	VEC_PUSH_IN(&list->arena, &list->files, arena_strdup(&list->arena, name));
	if (with_needs)
		add_needs(list, name, fd, elf, header.e_machine);
	return true;
}

void libraries_add_file(struct libraries *list, const char *name)
{
	add(list, name, ANY_MACHINE, false);
}

void libraries_add_program(struct libraries *list, const char *name)
{
	add(list, name, ANY_MACHINE, true);
}

/* By way of map_files, which also leads to deleted files and into containers. */
void libraries_add_mapped(struct libraries *list, pid_t pid)
{
	AUTO(closep)
	int fd = opener_open(list->opener, arena_printf(&list->arena, "/proc/%d/maps", pid));
	AUTO(buffer_release) struct buffer maps = { 0 };

	if (fd < 0 || buffer_read_fd(&maps, fd, MAX_MAPS_SIZE))
		return;
	for (char *rest = maps.data, *line; (line = strsep(&rest, "\n")) && *line;) {
		char *at;
		unsigned long start = strtoul(line, &at, 16), end = strtoul(at + 1, &at, 16);

		if (strchr(at, '/') && at[3] == 'x')
			libraries_add_file(list,
					   arena_printf(&list->arena, "/proc/%d/map_files/%lx-%lx",
							pid, start, end));
	}
}
