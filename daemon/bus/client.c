// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/bus/client.h"

#include "daemon/translation/translation.h"

static void on_prepared(void *stream, struct trace *trace)
{
	stream_send(stream, STREAM_PREPARED, 0, "", 0);
}

static void on_started(void *stream, struct trace *trace)
{
	stream_send(stream, STREAM_STARTED, 0, "", 0);
	if (trace->spec->options.background)
		trace_set_owner(trace, NULL, NULL);
}

static void on_ended(void *stream, struct trace *trace, bool has_failed)
{
	stream_send(stream, STREAM_END, has_failed, "", 0);
}

static void release(void *stream, struct trace *trace)
{
	stream_close(stream);
}

static void open_file(void *stream, const char *name)
{
	stream_send(stream, STREAM_OPEN, 0, name, strlen(name));
}

static void write_to_client(void *stream, enum trace_channel channel, const char *data, size_t size)
{
	static const enum stream_frame_type types[] = {
		[TRACE_STDOUT] = STREAM_STDOUT,
		[TRACE_STDERR] = STREAM_STDERR,
		[TRACE_SYSTEM] = STREAM_SYSTEM,
		[TRACE_SWITCH_FILE] = STREAM_SWITCH_FILE,
	};

	stream_send(stream, types[channel], 0, data, size);
}

static bool is_full(void *stream)
{
	return stream_is_full(stream);
}

static const struct trace_owner_ops client_ops = {
	.prepared = on_prepared,
	.started = on_started,
	.ended = on_ended,
	.release = release,
	.open_file = open_file,
	.write = write_to_client,
	.is_full = is_full,
};

static void on_opened(void *arg, int fd)
{
	const struct trace *trace = arg;

	translation_file_opened(trace->translation, fd);
}

static void on_room(void *trace)
{
	trace_wake(trace);
}

static void on_hang_up(void *trace)
{
	trace_stop(trace, true);
}

int client_own_trace(struct trace *trace, struct stream_list *streams, int fd)
{
	static const struct stream_listener listener = { on_opened, on_room, on_hang_up };
	struct stream *stream;
	int err = stream_new(streams, trace->set->event, fd, &listener, trace, &stream);

	if (!err)
		trace_set_owner(trace, &client_ops, stream);
	return err;
}
