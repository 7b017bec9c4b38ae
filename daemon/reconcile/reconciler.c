// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/reconcile/reconciler.h"

#include <sys/mman.h>

#include "base/printable.h"
#include "daemon/host/kill_switch.h"
#include "daemon/host/roots.h"
#include "daemon/lifecycle/swap.h"
#include "daemon/loop/log.h"
#include "daemon/reconcile/managed_trace.h"
#include "daemon/translation/translation.h"
#include "lib/config/value.h"

#define READING_TIME_LIMIT 60
#define DEFAULT_BOOT_DEADLINE_SECONDS 30
#define DEFAULT_CRASH_GUARD_SECONDS 300
#define RECOUNT_NS NSEC_PER_SEC
#define MAX_SECONDS 1000000
/* Clients wait for the first reading, unless it hangs. */
#define READ_DEADLINE_NS (3 * NSEC_PER_SEC)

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

static void tell_waiters(const struct reconciler *reconciler, reconciler_waiter_list *waiters,
			 const char *problem)
{
	VEC_FOR_EACH(waiter, waiters)
		waiter->done(waiter->arg, reconciler, problem);
	VEC_FREE(waiters);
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

	AUTO(freep) char *problem = xasprintf("nothing is changed: %s", reason.data);
	tell_waiters(reconciler, &reconciler->waiters, problem);
}

static void start_reading(struct reconciler *reconciler, bool is_asked_for)
{
	static const struct job_type type = { "tracectl-config", read_definitions, NULL, on_read };

	VEC_FOR_EACH(waiter, &reconciler->next_waiters)
		VEC_PUSH(&reconciler->waiters, *waiter);
	VEC_FREE(&reconciler->next_waiters);
	reconciler->is_reading_asked_for = is_asked_for;
	reconciler->reading_retry_ns = 0;
	reconciler->reading = job_submit(reconciler->set->workers, &type, reconciler, JOB_URGENT,
					 READING_TIME_LIMIT);
}

void reconciler_reload(struct reconciler *reconciler, reconciler_done *done, void *arg)
{
	if (done)
		VEC_PUSH(&reconciler->next_waiters, { done, arg });
	emergency_stop_lift();
	swap_restore_traces(reconciler->set);
	reconciler->wants_reading = true;
	timer_fire_soon(&reconciler->timer);
}

bool reconciler_release(struct reconciler *reconciler, const char *name, reconciler_done *done,
			void *arg)
{
	struct managed_trace *managed;

	if (*name && !crash_guard_holds(&reconciler->crash_guard, name))
		return false;
	crash_guard_lift_hold(&reconciler->crash_guard, name);
	TAILQ_FOREACH(managed, &reconciler->traces, link) {
		managed->change = NULL;
		if (managed->state == MANAGED_HELD)
			managed_trace_retry(managed);
	}
	if (done)
		VEC_PUSH(&reconciler->waiters, { done, arg });
	timer_fire_soon(&reconciler->timer);
	return true;
}

static void on_traces_changed(void *arg)
{
	struct reconciler *reconciler = arg;

	timer_fire_soon(&reconciler->timer);
}

static void on_object_changed(void *arg, const struct mapped_object *mapped)
{
	struct reconciler *reconciler = arg;
	struct managed_trace *managed;

	if (mapped->info.kind != TC_MAPPED_OBJECT_IS_MODULE)
		return;
	TAILQ_FOREACH(managed, &reconciler->traces, link)
		if (managed->state == MANAGED_WAITING && managed->lacks_module)
			managed_trace_retry(managed);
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
	TAILQ_FOREACH(trace, &reconciler->set->traces, link)
		if (trace->is_hidden || (!trace->spec->origin.has_client &&
					 !managed_trace_of(trace) && trace->state != TRACE_RUNNING))
			return false;
	return true;
}

static void finish_reload(struct reconciler *reconciler)
{
	tell_waiters(reconciler, &reconciler->waiters, NULL);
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
		if (translation_is_blocked(trace->translation))
			continue;
		count++;
		timer_fire_by(&reconciler->timer, now_ns() + RECOUNT_NS);
	}
	return count;
}

static void advance(void *arg)
{
	struct reconciler *reconciler = arg;
	struct managed_trace *managed;

	if (reconciler->is_stopped)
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
		finish_reload(reconciler);
	if (wait_ends(reconciler, &reconciler->read_deadline_ns, reconciler->has_been_read))
		reconciler->ops->config_read(reconciler->arg);
	if (wait_ends(reconciler, &reconciler->boot_deadline_ns, is_done)) {
		if (!is_done)
			log_warning("Not all traces are armed yet; the boot goes on without them.");
		reconciler->ops->ready(reconciler->arg);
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

int reconciler_new(struct trace_set *set, const struct reconciler_ops *ops, void *arg,
		   struct reconciler **ret, struct error *error)
{
	static const struct trace_listener_ops listener_ops = {
		.traces_changed = on_traces_changed,
		.object_changed = on_object_changed,
	};
	u64 deadline_ns = 0, crash_guard_ns = 0;
	struct trace *trace;

	if (seconds_from_environment("TRACECTL_BOOT_DEADLINE_SEC", DEFAULT_BOOT_DEADLINE_SECONDS,
				     &deadline_ns, error) ||
	    seconds_from_environment("TRACECTL_PROBATION_SEC", DEFAULT_CRASH_GUARD_SECONDS,
				     &crash_guard_ns, error))
		return -EINVAL;

	struct reconciler *reconciler = *ret = NEW(struct reconciler);
	reconciler->set = set;
	reconciler->ops = ops;
	reconciler->arg = arg;
	reconciler->read_deadline_ns = now_ns() + READ_DEADLINE_NS;
	reconciler->boot_deadline_ns = now_ns() + deadline_ns;
	TAILQ_INIT(&reconciler->traces);
	timer_init(&reconciler->timer, set->event, advance, reconciler);
	crash_guard_init(&reconciler->crash_guard, set->workers, set->folders, crash_guard_ns,
			 &reconciler->timer);
	file_wait_init(&reconciler->file_wait, set->workers);
	trace_set_listen(set, &reconciler->listener, &listener_ops, reconciler);

	TAILQ_FOREACH(trace, &set->traces, link)
		if (trace->spec->fingerprint)
			managed_trace_recover(reconciler, trace);
	start_reading(reconciler, false);
	timer_fire_soon(&reconciler->timer);
	return 0;
}

void reconciler_stop(struct reconciler *reconciler)
{
	reconciler->is_stopped = true;
}

void reconciler_free(struct reconciler *reconciler)
{
	if (!reconciler)
		return;
	while (!TAILQ_EMPTY(&reconciler->traces))
		managed_trace_free(TAILQ_FIRST(&reconciler->traces));
	tell_waiters(reconciler, &reconciler->waiters, "tracectld is being stopped");
	tell_waiters(reconciler, &reconciler->next_waiters, "tracectld is being stopped");
	trace_set_unlisten(&reconciler->listener);
	job_cancel(reconciler->reading);
	file_wait_release(&reconciler->file_wait);
	crash_guard_release(&reconciler->crash_guard);
	timer_release(&reconciler->timer);
	table_release(&reconciler->by_name, NULL);
	free(reconciler);
}
