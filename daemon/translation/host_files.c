// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/translation/host_files.h"

#include <sys/stat.h>

#include "base/cleanup.h"
#include "daemon/host/roots.h"

#define TIME_LIMIT 20

/* A missing file is a result too, so it goes in the job's note. */
struct open_result {
	int code;
	bool is_folder;
	struct file_version version;
};

static struct path_state *being_opened(const struct host_files *files)
{
	return &files->paths.items[files->paths.count - 1];
}

/* In a worker. */
static int open_file(void *files, struct worker *worker, struct error *error)
{
	int fd = host_open(being_opened(files)->path);
	struct stat status;
	struct open_result opened = {
		.code = min_t(int, fd, 0),
		.is_folder = fd >= 0 && !fstat(fd, &status) && S_ISDIR(status.st_mode),
		.version = file_version_of(fd),
	};

	worker_set_note(worker, &opened, sizeof(opened));
	return max_t(int, fd, 0);
}

static void on_opened(void *arg, struct job_result *result)
{
	struct host_files *files = arg;
	struct path_state *state = being_opened(files);
	struct open_result opened = { .code = result->code ?: -EBADMSG };

	files->job = NULL;
	if (!result->code && result->message_size == sizeof(opened))
		memcpy(&opened, result->message, sizeof(opened));
	state->version = opened.version;
	state->is_folder = opened.is_folder;
	/* What is under /proc is new each time that it is opened. */
	if (!strncmp(state->path, "/proc/", strlen("/proc/")))
		files->paths.count--;
	files->opened(files->arg, opened.code ?: MOVE_FD(result->fd));
}

void host_files_open(struct host_files *files, const char *path)
{
	static const struct job_type type = { "tracectl-open", open_file, NULL, on_opened };

	if (*path != '/')
		return files->opened(files->arg, -ENOENT);
	VEC_PUSH_IN(&files->arena, &files->paths,
		    (struct path_state){ .path = arena_strdup(&files->arena, path) });
	files->since_ns = now_ns();
	files->job = job_submit(files->workers, &type, files, JOB_URGENT, TIME_LIMIT);
}

void host_files_cancel(struct host_files *files)
{
	job_cancel(MOVE(files->job));
}

void host_files_release(struct host_files *files)
{
	host_files_cancel(files);
	arena_release(&files->arena);
}
