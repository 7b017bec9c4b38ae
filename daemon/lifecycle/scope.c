// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/lifecycle/scope.h"

#include <sys/mman.h>

#include "daemon/host/unit_events.h"
#include "daemon/host/units.h"
#include "daemon/loop/log.h"
#include "daemon/trace/trace.h"

#define TIME_LIMIT 60
/* Units may start all the time, so asking gets a bounded share of systemd's. */
#define PAUSE_PER_CHECK 10
#define MAX_PAUSE_NS (30 * NSEC_PER_SEC)
/* A unit file or a control group can come without a signal. */
#define FIRST_POLL_NS (2 * NSEC_PER_SEC)
#define LAST_POLL_NS (30 * NSEC_PER_SEC)

/* What the worker is to ask about. */
struct scope_query {
	const char *name;
	bool is_unit;
};

struct scope {
	struct scope_query query; /* first, since its address is the job's argument */
	struct trace *trace;
	struct arena arena; /* holds the members */
	struct scope_members members;
	char *names; /* as the slot has them; NULL before the first answer */
	bool comes_and_goes, has_had_process;

	struct job *checking;
	u64 check_ns; /* when to check next; U64_MAX for not at all */
	u64 began_ns, pause_end_ns;
	u32 polls;
	bool check_is_for_start;
};

const char *trace_scope(const struct trace *trace)
{
	return trace->spec->settings.control_group ?: trace->spec->settings.unit;
}

const char *scope_names(const struct trace *trace)
{
	return trace->scope ? trace->scope->names : NULL;
}

const char *scope_why_missing(const struct trace *trace)
{
	const struct scope *scope = trace->scope;

	return scope && trace->state == TRACE_RUNNING && !scope->comes_and_goes ?
		       scope->members.why_missing :
		       NULL;
}

bool scope_was_empty(const struct trace *trace)
{
	return trace->scope && !trace->scope->has_had_process;
}

static bool has_member(const struct scope_members *members, const char *unit)
{
	VEC_FOR_EACH(name, &members->names)
		if (unit_is_named(unit, *name))
			return true;
	return false;
}

static void check_by(struct trace *trace, u64 due_ns)
{
	trace->scope->check_ns = min_t(u64, trace->scope->check_ns, due_ns);
	timer_fire_by(&trace->timer, due_ns);
}

static void consider_unit(struct trace *trace, const char *unit)
{
	struct scope *scope = trace->scope;
	bool is_member = unit && has_member(&scope->members, unit);

	scope->has_had_process |= is_member;
	/* A transient unit may be gone again before anyone can ask. */
	scope->comes_and_goes |= is_member && scope->members.why_missing;
	if (!unit) {
		check_by(trace, 0);
	} else if (!scope->names ||
		   (is_member ? !!scope->members.why_missing : scope->members.is_group)) {
		scope->check_is_for_start = true;
		check_by(trace, scope->pause_end_ns);
	}
}

static void on_units_changed(void *arg, const char *unit)
{
	struct trace_set *set = arg;
	struct trace *trace;

	TAILQ_FOREACH(trace, &set->traces, link)
		if (trace->scope)
			consider_unit(trace, unit);
}

/* In a worker. */
static int check(void *arg, struct worker *worker, struct error *error)
{
	const struct scope_query *query = arg;
	AUTO(arena_release) struct arena arena = { 0 };
	AUTO(buffer_release) struct buffer bytes = { 0 };
	struct wire wire = wire_writer(&bytes);
	struct scope_members members;
	int err = (query->is_unit ? unit_members : control_group_members)(query->name, &arena,
									  &members, error);

	if (err)
		return err;
	wire_scope_members(&wire, &members);
	return worker_give_bytes(bytes.data, bytes.size, error);
}

static int read_members(const struct job_result *result, struct arena *arena,
			struct scope_members *ret, struct error *error)
{
	struct iovec bytes;

	if (result->code || job_map_result(result->fd, &bytes))
		return error_set(error, result->code ?: -EIO, "%s",
				 result->code ? result->message : "the worker gave no result");

	struct wire wire = wire_reader(arena, bytes.iov_base, bytes.iov_len);
	wire_scope_members(&wire, ret);
	munmap(bytes.iov_base, bytes.iov_len);
	return wire_finish(&wire) ? 0 : error_set(error, -EIO, "the worker's result is damaged");
}

static void give_names(struct trace *trace, const string_list *list)
{
	struct module *module = trace->set->module;
	struct scope *scope = trace->scope;
	AUTO(buffer_release) struct buffer names = { 0 };

	VEC_FOR_EACH(name, list)
		buffer_printf(&names, "%s%s", names.size ? "\n" : "", *name);
	if (scope->names && !strcmp(scope->names, buffer_text(&names)))
		return;
	free(scope->names);
	scope->names = xstrdup(buffer_text(&names));
	if (trace->has_slot && module_slot_confine(module, trace->slot.id, 0, scope->names))
		trace_log(trace, LOG_WARNING, "the trace keeps the units that it had: %s",
			  module_reason(module));
}

static void report_changes(struct trace *trace, const struct scope_members *members)
{
	const struct scope *scope = trace->scope;

	if (members->why_missing && !scope->members.why_missing && !scope->comes_and_goes)
		trace_log(trace, LOG_WARNING, "the trace is waiting: %s", members->why_missing);
	if (!scope->names || !scope->check_is_for_start || trace->state != TRACE_RUNNING)
		return;
	VEC_FOR_EACH(name, &members->names)
		if (!has_member(&scope->members, *name))
			trace_log(trace, LOG_WARNING,
				  "%s has joined %s; its events until now were not seen", *name,
				  trace_scope(trace));
}

static void poll_later(struct trace *trace)
{
	check_by(trace, now_ns() + backoff_ns(++trace->scope->polls, FIRST_POLL_NS, LAST_POLL_NS));
}

static void on_check(void *arg, struct job_result *result)
{
	struct scope *scope = arg;
	struct trace *trace = scope->trace;
	AUTO(arena_release) struct arena arena = { 0 };
	struct scope_members members = { 0 };
	struct error error;
	int err = read_members(result, &arena, &members, &error);

	scope->checking = NULL;
	scope->pause_end_ns =
		now_ns() + min_t(u64, (now_ns() - scope->began_ns) * PAUSE_PER_CHECK, MAX_PAUSE_NS);
	trace_wake(trace);
	if (trace->state == TRACE_STOPPING)
		return;
	if (!trace->has_slot &&
	    (err || (members.why_missing && !trace->spec->options.background))) {
		trace_mark_transient(trace, err && err != -EOPNOTSUPP);
		trace_fail(trace, "%s=%s: %s", trace->spec->settings.unit ? "Unit" : "ControlGroup",
			   trace_scope(trace), err ? error.message : members.why_missing);
		return;
	}
	if (err)
		return poll_later(trace);

	if (!members.why_missing)
		scope->comes_and_goes = members.is_transient;
	scope->has_had_process |= members.has_process;
	report_changes(trace, &members);
	scope->check_is_for_start &= scope->check_ns != U64_MAX;
	give_names(trace, &members.names);
	arena_release(&scope->arena);
	scope->arena = MOVE_OUT(arena, (struct arena){ 0 });
	scope->members = members;
	if (members.why_missing && !scope->comes_and_goes)
		poll_later(trace);
}

bool scope_advance(struct trace *trace)
{
	static const struct job_type type = { "tracectl-unit", check, NULL, on_check };
	struct trace_set *set = trace->set;
	struct scope *scope = trace->scope;

	if (!trace_scope(trace))
		return true;
	if (!scope) {
		scope = trace->scope = NEW(struct scope);
		scope->trace = trace;
		scope->query =
			(struct scope_query){ trace_scope(trace), trace->spec->settings.unit };
	}
	if (!set->unit_events)
		set->unit_events = unit_events_new(set->event, on_units_changed, set);

	if (!scope->checking && now_ns() >= scope->check_ns) {
		scope->check_ns = U64_MAX;
		scope->began_ns = now_ns();
		scope->checking = job_submit(set->workers, &type, scope, JOB_URGENT, TIME_LIMIT);
	} else if (!scope->checking && scope->check_ns != U64_MAX) {
		timer_fire_by(&trace->timer, scope->check_ns);
	}
	return scope->names;
}

void scope_end(struct trace *trace)
{
	struct trace_set *set = trace->set;
	AUTO(freep) struct scope *scope = MOVE(trace->scope);
	const struct trace *other;

	if (!scope)
		return;
	job_cancel(scope->checking);
	arena_release(&scope->arena);
	free(scope->names);
	TAILQ_FOREACH(other, &set->traces, link)
		if (other->scope)
			return;
	unit_events_free(MOVE(set->unit_events));
}
