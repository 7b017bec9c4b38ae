// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/translation/libraries.h"

#include "base/cleanup.h"
#include "daemon/host/roots.h"
#include "translator/probes/binary/libraries.h"

#define MAX_FILES 1024
#define MAX_MAPS_SIZE (64U << 20)

void libraries_add_file(struct libraries *list, const char *name)
{
	if (list->files.count >= MAX_FILES || table_put_name(&list->seen, name, list))
		return;

	AUTO(closep) int fd = opener_open(list->opener, name);
	if (fd >= 0 && file_is_elf(fd))
		VEC_PUSH_IN(&list->arena, &list->files, arena_strdup(&list->arena, name));
}

void libraries_add_program(struct libraries *list, const char *name)
{
	string_list needed = program_needed_files(&list->arena, list->opener, name, list->path);

	libraries_add_file(list, name);
	VEC_FOR_EACH(path, &needed)
		libraries_add_file(list, *path);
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
