// SPDX-License-Identifier: GPL-2.0-or-later
/* The kernel runtime: this end of the conversation that lib/bus_api.h describes. */
#include <sys/socket.h>

#include "base/packet.h"
#include "base/pids.h"
#include "ctl/cli/message.h"
#include "ctl/client/bus.h"
#include "ctl/local/headers.h"
#include "ctl/run/input.h"
#include "ctl/run/session.h"
#include "ctl/run/signals.h"
#include "ctl/run/stop_thread.h"

#define STILL_RUNNING (-1)

struct daemon_run {
	struct session *session;
	sd_bus *bus;
	int stream;
	char *name;
	pid_t feeder;		       /* of input probes; or 0 */
	bool was_started, was_stopped; /* we have called Start(), Stop() */
	char payload[STREAM_MAX_PAYLOAD + 1];
};

static void daemon_run_release(struct daemon_run *run)
{
	input_stop(run->feeder);
	closep(&run->stream);
	sd_bus_flush_close_unref(run->bus);
	free(run->name);
}

/* Items of a hint that the bus cannot carry are left out. */
static int append_list(sd_bus_message *call, const string_list *list, bool is_hint)
{
	int err = sd_bus_message_open_container(call, SD_BUS_TYPE_ARRAY, "s");

	VEC_FOR_EACH(item, list)
		if (err >= 0 && sd_bus_message_append(call, "s", *item) < 0 && !is_hint)
			err = -EINVAL;
	return err < 0 ? err : sd_bus_message_close_container(call);
}

static int append_value(sd_bus_message *call, const struct trace_option *option, const void *field)
{
	switch (option->type) {
	case TRACE_OPTION_FLAG:
		return sd_bus_message_append(call, "b", *(const bool *)field);
	case TRACE_OPTION_NUMBER:
		return sd_bus_message_append_basic(call, 't', field);
	case TRACE_OPTION_TEXT:
		return sd_bus_message_append(call, "s", *(const char *const *)field);
	default:
		return append_list(call, field, option->flags & TRACE_OPTION_HINT);
	}
}

static bool append_option(sd_bus_message *call, const struct trace_option *option,
			  const struct trace_options *options)
{
	return sd_bus_message_open_container(call, SD_BUS_TYPE_DICT_ENTRY, "sv") >= 0 &&
	       sd_bus_message_append(call, "s", option->key) >= 0 &&
	       sd_bus_message_open_container(call, SD_BUS_TYPE_VARIANT,
					     trace_option_signature(option)) >= 0 &&
	       append_value(call, option, trace_option_field(option, options)) >= 0 &&
	       sd_bus_message_close_container(call) >= 0 &&
	       sd_bus_message_close_container(call) >= 0;
}

static bool append_options(sd_bus_message *call, const struct attach_options *attach_options)
{
	struct trace_options options = attach_options->trace;

	options.library_path = attach_options->request.library_path;
	if (sd_bus_message_open_container(call, SD_BUS_TYPE_ARRAY, "{sv}") < 0)
		return false;
	for (const struct trace_option *option = trace_option_table; option->key; option++)
		if (trace_option_is_set(option, &options) && !append_option(call, option, &options))
			return false;
	return sd_bus_message_close_container(call) >= 0;
}

static int attach(struct daemon_run *run, struct error *error)
{
	const struct attach_options *options = run->session->options;
	AUTO(sd_bus_message_unrefp) sd_bus_message *call = NULL, *reply = NULL;
	AUTO(buffer_release) struct buffer request = {};
	AUTO(closep) int far_end = -1;
	const char *name;
	int ends[2], err;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return error_set(error, -errno, "cannot make a socket: %m");
	run->stream = ends[0];
	far_end = ends[1];

	err = bus_connect(&run->bus, error) ?: bus_new_call(run->bus, BUS_ATTACH, &call, error);
	if (err)
		return err;
	translate_request_serialize(&options->request, &request);
	if (sd_bus_message_append_array(call, 'y', request.data, request.size) < 0 ||
	    sd_bus_message_append(call, "h", far_end) < 0 || !append_options(call, options))
		return error_set(error, -EINVAL,
				 "--name, --property or LD_LIBRARY_PATH is not valid UTF-8");

	err = bus_send_call(run->bus, call, &reply, error);
	if (err)
		return err;
	if (sd_bus_message_read(reply, "s", &name) <= 0)
		return error_set(error, -EBADMSG, "the daemon did not name the trace");
	run->name = xstrdup(name);
	return 0;
}

/* If the answer cannot be sent, the stream has closed, and the next read says so. */
static void serve_open(const struct daemon_run *run, const char *path)
{
	struct header_opener with_headers;
	AUTO(closep)
	int fd = strncmp(path, STREAM_PIDFD, strlen(STREAM_PIDFD)) ?
			 opener_open(header_opener(&with_headers, &direct_opener, NULL), path) :
			 pidfd_of((pid_t)strtol(path + strlen(STREAM_PIDFD), NULL, 10));
	struct stream_frame frame = { .type = STREAM_OPENED, .value = fd < 0 ? fd : 0 };
	const struct packet packet = {
		.header = &frame,
		.header_size = sizeof(frame),
		.fd = fd < 0 ? -1 : fd,
	};

	packet_send(run->stream, &packet, 0);
}

static int start(struct daemon_run *run)
{
	struct error error;

	run->was_started = true;
	if (bus_call(run->bus, BUS_START, NULL, &error, "s", run->name))
		return fail("%s", error.message);
	if (!run->session->options->trace.background)
		stop_thread_start(run->name, run->session->target.pid);
	return STILL_RUNNING;
}

static int on_started(struct daemon_run *run)
{
	const struct attach_options *options = run->session->options;

	session_announce(run->session);
	if (!options->trace.background) {
		if (!run->was_stopped)
			session_started(run->session);
		run->feeder = input_start(run->name);
		return STILL_RUNNING;
	}
	if (input_is_wanted(run->name))
		warn_user("input probes get nothing in the background");
	if (!options->trace.name)
		fprintf(stderr, "Running as trace %s; see 'tracectl logs %s'.\n", run->name,
			run->name);
	return EXIT_SUCCESS;
}

/* Returns an exit status, or STILL_RUNNING. */
static int take_frame(struct daemon_run *run, const struct stream_frame *frame, size_t size)
{
	run->payload[size] = '\0';
	/* Wrappers start their work at that line, so it waits for STARTED unless output comes. */
	if (run->was_started && run->session->options->request.called_as_stap)
		session_announce(run->session);
	switch (frame->type) {
	case STREAM_STDOUT:
		session_write(run->session, run->payload, size);
		break;
	case STREAM_STDERR:
		fwrite(run->payload, 1, size, stderr);
		break;
	case STREAM_OPEN:
		serve_open(run, run->payload);
		break;
	case STREAM_SYSTEM:
		session_run_command(run->session, run->payload);
		break;
	case STREAM_SWITCH_FILE:
		session_switch_file(run->session);
		break;
	case STREAM_PREPARED:
		return start(run);
	case STREAM_STARTED:
		return on_started(run);
	case STREAM_END:
		return frame->value ? EXIT_FAILURE : EXIT_SUCCESS;
	default:
		break;
	}
	return STILL_RUNNING;
}

static int step(struct daemon_run *run)
{
	struct stream_frame frame;
	struct packet packet = {
		.header = &frame,
		.header_size = sizeof(frame),
		.payload = run->payload,
		.payload_size = STREAM_MAX_PAYLOAD,
	};
	int err;

	if (!run->was_stopped && session_wants_stop(run->session)) {
		if (!run->was_started)
			return fail("interrupted before the script had started");
		/* This fails if the trace has ended by itself, and END then tells how. */
		bus_call(run->bus, BUS_STOP, NULL, NULL, "sb", run->name, 0);
		run->was_stopped = true;
	}

	err = packet_receive(run->stream, &packet, MSG_DONTWAIT);
	if (err == -EAGAIN || err == -EINTR) {
		signals_wait(run->stream, U64_MAX);
		return STILL_RUNNING;
	}
	if (err)
		return fail("lost the daemon before the trace had ended: %s. "
			    "'journalctl -u tracectld' may say why",
			    strerror(-err));
	closep(&packet.fd);
	return take_frame(run, &frame, packet.payload_size);
}

int run_in_daemon(struct session *session)
{
	AUTO(daemon_run_release) struct daemon_run run = { .session = session, .stream = -1 };
	struct error error;
	int status;

	if (attach(&run, &error))
		return fail("%s", error.message);

	signals_catch();
	do
		status = step(&run);
	while (status == STILL_RUNNING);
	return status;
}
