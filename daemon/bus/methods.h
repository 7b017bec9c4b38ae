/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The methods of lib/bus_api.h. Their user data is the server. */
#pragma once

#include <systemd/sd-bus.h>

#include "daemon/bus/server.h"
#include "daemon/bus/stream.h"
#include "daemon/trace/trace.h"

struct bus_server {
	struct trace_set *traces;
	struct reconciler *reconciler;
	struct dumps *dumps;
	bool is_exiting;

	sd_event_source *socket;
	LIST_HEAD(, connection) connections;
	u32 connection_count;
	struct stream_list streams;
	LIST_HEAD(, detach_call) detach_calls;
	struct trace_listener listener;
};

/* attach.c */
int bus_attach(sd_bus_message *call, void *arg, sd_bus_error *error);

/* control.c. bus_stop() is both Stop() and Detach(). */
int bus_start(sd_bus_message *call, void *arg, sd_bus_error *error);
int bus_stop(sd_bus_message *call, void *arg, sd_bus_error *error);
/* Answers the calls of Detach() that have nothing else to wait for. */
void bus_trace_detached(void *arg, const struct trace *trace);
void bus_drop_detach_calls(struct bus_server *server);

/* reload.c */
int bus_reload(sd_bus_message *call, void *arg, sd_bus_error *error);
int bus_release(sd_bus_message *call, void *arg, sd_bus_error *error);
int bus_prepare_swap(sd_bus_message *call, void *arg, sd_bus_error *error);

/* status.c */
int bus_list_traces(sd_bus_message *call, void *arg, sd_bus_error *error);
int bus_get_status(sd_bus_message *call, void *arg, sd_bus_error *error);

/* objects.c */
int bus_list_objects(sd_bus_message *call, void *arg, sd_bus_error *error);

/* dump.c */
int bus_dump(sd_bus_message *call, void *arg, sd_bus_error *error);

static inline int bus_no_such_trace(sd_bus_error *error, const char *name)
{
	return sd_bus_error_setf(error, BUS_ERROR_NO_SUCH_TRACE, "there is no trace named '%s'",
				 name);
}
