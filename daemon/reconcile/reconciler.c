// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads the configuration, at the start and on request, and answers once it is in effect. */
#include "daemon/reconcile/managed_trace.h"

#include <sys/mman.h>
#include <systemd/sd-daemon.h>

#include "base/printable.h"
#include "daemon/bus/server.h"
#include "lib/config/value.h"
#include "daemon/host/kill_switch.h"
#include "daemon/host/roots.h"
#include "daemon/loop/log.h"
#include "daemon/lifecycle/scope.h"

#define READING_TIME_LIMIT 60
#define DEFAULT_BOOT_DEADLINE_SECONDS 30
#define DEFAULT_CRASH_GUARD_SECONDS 300
#define SLOW_OPENING_NS NSEC_PER_SEC
#define MAX_SECONDS 1000000
/* The first client should find the configured traces, unless reading them hangs. */
#define LISTEN_TIMEOUT_NS (3 * NSEC_PER_SEC)

/* In a worker. The files are root's, so they are read with its privileges. */
static int read_definitions(void *arg, struct worker *worker, struct error *error)
{
	AUTO(arena_release) struct arena arena = { 0 };
	AUTO(buffer_release) struct buffer bytes = { 0 };
	AUTO(closep) int root = root_of_process(HOST_PID);
	trace_definition_list definitions;

	if (root < 0)
		return root;

	struct config_source source = config_source_at(root, &arena);
	int err = definitions_load(&source, &definitions, error);
	if (err)
		return err;

	struct wire wire = wire_writer(&bytes);
	WIRE_VEC(&wire, &definitions, wire_definition);
	return worker_give_bytes(bytes.data, bytes.size, error);
}

static bool take_definitions(int fd, struct arena *arena, trace_definition_list *definitions)
{
	struct iovec bytes;

	if (job_map_result(fd, &bytes))
		return false;

	struct wire wire = wire_reader(arena, bytes.iov_base, bytes.iov_len);
	WIRE_VEC(&wire, definitions, wire_definition);
	munmap(bytes.iov_base, bytes.iov_len);
	return wire_finish(&wire);
}

static void apply(struct reconciler *reconciler, trace_definition_list *definitions)
{
	bool is_asked_for = reconciler->is_reading_asked_for;
	struct managed_trace *managed;

	VEC_FOR_EACH(definition, definitions) {
		managed = managed_trace_named(reconciler, definition->name);
		managed->is_in_reading = true;
		managed_trace_define(managed, definition, is_asked_for);
	}
	TAILQ_FOREACH(managed, &reconciler->traces, link)
		if (!MOVE_OUT(managed->is_in_reading, false))
			managed_trace_define(managed, NULL, is_asked_for);
}

static void on_read(void *arg, struct job_result *result)
{
	struct reconciler *reconciler = arg;
	AUTO(arena_release) struct arena arena = { 0 };
	AUTO(buffer_release) struct buffer reason = { 0 };
	trace_definition_list definitions = { 0 };

	reconciler->reading = NULL;
	reconciler->has_been_read = true;
	timer_fire_soon(&reconciler->timer);
	if (result->is_transient)
		reconciler->reading_retry_ns = reconciler_retry_ns(++reconciler->reading_failures);
	else
		reconciler->reading_failures = 0;
	if (!result->code && take_definitions(result->fd, &arena, &definitions)) {
		apply(reconciler, &definitions);
		return;
	}

	const char *cause = result->code ? result->message : "the worker's result is damaged";
	buffer_add_printable(&reason, cause, strlen(cause), "");
	log_error("Cannot read the configuration, so nothing is changed: %s", reason.data);
	VEC_FOR_EACH(call, &reconciler->calls) {
		sd_bus_reply_method_errorf(*call, SD_BUS_ERROR_FAILED, "nothing is changed: %s",
					   reason.data);
		sd_bus_message_unref(*call);
	}
	VEC_FREE(&reconciler->calls);
}

static void start_reading(struct reconciler *reconciler, bool is_asked_for)
{
	static const struct job_type type = { "tracectl-config", read_definitions, NULL, on_read };

	VEC_FOR_EACH(call, &reconciler->early_calls)
		VEC_PUSH(&reconciler->calls, *call);
	VEC_FREE(&reconciler->early_calls);
	reconciler->is_reading_asked_for = is_asked_for;
	reconciler->reading_retry_ns = 0;
	reconciler->reading = job_submit(&reconciler->manager->workers, &type, reconciler,
					 JOB_URGENT, READING_TIME_LIMIT);
}

void reconciler_reload(struct reconciler *reconciler)
{
	emergency_stop_lift();
	swap_restore_traces(reconciler->manager);
	reconciler->wants_reading = true;
	timer_fire_soon(&reconciler->timer);
}

int bus_reload(sd_bus_message *call, void *arg, sd_bus_error *error)
{
	struct manager *manager = arg;

	if (manager->is_exiting)
		return sd_bus_error_set(error, SD_BUS_ERROR_FAILED, "tracectld is being stopped");
	VEC_PUSH(&manager->reconciler->early_calls, sd_bus_message_ref(call));
	reconciler_reload(manager->reconciler);
	return 1;
}

int bus_release(sd_bus_message *call, void *arg, sd_bus_error *error)
{
	struct reconciler *reconciler = ((struct manager *)arg)->reconciler;
	struct crash_guard *crash_guard = &reconciler->crash_guard;
	struct managed_trace *managed;
	const char *name;
	int err = sd_bus_message_read(call, "s", &name);

	if (err < 0)
		return err;
	if (*name && !crash_guard_holds(crash_guard, name))
		return sd_bus_error_setf(error, BUS_ERROR_NO_SUCH_TRACE,
					 "no trace named '%s' is held back", name);
	crash_guard_lift_hold(crash_guard, name);

	TAILQ_FOREACH(managed, &reconciler->traces, link) {
		managed->change = NULL;
		if (managed->state == MANAGED_HELD)
			managed_trace_retry(managed);
	}
	VEC_PUSH(&reconciler->calls, sd_bus_message_ref(call));
	timer_fire_soon(&reconciler->timer);
	return 1;
}

void reconciler_module_changed(struct reconciler *reconciler)
{
	struct managed_trace *managed;

	TAILQ_FOREACH(managed, &reconciler->traces, link)
		if (managed->state == MANAGED_WAITING && managed->lacks_module)
			managed_trace_retry(managed);
}

static void append_text(sd_bus_message *reply, const char *key, const char *text)
{
	AUTO(buffer_release) struct buffer escaped = { 0 };

	buffer_add_printable(&escaped, text, strlen(text), "\n\t");
	sd_bus_message_append(reply, "{sv}", key, "s", buffer_text(&escaped));
}

static void reply_with_outcome(const struct reconciler *reconciler, sd_bus_message *call)
{
	AUTO(sd_bus_message_unrefp) sd_bus_message *reply = NULL;
	const struct managed_trace *managed;

	/* The client may have gone. */
	if (sd_bus_message_new_method_return(call, &reply) < 0)
		return;
	sd_bus_message_open_container(reply, 'a', "a{sv}");
	TAILQ_FOREACH(managed, &reconciler->traces, link) {
		const char *why_missing = managed->state == MANAGED_ARMED && managed->running ?
						  scope_why_missing(managed->running) :
						  NULL;

		if (managed->state == MANAGED_DROPPED && !managed->change)
			continue;
		sd_bus_message_open_container(reply, 'a', "{sv}");
		append_text(reply, "Name", managed->name);
		append_text(reply, "State",
			    why_missing ? "waiting" : managed_trace_state_name(managed));
		append_text(reply, "Change", managed->change ?: "");
		append_text(reply, "Problem", managed->problem ?: why_missing ?: "");
		sd_bus_message_append(reply, "{sv}", "Running", "b",
				      managed->running && !why_missing);
		sd_bus_message_close_container(reply);
	}
	sd_bus_message_close_container(reply);
	sd_bus_send(NULL, reply, NULL);
}

/* True when each trace has come as far as it can, and what was replaced has ended. */
static bool is_settled(const struct reconciler *reconciler)
{
	const struct managed_trace *managed;
	const struct trace *trace;

	if (reconciler->reading)
		return false;
	TAILQ_FOREACH(managed, &reconciler->traces, link)
		if (managed->state <= MANAGED_ARMING)
			return false;
	TAILQ_FOREACH(trace, &reconciler->manager->traces, link)
		if (trace->is_hidden ||
		    (trace->has_no_client && !trace->managed && trace->state != TRACE_RUNNING))
			return false;
	return true;
}

static void conclude(struct reconciler *reconciler)
{
	VEC_FOR_EACH(call, &reconciler->calls) {
		reply_with_outcome(reconciler, *call);
		sd_bus_message_unref(*call);
	}
	VEC_FREE(&reconciler->calls);
	for (struct managed_trace *managed = TAILQ_FIRST(&reconciler->traces), *next; managed;
	     managed = next) {
		next = TAILQ_NEXT(managed, link);
		if (managed->state == MANAGED_DROPPED)
			managed_trace_free(managed);
	}
}

/* Returns true once: when the wait is over, or its time is. */
static bool wait_ends(struct reconciler *reconciler, u64 *deadline_ns, bool is_over)
{
	if (*deadline_ns && !is_over && now_ns() < *deadline_ns) {
		timer_fire_by(&reconciler->timer, *deadline_ns);
		return false;
	}
	return MOVE_OUT(*deadline_ns, 0);
}

/* One that waits for a file takes no CPU, and must not keep the others waiting too. */
static u32 count_translating(struct reconciler *reconciler)
{
	const struct managed_trace *managed;
	u32 count = 0;

	TAILQ_FOREACH(managed, &reconciler->traces, link) {
		const struct trace *trace = managed->attempt;

		if (!trace || trace->state != TRACE_TRANSLATING)
			continue;
		if (trace->opening && now_ns() > trace->opening_since_ns + SLOW_OPENING_NS)
			continue;
		count++;
		timer_fire_by(&reconciler->timer, now_ns() + SLOW_OPENING_NS);
	}
	return count;
}

static void advance(void *arg)
{
	struct reconciler *reconciler = arg;
	struct managed_trace *managed;

	if (reconciler->manager->is_exiting)
		return;
	if (!reconciler->reading && MOVE_OUT(reconciler->wants_reading, false))
		start_reading(reconciler, true);
	else if (reconciler->reading_retry_ns && now_ns() >= reconciler->reading_retry_ns)
		start_reading(reconciler, false);
	else if (reconciler->reading_retry_ns)
		timer_fire_by(&reconciler->timer, reconciler->reading_retry_ns);
	reconciler->translating_count = count_translating(reconciler);
	TAILQ_FOREACH(managed, &reconciler->traces, link)
		managed_trace_advance(managed);

	bool is_done = is_settled(reconciler);
	if (is_done)
		conclude(reconciler);
	if (wait_ends(reconciler, &reconciler->listen_deadline_ns, reconciler->has_been_read))
		bus_server_listen(reconciler->manager->bus);
	if (wait_ends(reconciler, &reconciler->boot_deadline_ns, is_done)) {
		if (!is_done)
			log_warning("Not all traces are armed yet; the boot goes on without them.");
		sd_notify(false, "READY=1");
	}
}

static int seconds_from_environment(const char *name, u64 seconds, u64 *ret_ns, struct error *error)
{
	const char *text = getenv(name);

	if (text && (!value_parse_count(text, &seconds) || seconds > MAX_SECONDS))
		return error_set(error, -EINVAL, "%s takes from 0 to %d seconds, not '%s'", name,
				 MAX_SECONDS, text);
	*ret_ns = seconds * NSEC_PER_SEC;
	return 0;
}

int reconciler_new(struct manager *manager, struct reconciler **ret, struct error *error)
{
	u64 deadline_ns = 0, crash_guard_ns = 0;
	struct trace *trace;

	if (seconds_from_environment("TRACECTL_BOOT_DEADLINE_SEC", DEFAULT_BOOT_DEADLINE_SECONDS,
				     &deadline_ns, error) ||
	    seconds_from_environment("TRACECTL_PROBATION_SEC", DEFAULT_CRASH_GUARD_SECONDS,
				     &crash_guard_ns, error))
		return -EINVAL;

	struct reconciler *reconciler = *ret = NEW(struct reconciler);
	reconciler->manager = manager;
	reconciler->listen_deadline_ns = now_ns() + LISTEN_TIMEOUT_NS;
	reconciler->boot_deadline_ns = now_ns() + deadline_ns;
	TAILQ_INIT(&reconciler->traces);
	timer_init(&reconciler->timer, manager->event, advance, reconciler);
	crash_guard_init(&reconciler->crash_guard, &manager->workers, &manager->folders,
			 crash_guard_ns, &reconciler->timer);
	file_wait_init(&reconciler->file_wait, &manager->workers);

	TAILQ_FOREACH(trace, &manager->traces, link)
		if (trace->config.fingerprint)
			managed_trace_recover(reconciler, trace);
	start_reading(reconciler, false);
	timer_fire_soon(&reconciler->timer);
	return 0;
}

void reconciler_free(struct reconciler *reconciler)
{
	if (!reconciler)
		return;
	while (!TAILQ_EMPTY(&reconciler->traces))
		managed_trace_free(TAILQ_FIRST(&reconciler->traces));
	VEC_FOR_EACH(call, &reconciler->early_calls)
		sd_bus_message_unref(*call);
	VEC_FOR_EACH(call, &reconciler->calls)
		sd_bus_message_unref(*call);
	VEC_FREE(&reconciler->early_calls);
	VEC_FREE(&reconciler->calls);
	job_cancel(reconciler->reading);
	file_wait_release(&reconciler->file_wait);
	crash_guard_release(&reconciler->crash_guard);
	timer_release(&reconciler->timer);
	table_release(&reconciler->by_name, NULL);
	free(reconciler);
}
