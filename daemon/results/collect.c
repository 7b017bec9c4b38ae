// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/results/collect.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define EXPOSITION_PATH "/proc/systemtap/%s/__prometheus"
#define MAX_EXPOSITION (64U << 20)

static int copy_globals(struct collected_dump *collected)
{
	const struct dump_trace_info *info = &collected->dump.info;
	struct tc_dump_request request = { .slot = info->slot.id };
	int fd;

	if (dump_selected_set(&collected->dump, &request.globals))
		request.flags |= TC_DUMP_WITH_STACKS;
	if (!memcmp(&request.globals, &(struct tc_global_set){}, sizeof(request.globals)))
		return 0;

	fd = module_open_dump(&request);
	if (fd < 0)
		return error_set(&collected->error, fd == -ENOENT ? -ESRCH : fd,
				 "cannot read the globals of trace '%s': %s", info->name,
				 fd == -ENOENT ? "it has ended" :
				 fd == -EBUSY  ? "a handler kept them locked" :
						 strerror(-fd));
	collected->copy = fd;
	return 0;
}

static int open_exposition(const char *trace)
{
	AUTO(freep) char *path = xasprintf(EXPOSITION_PATH, trace);
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

void collect_open(struct collected_dump *collected, const struct dump_source *source,
		  const struct dump_request *request, int copy)
{
	struct dump *dump = &collected->dump;

	*collected = (struct collected_dump){ .copy = copy, .exposition_fd = -ENOENT };
	collected->err = dump_init(dump, source->image, source->image_size, &source->info,
				   &collected->error);
	dump->recorded = source->plays_back ? &source->recorded : NULL;
	if (!collected->err)
		collected->err = dump_select(dump, request, &collected->error);
	if (!collected->err && copy < 0)
		collected->err = copy_globals(collected);
	if (request->format->flags & DUMP_WITH_EXPOSITION && !request->global)
		collected->exposition_fd = open_exposition(source->info.name);
}

void collect_globals(struct collected_dump *collected)
{
	struct stat status;
	void *data = NULL;

	if (collected->err || collected->copy < 0)
		return;
	if (fstat(collected->copy, &status) < 0 ||
	    (status.st_size && (data = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE,
					    collected->copy, 0)) == MAP_FAILED)) {
		collected->err = error_set(&collected->error, -errno,
					   "cannot map the copy of the globals: %m");
		return;
	}
	collected->records = (struct iovec){ data, status.st_size };
	collected->err = dump_load(&collected->dump, data, status.st_size, &collected->error);
}

void collect_exposition(struct collected_dump *collected)
{
	int fd = collected->exposition_fd;
	int err = fd < 0 ? fd : buffer_read_fd(&collected->exposition, fd, MAX_EXPOSITION);

	if (!err)
		collected->dump.exposition = buffer_text(&collected->exposition);
	else if (err != -ENOENT)
		error_set(&collected->exposition_error, err,
			  "the prometheus probe of trace '%s' failed (%s); its log may say why",
			  collected->dump.info.name, strerror(-err));
}

void collect_release(struct collected_dump *collected)
{
	dump_release(&collected->dump);
	if (collected->records.iov_len)
		munmap(collected->records.iov_base, collected->records.iov_len);
	buffer_release(&collected->exposition);
	closep(&collected->copy);
	closep(&collected->exposition_fd);
}
