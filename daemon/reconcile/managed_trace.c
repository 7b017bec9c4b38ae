// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/reconcile/managed_trace.h"

#include <fcntl.h>

#include "base/realtime.h"
#include "base/sha256.h"
#include "daemon/host/kill_switch.h"
#include "daemon/loop/log.h"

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

const char *managed_trace_path(const struct trace *trace)
{
	return (trace->managed ? trace->managed->definition.path : NULL) ?: trace->config.path;
}

void managed_trace_wake(struct managed_trace *managed)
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
	managed_trace_wake(managed);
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
	int folder = managed->reconciler->manager->folders.ended;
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
	int fd = openat(managed->reconciler->manager->folders.ended, name, O_RDONLY | O_CLOEXEC);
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

/* Takes the trace from whichever role it has. Accepts NULL. */
static struct trace *disown(struct trace *trace)
{
	struct managed_trace *managed = trace ? MOVE(trace->managed) : NULL;

	if (!managed)
		return trace;
	if (trace == managed->attempt)
		managed->attempt = NULL;
	if (trace == managed->running)
		managed->running = NULL;
	if (trace == managed->placeholder)
		managed->placeholder = NULL;
	return trace;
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
	if (!disown(trace))
		return;
	trace->is_hidden = true;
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
		   (other && other->origin.time_usec > trace->origin.time_usec)) {
		retire(trace);
	} else {
		retire(managed->running);
		managed->running = trace;
		managed->state = MANAGED_ARMED;
		trace->managed = managed;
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
	return trace && !trace->is_outdated &&
	       !strcmp(trace->config.fingerprint, managed->definition.fingerprint);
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
		trace_free(disown(managed->placeholder));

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

bool managed_trace_is_outdated(struct trace *trace)
{
	struct managed_trace *managed = trace->managed;

	if (trace != managed->running || !managed->definition.fingerprint)
		return false;
	trace->is_outdated = true;
	if (managed->state == MANAGED_ARMED)
		managed_trace_retry(managed);
	return managed->state <= MANAGED_ARMING;
}

static void note_exit(struct managed_trace *managed, const struct trace *trace)
{
	free(managed->exited_version);
	managed->exited_version = xstrdup(trace->config.fingerprint);
	write_mark(managed, trace->config.fingerprint);
	retire(managed->running);
	set_state(managed, MANAGED_EXITED, NULL);
}

static const char *cause_of_failure(struct trace *trace)
{
	if (trace->message)
		return trace->message;
	if (trace->slot.stop_cause != TC_STOP_ERRORS)
		return "the trace was stopped from outside the daemon";
	return arena_printf(&trace->arena, "%s; see 'tracectl logs %s'",
			    trace->slot.hits ? "it had too many errors" :
					       "a begin probe has failed",
			    trace->name);
}

static void note_failure(struct managed_trace *managed, struct trace *trace)
{
	set_state(managed, trace->lacks ? MANAGED_WAITING : MANAGED_FAILED,
		  cause_of_failure(trace));
	managed->lacks_module = trace->lacks & LACKS_MODULE;
	if (trace->failure_is_transient)
		managed->retry_ns = reconciler_retry_ns(++managed->failures);
	/* One that got as far as its slot might fail each time after harming the host. */
	if (!trace->is_logged && trace->requested_paths.count)
		managed->waiter =
			file_waiter_new(&managed->reconciler->file_wait, &trace->requested_paths,
					on_file_changed, managed);
}

void managed_trace_ended(struct trace *trace, bool has_failed)
{
	struct managed_trace *managed = trace->managed;
	bool was_wanted = trace == managed->attempt || managed->state == MANAGED_ARMED;

	disown(trace);
	managed_trace_wake(managed);
	if (!was_wanted)
		return;
	if (trace->slot.stop_cause == TC_STOP_EXIT && !has_failed)
		note_exit(managed, trace);
	else if (emergency_stop_is_in_force())
		set_state(managed, MANAGED_DETACHED, NULL);
	else
		note_failure(managed, trace);
}

/* A trace that says what the definition does, and has not begun to do anything. */
static struct trace *new_trace(struct managed_trace *managed)
{
	struct arena arena = { 0 };
	struct trace_definition definition = copy_definition(&managed->definition, &arena);
	struct trace *trace = trace_new(managed->reconciler->manager, &arena, definition.name);

	trace->managed = managed;
	trace->config.path = definition.path;
	trace->config.fingerprint = definition.fingerprint;
	trace->has_no_client = trace->options.background = true;
	trace->origin = (struct trace_origin){ .user = "root", .time_usec = realtime_usec() };
	trace->settings = trace_settings_default(true);
	if (definition.verdict != DEFINITION_WANTED)
		return trace;

	trace_set_request(trace, &definition.request);
	trace_settings_from_list(&definition.settings, true, &trace->arena, &trace->settings, NULL);
	kernel_unwinder_from_name(definition.kernel_unwinder, &trace->options.kernel_unwinder);
	trace->options.ring_size = definition.buffer_size;
	return trace;
}

/* The listed trace of its name, if that is somebody else's. */
static struct trace *find_name_conflict(const struct managed_trace *managed)
{
	struct trace *trace = manager_find_trace(managed->reconciler->manager, managed->name);

	return trace && trace->managed != managed ? trace : NULL;
}

static void begin_attempt(struct managed_trace *managed)
{
	struct trace *trace;

	if (managed->placeholder)
		trace_free(disown(managed->placeholder));
	trace = managed->attempt = new_trace(managed);
	trace->is_hidden = managed->running;
	managed->reconciler->translating_count++;
	set_state(managed, MANAGED_ARMING, NULL);
	translation_begin(trace);
}

static void leave_queue(struct managed_trace *managed)
{
	struct reconciler *reconciler = managed->reconciler;
	struct manager *manager = reconciler->manager;
	struct trace *other;

	if (manager->is_disabled) {
		set_state(managed, MANAGED_DISABLED, DISABLED_REASON);
	} else if (crash_guard_holds(&reconciler->crash_guard, managed->name)) {
		AUTO(freep)
		char *problem =
			xasprintf("it was newly armed when the machine last crashed or lost "
				  "power; 'tracectl release %s' arms it again",
				  managed->name);

		set_state(managed, MANAGED_HELD, problem);
	} else if (reconciler->translating_count >= manager->workers.cpus) {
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
			      trace->config.fingerprint)) {
		/* An emergency stop after this test finds the slot, and stops it. */
		if (emergency_stop_is_in_force())
			trace_stop(trace, true);
		else
			trace_start(trace);
	} else if (trace->state == TRACE_RUNNING) {
		managed->change = managed->running ? "restarted" : "started";
		retire(managed->running);
		managed->running = disown(trace);
		trace->managed = managed;
		trace->is_hidden = false;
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
		managed->attempt->is_hidden = managed->running;
	if (managed->placeholder && !needs_placeholder)
		trace_free(disown(managed->placeholder));
	if (!managed->placeholder && needs_placeholder && !find_name_conflict(managed)) {
		managed->placeholder = new_trace(managed);
		managed->placeholder->state = TRACE_INACTIVE;
	}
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
					managed->running->config.fingerprint);
	keep_listed(managed);
	log_problem(managed);
}
