// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/reconcile/managed_trace.h"

#include <fcntl.h>

#include "base/realtime.h"
#include "base/sha256.h"
#include "daemon/host/kill_switch.h"
#include "daemon/lifecycle/lifecycle.h"
#include "daemon/loop/log.h"
#include "daemon/translation/translation.h"

/* So that a restart arms neither again, "ended/NAME.end" holds this or an exited fingerprint. */
#define DETACHED_MARK "detached"

const char *managed_trace_state_name(const struct managed_trace *managed)
{
	static const char *const names[] = {
		[MANAGED_QUEUED] = "translating", [MANAGED_ARMING] = "translating",
		[MANAGED_ARMED] = "running",	  [MANAGED_WAITING] = "waiting",
		[MANAGED_FAILED] = "failed",	  [MANAGED_HELD] = "held",
		[MANAGED_DISABLED] = "disabled",  [MANAGED_EXITED] = "exited",
		[MANAGED_DETACHED] = "detached",  [MANAGED_DROPPED] = "removed",
	};

	return names[managed->state];
}

static void wake(struct managed_trace *managed)
{
	timer_fire_soon(&managed->reconciler->timer);
}

static void set_state(struct managed_trace *managed, enum managed_trace_state state,
		      const char *problem)
{
	file_waiter_free(MOVE(managed->waiter));
	managed->state = state;
	managed->retry_ns = 0;
	if (state == MANAGED_ARMED)
		managed->failures = 0;
	wake(managed);
	/* Trying again with the same result is no news. */
	if (problem && managed->problem && !strcmp(problem, managed->problem))
		return;
	if (problem || state > MANAGED_ARMING) {
		free(managed->problem);
		managed->problem = problem ? xstrdup(problem) : NULL;
		managed->is_problem_logged = false;
	}
}

static char *mark_name(const struct managed_trace *managed)
{
	return xasprintf("%s.end", managed->name);
}

/* NULL removes the mark. */
static void write_mark(const struct managed_trace *managed, const char *text)
{
	int folder = managed->reconciler->set->folders->ended;
	AUTO(freep) char *name = mark_name(managed);

	if (text)
		folder_write(folder, name, text, strlen(text));
	else
		unlinkat(folder, name, 0);
}

static void read_mark(struct managed_trace *managed)
{
	AUTO(freep) char *name = mark_name(managed);
	AUTO(closep)
	int fd = openat(managed->reconciler->set->folders->ended, name, O_RDONLY | O_CLOEXEC);
	AUTO(buffer_release) struct buffer text = { 0 };

	if (fd < 0 || buffer_read_fd(&text, fd, sizeof(struct sha256_text)))
		return;
	if (!strcmp(buffer_text(&text), DETACHED_MARK))
		managed->state = MANAGED_DETACHED;
	else
		managed->exited_version = xstrdup(buffer_text(&text));
}

struct managed_trace *managed_trace_named(struct reconciler *reconciler, const char *name)
{
	struct managed_trace *managed = table_get_name(&reconciler->by_name, name);

	if (managed)
		return managed;
	managed = NEW(struct managed_trace);
	managed->reconciler = reconciler;
	managed->name = xstrdup(name);
	managed->state = MANAGED_DROPPED;
	read_mark(managed);
	table_put_name(&reconciler->by_name, name, managed);
	TAILQ_INSERT_TAIL(&reconciler->traces, managed, link);
	return managed;
}

static void on_prepared(void *managed, struct trace *trace);
static void on_ended(void *owner, struct trace *trace, bool has_failed);
static bool on_outdated(void *owner, struct trace *trace);

/* Takes the trace from whichever role it has. */
static void release(void *owner, struct trace *trace)
{
	struct managed_trace *managed = owner;

	if (trace == managed->attempt)
		managed->attempt = NULL;
	if (trace == managed->running)
		managed->running = NULL;
	if (trace == managed->placeholder)
		managed->placeholder = NULL;
}

static const struct trace_owner_ops owner_ops = {
	.prepared = on_prepared,
	.ended = on_ended,
	.outdated = on_outdated,
	.release = release,
};

struct managed_trace *managed_trace_of(const struct trace *trace)
{
	return trace->owner_ops == &owner_ops ? trace->owner : NULL;
}

/* Accepts NULL. */
static void disown(struct trace *trace)
{
	if (trace)
		trace_set_owner(trace, NULL, NULL);
}

static void disown_all(struct managed_trace *managed)
{
	disown(managed->running);
	disown(managed->attempt);
	disown(managed->placeholder);
}

void managed_trace_free(struct managed_trace *managed)
{
	struct reconciler *reconciler = managed->reconciler;

	disown_all(managed);
	file_waiter_free(managed->waiter);
	TAILQ_REMOVE(&reconciler->traces, managed, link);
	table_remove(&reconciler->by_name, managed->name, strlen(managed->name));
	arena_release(&managed->arena);
	free(managed->exited_version);
	free(managed->problem);
	free(managed->name);
	free(managed);
}

/* Lets it run its end probes out of sight. Accepts NULL. */
static void retire(struct trace *trace)
{
	if (!trace)
		return;
	disown(trace);
	trace_hide(trace, true);
	trace_stop(trace, false);
}

static bool is_ending(struct trace *trace)
{
	trace_refresh(trace);
	return trace->wants_stop || trace->state == TRACE_STOPPING || trace->slot.stop_cause;
}

/* The last daemon may have died while one version was replacing another. */
void managed_trace_recover(struct reconciler *reconciler, struct trace *trace)
{
	struct managed_trace *managed = managed_trace_named(reconciler, trace->name);
	const struct trace *other = managed->running;

	if (managed->state == MANAGED_DETACHED) {
		trace_stop(trace, false);
	} else if (trace->wants_stop || trace->slot.stop_cause == TC_STOP_REQUESTED ||
		   (other && other->spec->origin.time_usec > trace->spec->origin.time_usec)) {
		retire(trace);
	} else {
		retire(managed->running);
		managed->running = trace;
		managed->state = MANAGED_ARMED;
		trace_set_owner(trace, &owner_ops, managed);
	}
}

void managed_trace_detach(struct managed_trace *managed)
{
	disown_all(managed);
	write_mark(managed, DETACHED_MARK);
	free(MOVE(managed->exited_version));
	set_state(managed, MANAGED_DETACHED, NULL);
}

static struct trace_definition copy_definition(struct trace_definition *from, struct arena *arena)
{
	AUTO(buffer_release) struct buffer packed = { 0 };
	struct wire wire = wire_writer(&packed);
	struct trace_definition copy = { 0 };

	wire_definition(&wire, from);
	wire = wire_reader(arena, packed.data, packed.size);
	wire_definition(&wire, &copy);
	return copy;
}

static bool is_wanted_version(const struct managed_trace *managed, const struct trace *trace)
{
	return trace && !(trace == managed->running && managed->running_is_outdated) &&
	       !strcmp(trace->spec->fingerprint, managed->definition.fingerprint);
}

static void drop(struct managed_trace *managed)
{
	if (managed->running || managed->attempt || managed->placeholder)
		managed->change = "removed";
	retire(managed->running);
	retire(managed->attempt);
	write_mark(managed, NULL);
	crash_guard_forget(&managed->reconciler->crash_guard, managed->name);
	free(MOVE(managed->exited_version));
	set_state(managed, MANAGED_DROPPED, NULL);
}

static void want(struct managed_trace *managed)
{
	const char *exited = managed->exited_version;

	if (is_wanted_version(managed, managed->attempt))
		return;
	retire(managed->attempt);
	if (is_wanted_version(managed, managed->running))
		set_state(managed, MANAGED_ARMED, NULL);
	else if (exited && !strcmp(exited, managed->definition.fingerprint))
		set_state(managed, MANAGED_EXITED, NULL);
	else
		set_state(managed, MANAGED_QUEUED, NULL);
}

void managed_trace_define(struct managed_trace *managed, struct trace_definition *definition,
			  bool is_asked_for)
{
	managed->change = NULL;
	if (!definition || definition->verdict == DEFINITION_SKIPPED) {
		drop(managed);
		return;
	}
	arena_release(&managed->arena);
	managed->definition = copy_definition(definition, &managed->arena);
	if (managed->state == MANAGED_DETACHED) {
		if (!is_asked_for)
			return;
		write_mark(managed, NULL);
	}
	if (managed->running && is_ending(managed->running) &&
	    managed->running->slot.stop_cause == TC_STOP_REQUESTED)
		retire(managed->running);
	if (managed->placeholder)
		trace_free(managed->placeholder);

	if (definition->verdict == DEFINITION_WANTED) {
		want(managed);
	} else {
		retire(managed->attempt);
		set_state(managed, MANAGED_FAILED, definition->reason);
	}
}

void managed_trace_retry(struct managed_trace *managed)
{
	set_state(managed, MANAGED_QUEUED, NULL);
}

static void on_file_changed(void *managed)
{
	managed_trace_retry(managed);
}

static void on_prepared(void *managed, struct trace *trace)
{
	wake(managed);
}

static bool on_outdated(void *owner, struct trace *trace)
{
	struct managed_trace *managed = owner;

	if (trace != managed->running || !managed->definition.fingerprint)
		return false;
	managed->running_is_outdated = true;
	if (managed->state == MANAGED_ARMED)
		managed_trace_retry(managed);
	return managed->state <= MANAGED_ARMING;
}

static void note_exit(struct managed_trace *managed, const struct trace *trace)
{
	free(managed->exited_version);
	managed->exited_version = xstrdup(trace->spec->fingerprint);
	write_mark(managed, trace->spec->fingerprint);
	retire(managed->running);
	set_state(managed, MANAGED_EXITED, NULL);
}

static char *cause_of_failure(const struct trace *trace)
{
	if (trace->message)
		return xstrdup(trace->message);
	if (trace->slot.stop_cause != TC_STOP_ERRORS)
		return xstrdup("the trace was stopped from outside the daemon");
	return xasprintf("%s; see 'tracectl logs %s'",
			 trace->slot.hits ? "it had too many errors" : "a begin probe has failed",
			 trace->name);
}

static void note_failure(struct managed_trace *managed, const struct trace *trace)
{
	const path_state_list *paths = translation_host_paths(trace->translation);
	u32 lacks = translation_lacks(trace->translation);
	AUTO(freep) char *cause = cause_of_failure(trace);

	set_state(managed, lacks ? MANAGED_WAITING : MANAGED_FAILED, cause);
	managed->lacks_module = lacks & LACKS_MODULE;
	if (trace->failure_is_transient)
		managed->retry_ns = reconciler_retry_ns(++managed->failures);
	/* One that was started might fail each time after harming the host. */
	if (!trace->was_started && paths->count)
		managed->waiter = file_waiter_new(&managed->reconciler->file_wait, paths,
						  on_file_changed, managed);
}

static void on_ended(void *owner, struct trace *trace, bool has_failed)
{
	struct managed_trace *managed = owner;
	bool was_wanted = trace == managed->attempt || managed->state == MANAGED_ARMED;

	disown(trace);
	wake(managed);
	if (!was_wanted)
		return;
	if (trace->slot.stop_cause == TC_STOP_EXIT && !has_failed)
		note_exit(managed, trace);
	else if (emergency_stop_is_in_force())
		set_state(managed, MANAGED_DETACHED, NULL);
	else
		note_failure(managed, trace);
}

/* An inactive trace. If the definition is broken, it has only a name and a path. */
static struct trace *new_trace(struct managed_trace *managed)
{
	const struct trace_definition *definition = &managed->definition;
	struct trace_spec draft = {
		.request = definition->request,
		.options = definition->options,
		.origin = { .user = "root", .time_usec = realtime_usec() },
		.script_hash = definition->verdict == DEFINITION_WANTED ? NULL : "",
		.config_path = definition->path,
		.fingerprint = definition->fingerprint,
	};
	const struct trace_spec *spec;

	draft.options.name = definition->name;
	draft.options.background = true;
	/* Reading the config has checked all of it. */
	must_succeed(trace_spec_new(&draft, &spec, NULL));

	struct trace *trace = trace_new(managed->reconciler->set, spec);
	trace_set_owner(trace, &owner_ops, managed);
	return trace;
}

/* The listed trace of its name, if that is somebody else's. */
static struct trace *find_name_conflict(const struct managed_trace *managed)
{
	struct trace *trace = trace_set_find(managed->reconciler->set, managed->name);

	return trace && managed_trace_of(trace) != managed ? trace : NULL;
}

static void begin_attempt(struct managed_trace *managed)
{
	struct trace *trace;

	if (managed->placeholder)
		trace_free(managed->placeholder);
	trace = managed->attempt = new_trace(managed);
	trace_hide(trace, managed->running);
	managed->reconciler->translating_count++;
	set_state(managed, MANAGED_ARMING, NULL);
	trace_launch(trace);
}

static void leave_queue(struct managed_trace *managed)
{
	struct reconciler *reconciler = managed->reconciler;
	struct trace *other;

	if (kernel_command_line_disables_us()) {
		set_state(managed, MANAGED_DISABLED, DISABLED_REASON);
	} else if (crash_guard_holds(&reconciler->crash_guard, managed->name)) {
		AUTO(freep)
		char *problem =
			xasprintf("it was newly armed when the machine last crashed or lost "
				  "power; 'tracectl release %s' arms it again",
				  managed->name);

		set_state(managed, MANAGED_HELD, problem);
	} else if (reconciler->translating_count >= reconciler->set->workers->cpus) {
		return;
	} else if (emergency_stop_is_in_force()) {
		set_state(managed, MANAGED_DETACHED, NULL);
	} else if (!(other = find_name_conflict(managed))) {
		begin_attempt(managed);
	} else if (!is_ending(other)) {
		set_state(managed, MANAGED_FAILED,
			  "a trace that was attached by hand has this name; detach it, and reload");
	}
}

static void follow_attempt(struct managed_trace *managed)
{
	struct trace *trace = managed->attempt;

	if (trace->state == TRACE_PREPARED &&
	    crash_guard_begin(&managed->reconciler->crash_guard, managed->name,
			      trace->spec->fingerprint)) {
		/* An emergency stop after this test finds the slot, and stops it. */
		if (emergency_stop_is_in_force())
			trace_stop(trace, true);
		else
			trace_start(trace);
	} else if (trace->state == TRACE_RUNNING) {
		managed->change = managed->running ? "restarted" : "started";
		retire(managed->running);
		managed->running = MOVE(managed->attempt);
		managed->running_is_outdated = false;
		trace_hide(trace, false);
		write_mark(managed, NULL);
		free(MOVE(managed->exited_version));
		set_state(managed, MANAGED_ARMED, NULL);
	}
}

static void keep_listed(struct managed_trace *managed)
{
	bool needs_placeholder = !managed->running && !managed->attempt &&
				 managed->state < MANAGED_DETACHED && managed->definition.name;

	if (managed->attempt)
		trace_hide(managed->attempt, managed->running);
	if (managed->placeholder && !needs_placeholder)
		trace_free(managed->placeholder);
	if (!managed->placeholder && needs_placeholder && !find_name_conflict(managed))
		managed->placeholder = new_trace(managed);
}

static void log_problem(struct managed_trace *managed)
{
	struct trace *trace = managed->running ?: managed->placeholder;
	int priority = managed->state == MANAGED_FAILED ? LOG_ERR : LOG_WARNING;

	if (!managed->problem || managed->is_problem_logged || managed->state <= MANAGED_ARMING)
		return;
	managed->is_problem_logged = true;
	if (trace)
		trace_log(trace, priority, "%s: %s",
			  managed->running ? "the old version goes on running" :
					     "the trace is not armed",
			  managed->problem);
	else
		log_error("Trace %s is not armed: %s", managed->name, managed->problem);
}

void managed_trace_advance(struct managed_trace *managed)
{
	if (managed->retry_ns && now_ns() >= managed->retry_ns)
		managed_trace_retry(managed);
	else if (managed->retry_ns)
		timer_fire_by(&managed->reconciler->timer, managed->retry_ns);
	if (managed->state == MANAGED_QUEUED)
		leave_queue(managed);
	if (managed->attempt)
		follow_attempt(managed);
	if (!managed->running && !managed->attempt)
		crash_guard_end(&managed->reconciler->crash_guard, managed->name);
	else if (!managed->attempt)
		crash_guard_mark_proven(&managed->reconciler->crash_guard, managed->name,
					managed->running->spec->fingerprint);
	keep_listed(managed);
	log_problem(managed);
}
