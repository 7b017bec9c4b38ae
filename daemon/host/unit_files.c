// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/host/unit_files.h"

#include <glob.h>

#include "base/buffer.h"
#include "base/files.h"
#include "runtime/platform.h"
#include "translator/files/opener.h"

#define MAX_UNIT_FILE (1U << 20)

static void add_assignments(const char *path, const char *unit, const char *key,
			    struct arena *arena, unit_file_list *list)
{
	AUTO(closep) int fd = opener_open(&direct_opener, path);
	AUTO(buffer_release) struct buffer content = { 0 };

	if (fd < 0 || buffer_read_fd(&content, fd, MAX_UNIT_FILE))
		return;
	for (char *at = content.data; at && (at = strstr(at, "\\\n"));)
		memset(at, ' ', strlen("\\\n"));
	for (char *rest = content.data, *line; (line = strsep(&rest, "\n"));) {
		line += strspn(line, " \t");
		if (!strncmp(line, key, strlen(key)) && strchr(line, '='))
			VEC_PUSH_IN(arena, list,
				    { unit, arena_strdup(arena, strchr(line, '=') + 1) });
	}
}

/* From NAME or NAME.d/FILE.conf. */
static const char *unit_of(const char *file, struct arena *arena)
{
	const char *slash = strchr(file, '/');

	return arena_strndup(arena, file, slash ? slash - file - strlen(".d") : strlen(file));
}

unit_file_list unit_files_find(char *const *folders, const char *key, struct arena *arena)
{
	static const char *const patterns[] = { "*.service", "*.socket", "*.target",  "*.slice",
						"*.mount",   "*.timer",	 "*.d/*.conf" };
	unit_file_list list = { 0 };

	for (char *const *folder = folders; folder && *folder; folder++) {
		glob_t found = { 0 };

		for (size_t i = 0; i < ARRAY_SIZE(patterns); i++)
			glob(arena_printf(arena, "%s/%s", *folder, patterns[i]),
			     i ? GLOB_APPEND : 0, NULL, &found);
		for (size_t i = 0; i < found.gl_pathc; i++) {
			const char *unit = unit_of(found.gl_pathv[i] + strlen(*folder) + 1, arena);

			if (key)
				add_assignments(found.gl_pathv[i], unit, key, arena, &list);
			else
				VEC_PUSH_IN(arena, &list, { unit, "" });
		}
		globfree(&found);
	}
	return list;
}
