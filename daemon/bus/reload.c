// SPDX-License-Identifier: GPL-2.0-or-later
/* Reload(), Release() and PrepareSwap(). */
#include "daemon/bus/methods.h"
#include "daemon/bus/reply.h"
#include "daemon/lifecycle/scope.h"
#include "daemon/lifecycle/swap.h"
#include "daemon/reconcile/managed_trace.h"

static void put_outcome(struct reply *reply, const struct managed_trace *managed)
{
	const char *why_missing = managed->state == MANAGED_ARMED && managed->running ?
					  scope_why_missing(managed->running) :
					  NULL;

	reply_open_dictionary(reply);
	reply_text(reply, "Name", managed->name);
	reply_text(reply, "State", why_missing ? "waiting" : managed_trace_state_name(managed));
	reply_text(reply, "Change", managed->change);
	reply_text(reply, "Problem", managed->problem ?: why_missing);
	reply_flag(reply, "Running", managed->running && !why_missing);
	reply_close_dictionary(reply);
}

static void on_settled(void *arg, const struct reconciler *reconciler, const char *problem)
{
	AUTO(sd_bus_message_unrefp) sd_bus_message *call = arg;
	const struct managed_trace *managed;

	if (problem) {
		sd_bus_reply_method_errorf(call, SD_BUS_ERROR_FAILED, "%s", problem);
		return;
	}

	struct reply reply = reply_begin(call, "a{sv}");
	TAILQ_FOREACH(managed, &reconciler->traces, link)
		if (managed->state != MANAGED_DROPPED || managed->change)
			put_outcome(&reply, managed);
	reply_send(&reply);
}

int bus_reload(sd_bus_message *call, void *arg, sd_bus_error *error)
{
	struct bus_server *server = arg;

	if (server->is_exiting)
		return sd_bus_error_set(error, SD_BUS_ERROR_FAILED, EXITING_REASON);
	reconciler_reload(server->reconciler, on_settled, sd_bus_message_ref(call));
	return 1;
}

int bus_release(sd_bus_message *call, void *arg, sd_bus_error *error)
{
	struct bus_server *server = arg;
	const char *name;
	int err = sd_bus_message_read(call, "s", &name);

	if (err < 0)
		return err;
	if (!reconciler_release(server->reconciler, name, on_settled, call))
		return sd_bus_error_setf(error, BUS_ERROR_NO_SUCH_TRACE,
					 "no trace named '%s' is held back", name);
	sd_bus_message_ref(call);
	return 1;
}

int bus_prepare_swap(sd_bus_message *call, void *arg, sd_bus_error *error)
{
	struct bus_server *server = arg;
	struct error reason;
	int err = swap_save_traces(server->traces, &reason);

	if (err)
		return sd_bus_error_set_errnof(error, err, "%s", reason.message);
	return sd_bus_reply_method_return(call, "");
}
