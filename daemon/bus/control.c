// SPDX-License-Identifier: GPL-2.0-or-later
/* Start(), Stop() and Detach(). */
#include "daemon/bus/methods.h"
#include "daemon/lifecycle/lifecycle.h"
#include "daemon/reconcile/managed_trace.h"

/* A call of Detach(), and the traces that it still waits for. */
struct detach_call {
	LIST_ENTRY(detach_call) link;
	sd_bus_message *call;
	VEC(const struct trace *) traces;
};

int bus_start(sd_bus_message *call, void *arg, sd_bus_error *error)
{
	const struct bus_server *server = arg;
	const char *name;
	int err = sd_bus_message_read(call, "s", &name);

	if (err < 0)
		return err;

	struct trace *trace = trace_set_find(server->traces, name);
	if (!trace)
		return bus_no_such_trace(error, name);
	if (!trace_start(trace))
		return sd_bus_error_setf(error, SD_BUS_ERROR_FAILED,
					 "trace '%s' is not waiting to be started", name);
	return sd_bus_reply_method_return(call, "");
}

static void detach_call_free(struct detach_call *detach)
{
	sd_bus_message_unref(detach->call);
	VEC_FREE(&detach->traces);
	free(detach);
}

DEFINE_CLEANUP(struct detach_call *, detach_call_free)

int bus_stop(sd_bus_message *call, void *arg, sd_bus_error *error)
{
	AUTO(detach_call_freep) struct detach_call *detach = NEW(struct detach_call);
	struct bus_server *server = arg;
	struct trace *trace;
	const char *name;
	int force;
	int err = sd_bus_message_read(call, "sb", &name, &force);

	if (err < 0)
		return err;
	TAILQ_FOREACH(trace, &server->traces->traces, link) {
		if (*name && strcmp(trace->name, name) != 0)
			continue;
		if (managed_trace_of(trace))
			managed_trace_detach(managed_trace_of(trace));
		trace_stop(trace, force);
		VEC_PUSH(&detach->traces, trace);
	}
	if (*name && !detach->traces.count)
		return bus_no_such_trace(error, name);
	if (!detach->traces.count || !sd_bus_message_is_method_call(call, NULL, BUS_DETACH))
		return sd_bus_reply_method_return(call, "");

	struct detach_call *waiting = MOVE(detach);
	waiting->call = sd_bus_message_ref(call);
	LIST_INSERT_HEAD(&server->detach_calls, waiting, link);
	return 1;
}

void bus_trace_detached(void *arg, const struct trace *trace)
{
	struct bus_server *server = arg;

	for (struct detach_call *detach = LIST_FIRST(&server->detach_calls), *next; detach;
	     detach = next) {
		next = LIST_NEXT(detach, link);
		VEC_FOR_EACH(awaited, &detach->traces)
			if (*awaited == trace)
				*awaited = detach->traces.items[--detach->traces.count];
		if (detach->traces.count)
			continue;
		sd_bus_reply_method_return(detach->call, "");
		LIST_REMOVE(detach, link);
		detach_call_free(detach);
	}
}

void bus_drop_detach_calls(struct bus_server *server)
{
	for (struct detach_call *detach = LIST_FIRST(&server->detach_calls), *next; detach;
	     detach = next) {
		next = LIST_NEXT(detach, link);
		detach_call_free(detach);
	}
}
