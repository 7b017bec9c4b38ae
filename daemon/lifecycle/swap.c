// SPDX-License-Identifier: GPL-2.0-or-later
/* Background traces that were attached by hand are saved for a swap, and the next reload attaches
 * them. */
#include "daemon/bus/server.h"

#include <fcntl.h>

#include "base/realtime.h"
#include "daemon/loop/log.h"
#include "lib/module/saved_trace.h"
#include "daemon/trace/trace.h"

static bool needs_saving(const struct trace *trace)
{
	return trace->options.background && trace->state == TRACE_RUNNING && trace->bundle &&
	       !trace->config.fingerprint;
}

static int save(struct trace *trace)
{
	AUTO(buffer_release) struct buffer metadata = { 0 };
	AUTO(buffer_release) struct buffer bytes = { 0 };
	AUTO(freep) char *file = xasprintf("slot-%u", trace->slot.id);
	const struct tc_slot_config *config = &trace->slot.config;
	struct wire wire = wire_writer(&bytes);

	trace_pack_metadata(trace, &metadata);
	wire_saved_trace(&wire, &(struct saved_trace){ trace->name, config->ring_size,
						       config->kernel_unwinder, config->flags,
						       metadata.data, metadata.size });
	return folder_write(trace->manager->folders.swapped, file, bytes.data, bytes.size);
}

int bus_prepare_swap(sd_bus_message *call, void *arg, sd_bus_error *error)
{
	struct manager *manager = arg;
	struct trace *trace;

	TAILQ_FOREACH(trace, &manager->traces, link) {
		int err = needs_saving(trace) ? save(trace) : 0;

		if (!err)
			continue;
		folder_empty(manager->folders.swapped);
		return sd_bus_error_set_errnof(error, err, "cannot save trace %s: %m", trace->name);
	}
	return sd_bus_reply_method_return(call, "");
}

/* Of what the old slot knew, only the paths of the files still hold. */
static void forget_slot(struct trace *trace)
{
	trace->later_points.count = 0;
	trace->gap_edges_reported = 0;
	trace->warnings.count = 0;
	memset(trace->losses_reported, 0, sizeof(trace->losses_reported));
	VEC_FOR_EACH(file, &trace->files)
		(*file)->version = (struct file_version){ 0 };
}

static int restore(struct manager *manager, const struct buffer *bytes, struct error *error)
{
	AUTO(arena_release) struct arena arena = { 0 };
	struct wire wire = wire_reader(&arena, bytes->data, bytes->size);
	struct saved_trace saved = { 0 };

	wire_saved_trace(&wire, &saved);
	if (wire.failed)
		return error_set(error, -EBADMSG, "it is damaged, or of another version");
	/* The swap was given up before it had ended the trace. */
	if (manager_find_trace(manager, saved.name))
		return 0;

	struct trace *trace = trace_new(manager, &arena, saved.name);
	int err = trace_unpack_request(trace, saved.metadata, saved.metadata_size, error);
	/* A configured trace is armed from its config. */
	if (err || trace->config.fingerprint) {
		trace_free(trace);
		return err;
	}
	forget_slot(trace);
	trace->has_no_client = true;
	trace->origin.time_usec = realtime_usec();
	trace->options.ring_size = saved.ring_size;
	trace->options.kernel_unwinder = saved.kernel_unwinder;
	trace->options.timing = saved.slot_flags & TC_SLOT_TIMED;
	translation_begin(trace);
	return 0;
}

static bool restore_file(void *arg, const char *name)
{
	struct manager *manager = arg;
	AUTO(closep) int fd = openat(manager->folders.swapped, name, O_RDONLY | O_CLOEXEC);
	AUTO(buffer_release) struct buffer bytes = { 0 };
	struct error error = { "it cannot be read" };

	if (fd < 0 || buffer_read_fd(&bytes, fd, TC_MAX_UPLOAD) || restore(manager, &bytes, &error))
		log_error("Cannot attach the trace again that was in %s: %s", name, error.message);
	return false;
}

void swap_restore_traces(struct manager *manager)
{
	folder_sweep(manager->folders.swapped, restore_file, manager);
}
