// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/probes/session.h"

#include <fnmatch.h>

#define MAX_TEXT_FILE (256U << 20)

struct probes *probes_new(const struct translate_request *request,
			  const struct translate_host *host)
{
	struct probes *probes = NEW(struct probes);

	probes->request = request;
	probes->host = host;
	return probes;
}

void probes_free(struct probes *probes)
{
	if (!probes)
		return;
	for (size_t i = probes->cleanups.count; i--;)
		probes->cleanups.items[i].release(probes->cleanups.items[i].arg);
	table_release(&probes->fetches, NULL);
	table_release(&probes->builtin_names, NULL);
	table_release(&probes->direct_calls, NULL);
	table_release(&probes->modules, NULL);
	table_release(&probes->files, NULL);
	buffer_release(&probes->trace_events);
	kallsyms_release(&probes->module_symbols);
	buffer_release(&probes->ftrace_functions);
	arena_release(&probes->arena);
	free(probes);
}

void probes_add_cleanup(struct probes *probes, void (*release)(void *arg), void *arg)
{
	VEC_PUSH_IN(&probes->arena, &probes->cleanups, { release, arg });
}

probe_programs probes_programs(const struct probes *probes)
{
	return probes->programs;
}

const struct entry_value_saver *probes_saver(struct probes *probes, s64 number)
{
	return &probes->savers.items[number];
}

int once_record(struct probes *probes, struct once *once, int result, const struct error *error)
{
	once->is_done = true;
	once->result = result;
	if (result)
		once->message = arena_strdup(&probes->arena, error->message);
	return result;
}

int once_replay(const struct once *once, struct error *error)
{
	return once->result ? error_set(error, once->result, "%s", once->message) : 0;
}

int session_read_file(struct probes *probes, const char *path, struct buffer *to)
{
	AUTO(closep) int fd = opener_open(probes->host->opener, path);

	return fd < 0 ? fd : buffer_read_fd(to, fd, MAX_TEXT_FILE);
}

int session_read_privileged(struct probes *probes, int fd, const char *path, struct buffer *to)
{
	if (fd <= 0)
		return session_read_file(probes, path, to);
	if (lseek(fd, 0, SEEK_SET) < 0)
		return -errno;
	return buffer_read_fd(to, fd, MAX_TEXT_FILE);
}

bool is_glob(const char *pattern)
{
	return strpbrk(pattern, "*?[");
}

bool glob_matches(const char *pattern, const char *name)
{
	return !strcmp(pattern, name) || (is_glob(pattern) && !fnmatch(pattern, name, 0));
}

bool path_matches(const char *pattern, const char *path)
{
	while (path && !glob_matches(pattern, path)) {
		path = strchr(path, '/');
		path = path ? path + 1 : NULL;
	}
	return path;
}
