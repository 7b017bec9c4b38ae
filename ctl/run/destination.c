// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <poll.h>
#include <sys/sysinfo.h>
#include <time.h>

#include "base/cleanup.h"
#include "ctl/run/bulk.h"
#include "ctl/run/destination.h"

static void remove_oldest(struct destination *to)
{
	unlink(to->kept.items[0]);
	free(to->kept.items[0]);
	memmove(to->kept.items, to->kept.items + 1, --to->kept.count * sizeof(*to->kept.items));
}

static int create(const char *path, struct error *error)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY, 0666);

	return fd < 0 ? error_set(error, -errno, "cannot write to %s: %m", path) : fd;
}

static int expand_name(const char *format, char ret[PATH_MAX], struct error *error)
{
	time_t now = time(NULL);
	struct tm local;

	if (!strftime(ret, PATH_MAX, format, localtime_r(&now, &local)))
		return error_set(error, -EINVAL, "-o: the file's name is empty or too long");
	return 0;
}

/* The output comes merged already, so the first CPU's file gets all of it. */
static int open_bulk_files(struct destination *to, struct error *error)
{
	const struct attach_options *options = to->options;
	bool names_cpu = !options->output_path || options->flight_recorder;
	char stem[PATH_MAX];
	int err = expand_name(options->output_path ?: "stpd", stem, error);

	for (int cpu = 0; !err && cpu < get_nprocs(); cpu++) {
		AUTO(freep) char *path = xasprintf("%s_%s%d", stem, names_cpu ? "cpu" : "", cpu);
		AUTO(closep) int fd = create(path, error);

		if (fd < 0)
			return fd;
		if (!MOVE_OUT(to->files_opened, 1))
			to->fd = MOVE_FD(fd);
	}
	return err;
}

static int open_next_file(struct destination *to, struct error *error)
{
	const struct attach_options *options = to->options;
	AUTO(freep) char *path = NULL;
	char expanded[PATH_MAX];
	int fd, err = expand_name(options->output_path, expanded, error);

	if (err)
		return err;
	path = options->rotate_bytes || to->files_opened ?
		       xasprintf("%s.%llu", expanded, to->files_opened) :
		       xstrdup(expanded);

	fd = create(path, error);
	if (fd < 0)
		return fd;
	if (to->files_opened++)
		close(to->fd);
	to->fd = fd;
	to->written = 0;

	if (options->rotate_files)
		VEC_PUSH(&to->kept, MOVE(path));
	if (to->kept.count > options->rotate_files)
		remove_oldest(to);
	return 0;
}

int destination_open(struct destination *to, const struct attach_options *options,
		     struct error *error)
{
	*to = (struct destination){ .options = options, .fd = STDOUT_FILENO };
	if (options->is_bulk)
		return open_bulk_files(to, error);
	return options->output_path ? open_next_file(to, error) : 0;
}

int destination_switch(struct destination *to, struct error *error)
{
	return to->options->output_path && !to->options->is_bulk ? open_next_file(to, error) : 0;
}

static int write_all(struct destination *to, const char *data, size_t size, struct error *error)
{
	while (size) {
		struct pollfd room = { .fd = to->fd, .events = POLLOUT };
		ssize_t done = write(to->fd, data, size);

		/* Whoever shares stdout with us may have made it non-blocking. */
		if (done < 0 && (errno == EAGAIN || errno == EINTR)) {
			poll(&room, 1, -1);
			continue;
		}
		if (done < 0)
			return error_set(error, -errno, "cannot write to %s: %m",
					 to->options->output_path ?: "stdout");
		to->written += done;
		data += done;
		size -= done;
	}
	return 0;
}

int destination_write(struct destination *to, const char *data, size_t size, struct error *error)
{
	u64 limit = to->options->output_path ? to->options->rotate_bytes : 0;

	if (to->options->is_bulk) {
		const struct bulk_header header = { BULK_MAGIC, ++to->pieces, size };
		int err = write_all(to, (const char *)&header, sizeof(header), error);

		if (err)
			return err;
	}
	while (limit && to->written + size > limit) {
		/* Files end between lines where they can. */
		const char *newline = memrchr(data, '\n', limit - to->written);
		size_t part = newline ? (size_t)(newline + 1 - data) : to->written ? 0 : limit;
		int err = write_all(to, data, part, error) ?: open_next_file(to, error);

		if (err)
			return err;
		data += part;
		size -= part;
	}
	return write_all(to, data, size, error);
}

void destination_close(struct destination *to)
{
	if (to->files_opened)
		close(to->fd);
	VEC_FOR_EACH(path, &to->kept)
		free(*path);
	VEC_FREE(&to->kept);
}
