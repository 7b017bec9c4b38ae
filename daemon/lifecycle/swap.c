// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/lifecycle/swap.h"

#include <fcntl.h>

#include "base/realtime.h"
#include "daemon/lifecycle/lifecycle.h"
#include "daemon/lifecycle/upgrade.h"
#include "daemon/loop/log.h"

static bool needs_saving(const struct trace *trace)
{
	return trace->spec->options.background && trace->state == TRACE_RUNNING && trace->bundle &&
	       !trace->spec->fingerprint;
}

static int save(struct trace *trace)
{
	AUTO(buffer_release) struct buffer metadata = { 0 };
	AUTO(buffer_release) struct buffer bytes = { 0 };
	AUTO(freep) char *file = xasprintf("slot-%u", trace->slot.id);
	struct wire wire = wire_writer(&bytes);

	trace_pack_metadata(trace, &metadata);
	wire_saved_trace(&wire, &(struct saved_trace){ .name = trace->name,
						       .metadata = metadata.data,
						       .metadata_size = metadata.size });
	return folder_write(trace->set->folders->swapped, file, bytes.data, bytes.size);
}

int swap_save_traces(struct trace_set *set, struct error *error)
{
	struct trace *trace;

	TAILQ_FOREACH(trace, &set->traces, link) {
		int err = needs_saving(trace) ? save(trace) : 0;

		if (!err)
			continue;
		folder_empty(set->folders->swapped);
		return error_set(error, err, "cannot save trace %s: %s", trace->name,
				 strerror(-err));
	}
	return 0;
}

static void on_prepared(void *owner, struct trace *trace)
{
	trace_start(trace);
}

static void on_started(void *owner, struct trace *trace)
{
	trace_set_owner(trace, NULL, NULL);
}

static int restore(struct trace_set *set, const struct buffer *bytes, struct error *error)
{
	static const struct trace_owner_ops ops = { .prepared = on_prepared,
						    .started = on_started };
	AUTO(arena_release) struct arena arena = { 0 };
	struct wire wire = wire_reader(&arena, bytes->data, bytes->size);
	struct saved_trace saved = { 0 };
	struct trace_metadata metadata;
	const struct trace_spec *spec;

	wire_saved_trace(&wire, &saved);
	if (wire.failed)
		return error_set(error, -EBADMSG, "it is damaged, or of another version");
	/* The swap was given up before it had ended the trace. */
	if (trace_set_find(set, saved.name))
		return 0;

	int err = upgrade_read_saved_trace(&arena, &saved, &metadata) ?
			  0 :
			  trace_metadata_parse(&arena, saved.metadata, saved.metadata_size,
					       &metadata, error);
	/* A trace from a config file is armed from that file. */
	if (err || metadata.draft.fingerprint)
		return err;

	metadata.draft.origin.has_client = false;
	metadata.draft.origin.time_usec = realtime_usec();
	trace_options_forget_once(&metadata.draft.options);
	err = trace_spec_new(&metadata.draft, &spec, error);
	if (err)
		return err;

	struct trace *trace = trace_new(set, spec);
	trace_restore_paths(trace, &metadata);
	trace_set_owner(trace, &ops, NULL);
	trace_launch(trace);
	return 0;
}

static bool restore_file(void *arg, const char *name)
{
	struct trace_set *set = arg;
	AUTO(closep) int fd = openat(set->folders->swapped, name, O_RDONLY | O_CLOEXEC);
	AUTO(buffer_release) struct buffer bytes = { 0 };
	struct error error = { "it cannot be read" };

	if (fd < 0 || buffer_read_fd(&bytes, fd, TC_MAX_UPLOAD) || restore(set, &bytes, &error))
		log_error("Cannot attach the trace again that was in %s: %s", name, error.message);
	return false;
}

void swap_restore_traces(struct trace_set *set)
{
	folder_sweep(set->folders->swapped, restore_file, set);
}
