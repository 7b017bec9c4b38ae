// SPDX-License-Identifier: GPL-2.0-or-later
/* What a client would do for a trace that has none: open its files, and hear its diagnostics. */
#include "daemon/trace/trace.h"

#include <sys/stat.h>

#include "daemon/host/roots.h"
#include "daemon/loop/log.h"

#define TIME_LIMIT 20
#define WARNING_PREFIX "WARNING: "

/* A missing file is an answer too, so it goes in the note. */
struct answer {
	int code;
	bool is_folder;
	struct file_version version;
};

static const char *path_being_opened(const struct trace *trace)
{
	return trace->requested_paths.items[trace->requested_paths.count - 1].path;
}

/* In a worker. */
static int open_file(void *trace, struct worker *worker, struct error *error)
{
	int fd = host_open(path_being_opened(trace));
	struct stat status;
	struct answer answer = {
		.code = min_t(int, fd, 0),
		.is_folder = fd >= 0 && !fstat(fd, &status) && S_ISDIR(status.st_mode),
		.version = file_version_of(fd),
	};

	worker_set_note(worker, &answer, sizeof(answer));
	return max_t(int, fd, 0);
}

static void on_opened(void *arg, struct job_result *result)
{
	struct trace *trace = arg;
	struct path_state *state = &trace->requested_paths.items[trace->requested_paths.count - 1];
	struct answer answer = { .code = result->code ?: -EBADMSG };

	trace->opening = NULL;
	if (!result->code && result->message_size == sizeof(answer))
		memcpy(&answer, result->message, sizeof(answer));
	state->version = answer.version;
	state->is_folder = answer.is_folder;
	/* What is under /proc is new each time that it is looked at. */
	if (!strncmp(state->path, "/proc/", strlen("/proc/")))
		trace->requested_paths.count--;
	translation_file_opened(trace, answer.code ?: MOVE_FD(result->fd));
}

void host_files_open(struct trace *trace, const char *name)
{
	static const struct job_type type = { "tracectl-open", open_file, NULL, on_opened };
	const struct script_file *known = trace_find_file(trace, name);
	const char *path = known ? known->path : name;

	if (*path != '/') {
		translation_file_opened(trace, -ENOENT);
		return;
	}
	VEC_PUSH_IN(&trace->arena, &trace->requested_paths,
		    (struct path_state){ .path = arena_strdup(&trace->arena, path) });
	trace->opening_since_ns = now_ns();
	trace->opening = job_submit(&trace->manager->workers, &type, trace, JOB_URGENT, TIME_LIMIT);
}

void host_files_take_diagnostics(struct trace *trace, const char *text, bool has_failed)
{
	size_t length = strlen(text);

	length -= length && text[length - 1] == '\n';
	if (has_failed) {
		free(trace->message);
		trace->message = xasprintf("%.*s", (int)length, text);
	} else if (!strncasecmp(text, WARNING_PREFIX, strlen(WARNING_PREFIX))) {
		trace_log(trace, LOG_WARNING, "%.*s", (int)(length - strlen(WARNING_PREFIX)),
			  text + strlen(WARNING_PREFIX));
	}
	if (has_failed && !trace->managed)
		trace_log(trace, LOG_ERR, "the script no longer translates:\n%s", trace->message);
}
