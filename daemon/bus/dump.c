// SPDX-License-Identifier: GPL-2.0-or-later
/* The method Dump(). daemon/results/dump_job.h does the work. */
#include "base/printable.h"
#include "daemon/bus/methods.h"
#include "daemon/results/dump_job.h"

#define TIME_LIMIT 600

/* The bus carries only valid UTF-8, and a message may hold a path or be cut within a character. */
static const char *printable(struct buffer *to, const char *message)
{
	buffer_add_printable(to, message, strlen(message), "\n\t");
	return buffer_text(to);
}

static void reply(void *call, const struct dump_result *result)
{
	AUTO(buffer_release) struct buffer text = {};
	const char *message = printable(&text, result->message);

	if (result->code)
		sd_bus_reply_method_errorf(call, SD_BUS_ERROR_FAILED, "%s", message);
	else
		sd_bus_reply_method_return(call, "hs", result->fd, message);
	sd_bus_message_unref(call);
}

int bus_dump(sd_bus_message *call, void *arg, sd_bus_error *error)
{
	struct bus_server *server = arg;
	const char *name, *global, *format, *weight;
	int err = sd_bus_message_read(call, "ssss", &name, &global, &format, &weight);
	struct dump_request request;
	struct trace *trace;
	struct error reason;

	if (err < 0)
		return err;
	if (dump_request_parse(global, format, weight, &request, &reason)) {
		AUTO(buffer_release) struct buffer text = {};

		return sd_bus_error_set(error, SD_BUS_ERROR_INVALID_ARGS,
					printable(&text, reason.message));
	}
	trace = trace_set_find(server->traces, name);
	if (!trace)
		return bus_no_such_trace(error, name);
	if (!trace_can_be_dumped(trace))
		return sd_bus_error_setf(error, SD_BUS_ERROR_FAILED,
					 "trace '%s' is not running; see 'tracectl status %s'",
					 trace->name, trace->name);

	dump_job_start(server->dumps, &(struct dump_job_spec){ .request = request,
							       .traces = &trace,
							       .trace_count = 1,
							       .with_probes = true,
							       .time_limit = TIME_LIMIT,
							       .done = reply,
							       .arg = sd_bus_message_ref(call) });
	return 1;
}
