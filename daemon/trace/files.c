// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/trace/files.h"

#include "base/files.h"
#include "daemon/trace/trace.h"

struct script_file *script_file_find(const script_file_list *files, const char *name)
{
	VEC_FOR_EACH(file, files)
		if (!strcmp((*file)->name, name))
			return *file;
	return NULL;
}

bool script_file_is_source(const struct script_file *file)
{
	return has_suffix(file->name, ".stp") || has_suffix(file->name, ".stpm");
}

void wire_script_file(struct wire *wire, struct script_file **entry)
{
	if (!wire->to) {
		*entry = ARENA_NEW(wire->arena, struct script_file);
		(*entry)->fd = -1;
	}

	struct script_file *file = *entry;
	wire_text(wire, &file->name);
	wire_text(wire, &file->path);
	wire_file_version(wire, &file->version);
}

static const char *absolute_path(struct arena *arena, const char *name, int fd)
{
	AUTO(freep) char *link = xasprintf("/proc/self/fd/%d", fd);
	char path[PATH_MAX];
	/* A path through /proc/PID means nothing once that process has gone. */
	bool is_lasting = *name == '/' && strncmp(name, "/proc/", strlen("/proc/")) != 0;
	ssize_t length = is_lasting ? -1 : readlink(link, path, sizeof(path));

	return length > 0 ? arena_strndup(arena, path, length) : name;
}

void trace_keep_file(struct trace *trace, const char *name, int fd)
{
	/* A trace that is restored after a swap knows the path already. */
	struct script_file *file = script_file_find(&trace->files, name);

	if (!file) {
		file = ARENA_NEW(&trace->arena, struct script_file);
		file->name = arena_strdup(&trace->arena, name);
		file->path = absolute_path(&trace->arena, file->name, fd);
		VEC_PUSH_IN(&trace->arena, &trace->files, file);
	}
	file->fd = fd;
}
