// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/reconcile/managed_trace.h"

#include <fcntl.h>

#include "base/realtime.h"
#include "base/sha256.h"
#include "daemon/host/kill_switch.h"
#include "daemon/loop/log.h"

/* So that a restart arms neither again, "ended/NAME.end" holds this or an exited fingerprint. */
#define DETACHED_MARK "detached"

const char *configured_state_name(const struct configured *configured)
{
	static const char *const names[] = {
		[CONFIGURED_QUEUED] = "translating", [CONFIGURED_ARMING] = "translating",
		[CONFIGURED_ARMED] = "running",	     [CONFIGURED_WAITING] = "waiting",
		[CONFIGURED_FAILED] = "failed",	     [CONFIGURED_HELD] = "held",
		[CONFIGURED_DISABLED] = "disabled",  [CONFIGURED_EXITED] = "exited",
		[CONFIGURED_DETACHED] = "detached",  [CONFIGURED_DROPPED] = "removed",
	};

	return names[configured->state];
}

const char *configured_path(const struct trace *trace)
{
	return (trace->configured ? trace->configured->definition.path : NULL) ?:
										 trace->config.path;
}

void configured_wake(struct configured *configured)
{
	timer_fire_soon(&configured->configuration->timer);
}

static void set_state(struct configured *configured, enum configured_state state,
		      const char *problem)
{
	waiter_free(MOVE(configured->waiter));
	configured->state = state;
	configured->retry_ns = 0;
	if (state == CONFIGURED_ARMED)
		configured->failures = 0;
	configured_wake(configured);
	/* Trying again with the same result is no news. */
	if (problem && configured->problem && !strcmp(problem, configured->problem))
		return;
	if (problem || state > CONFIGURED_ARMING) {
		free(configured->problem);
		configured->problem = problem ? xstrdup(problem) : NULL;
		configured->is_problem_logged = false;
	}
}

static char *mark_name(const struct configured *configured)
{
	return xasprintf("%s.end", configured->name);
}

/* NULL removes the mark. */
static void write_mark(const struct configured *configured, const char *text)
{
	int folder = configured->configuration->manager->folders.ended;
	AUTO(freep) char *name = mark_name(configured);

	if (text)
		folder_write(folder, name, text, strlen(text));
	else
		unlinkat(folder, name, 0);
}

static void read_mark(struct configured *configured)
{
	AUTO(freep) char *name = mark_name(configured);
	AUTO(closep)
	int fd = openat(configured->configuration->manager->folders.ended, name,
			O_RDONLY | O_CLOEXEC);
	AUTO(buffer_release) struct buffer text = { 0 };

	if (fd < 0 || buffer_read_fd(&text, fd, sizeof(struct sha256_text)))
		return;
	if (!strcmp(buffer_text(&text), DETACHED_MARK))
		configured->state = CONFIGURED_DETACHED;
	else
		configured->exited_version = xstrdup(buffer_text(&text));
}

struct configured *configured_named(struct configuration *configuration, const char *name)
{
	struct configured *configured = table_get_name(&configuration->by_name, name);

	if (configured)
		return configured;
	configured = NEW(struct configured);
	configured->configuration = configuration;
	configured->name = xstrdup(name);
	configured->state = CONFIGURED_DROPPED;
	read_mark(configured);
	table_put_name(&configuration->by_name, name, configured);
	TAILQ_INSERT_TAIL(&configuration->traces, configured, link);
	return configured;
}

/* Takes the trace from whichever role it has. Accepts NULL. */
static struct trace *disown(struct trace *trace)
{
	struct configured *configured = trace ? MOVE(trace->configured) : NULL;

	if (!configured)
		return trace;
	if (trace == configured->attempt)
		configured->attempt = NULL;
	if (trace == configured->running)
		configured->running = NULL;
	if (trace == configured->stand_in)
		configured->stand_in = NULL;
	return trace;
}

static void disown_all(struct configured *configured)
{
	disown(configured->running);
	disown(configured->attempt);
	disown(configured->stand_in);
}

void configured_free(struct configured *configured)
{
	struct configuration *configuration = configured->configuration;

	disown_all(configured);
	waiter_free(configured->waiter);
	TAILQ_REMOVE(&configuration->traces, configured, link);
	table_remove(&configuration->by_name, configured->name, strlen(configured->name));
	arena_release(&configured->arena);
	free(configured->exited_version);
	free(configured->problem);
	free(configured->name);
	free(configured);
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
void configured_adopt(struct configuration *configuration, struct trace *trace)
{
	struct configured *configured = configured_named(configuration, trace->name);
	const struct trace *other = configured->running;

	if (configured->state == CONFIGURED_DETACHED) {
		trace_stop(trace, false);
	} else if (trace->wants_stop || trace->slot.stop_cause == TC_STOP_REQUESTED ||
		   (other && other->origin.time_usec > trace->origin.time_usec)) {
		retire(trace);
	} else {
		retire(configured->running);
		configured->running = trace;
		configured->state = CONFIGURED_ARMED;
		trace->configured = configured;
	}
}

void configured_detach(struct configured *configured)
{
	disown_all(configured);
	write_mark(configured, DETACHED_MARK);
	free(MOVE(configured->exited_version));
	set_state(configured, CONFIGURED_DETACHED, NULL);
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

static bool is_wanted_version(const struct configured *configured, const struct trace *trace)
{
	return trace && !trace->is_outdated &&
	       !strcmp(trace->config.fingerprint, configured->definition.fingerprint);
}

static void drop(struct configured *configured)
{
	if (configured->running || configured->attempt || configured->stand_in)
		configured->change = "removed";
	retire(configured->running);
	retire(configured->attempt);
	write_mark(configured, NULL);
	probation_forget(&configured->configuration->probation, configured->name);
	free(MOVE(configured->exited_version));
	set_state(configured, CONFIGURED_DROPPED, NULL);
}

static void want(struct configured *configured)
{
	const char *exited = configured->exited_version;

	if (is_wanted_version(configured, configured->attempt))
		return;
	retire(configured->attempt);
	if (is_wanted_version(configured, configured->running))
		set_state(configured, CONFIGURED_ARMED, NULL);
	else if (exited && !strcmp(exited, configured->definition.fingerprint))
		set_state(configured, CONFIGURED_EXITED, NULL);
	else
		set_state(configured, CONFIGURED_QUEUED, NULL);
}

void configured_define(struct configured *configured, struct trace_definition *definition,
		       bool is_asked_for)
{
	configured->change = NULL;
	if (!definition || definition->verdict == DEFINITION_SKIPPED) {
		drop(configured);
		return;
	}
	arena_release(&configured->arena);
	configured->definition = copy_definition(definition, &configured->arena);
	if (configured->state == CONFIGURED_DETACHED) {
		if (!is_asked_for)
			return;
		write_mark(configured, NULL);
	}
	if (configured->running && is_ending(configured->running) &&
	    configured->running->slot.stop_cause == TC_STOP_REQUESTED)
		retire(configured->running);
	if (configured->stand_in)
		trace_free(disown(configured->stand_in));

	if (definition->verdict == DEFINITION_WANTED) {
		want(configured);
	} else {
		retire(configured->attempt);
		set_state(configured, CONFIGURED_FAILED, definition->reason);
	}
}

void configured_retry(struct configured *configured)
{
	set_state(configured, CONFIGURED_QUEUED, NULL);
}

static void on_file_changed(void *configured)
{
	configured_retry(configured);
}

bool configured_trace_is_outdated(struct trace *trace)
{
	struct configured *configured = trace->configured;

	if (trace != configured->running || !configured->definition.fingerprint)
		return false;
	trace->is_outdated = true;
	if (configured->state == CONFIGURED_ARMED)
		configured_retry(configured);
	return configured->state <= CONFIGURED_ARMING;
}

static void note_exit(struct configured *configured, const struct trace *trace)
{
	free(configured->exited_version);
	configured->exited_version = xstrdup(trace->config.fingerprint);
	write_mark(configured, trace->config.fingerprint);
	retire(configured->running);
	set_state(configured, CONFIGURED_EXITED, NULL);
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

static void note_failure(struct configured *configured, struct trace *trace)
{
	set_state(configured, trace->lacks ? CONFIGURED_WAITING : CONFIGURED_FAILED,
		  cause_of_failure(trace));
	configured->lacks_module = trace->lacks & LACKS_MODULE;
	if (trace->failure_is_transient)
		configured->retry_ns = configuration_retry_ns(++configured->failures);
	/* One that got as far as its slot might fail each time after harming the host. */
	if (!trace->is_logged && trace->sightings.count)
		configured->waiter = waiter_new(&configured->configuration->awaiting,
						&trace->sightings, on_file_changed, configured);
}

void configured_trace_ended(struct trace *trace, bool has_failed)
{
	struct configured *configured = trace->configured;
	bool was_wanted = trace == configured->attempt || configured->state == CONFIGURED_ARMED;

	disown(trace);
	configured_wake(configured);
	if (!was_wanted)
		return;
	if (trace->slot.stop_cause == TC_STOP_EXIT && !has_failed)
		note_exit(configured, trace);
	else if (emergency_stop_is_in_force())
		set_state(configured, CONFIGURED_DETACHED, NULL);
	else
		note_failure(configured, trace);
}

/* A trace that says what the definition does, and has not begun to do anything. */
static struct trace *new_trace(struct configured *configured)
{
	struct arena arena = { 0 };
	struct trace_definition definition = copy_definition(&configured->definition, &arena);
	struct trace *trace =
		trace_new(configured->configuration->manager, &arena, definition.name);

	trace->configured = configured;
	trace->config.path = definition.path;
	trace->config.fingerprint = definition.fingerprint;
	trace->is_unattended = trace->options.background = true;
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
static struct trace *namesake(const struct configured *configured)
{
	struct trace *trace =
		manager_find_trace(configured->configuration->manager, configured->name);

	return trace && trace->configured != configured ? trace : NULL;
}

static void begin_attempt(struct configured *configured)
{
	struct trace *trace;

	if (configured->stand_in)
		trace_free(disown(configured->stand_in));
	trace = configured->attempt = new_trace(configured);
	trace->is_hidden = configured->running;
	configured->configuration->translating_count++;
	set_state(configured, CONFIGURED_ARMING, NULL);
	translation_begin(trace);
}

static void leave_queue(struct configured *configured)
{
	struct configuration *configuration = configured->configuration;
	struct manager *manager = configuration->manager;
	struct trace *other;

	if (manager->is_disabled) {
		set_state(configured, CONFIGURED_DISABLED, DISABLED_REASON);
	} else if (probation_holds(&configuration->probation, configured->name)) {
		AUTO(freep)
		char *problem =
			xasprintf("it was newly armed when the machine last crashed or lost "
				  "power; 'tracectl release %s' arms it again",
				  configured->name);

		set_state(configured, CONFIGURED_HELD, problem);
	} else if (configuration->translating_count >= manager->workers.cpus) {
		return;
	} else if (emergency_stop_is_in_force()) {
		set_state(configured, CONFIGURED_DETACHED, NULL);
	} else if (!(other = namesake(configured))) {
		begin_attempt(configured);
	} else if (!is_ending(other)) {
		set_state(configured, CONFIGURED_FAILED,
			  "a trace that was attached by hand has this name; detach it, and reload");
	}
}

static void follow_attempt(struct configured *configured)
{
	struct trace *trace = configured->attempt;

	if (trace->state == TRACE_PREPARED &&
	    probation_begin(&configured->configuration->probation, configured->name,
			    trace->config.fingerprint)) {
		/* An emergency stop after this test finds the slot, and stops it. */
		if (emergency_stop_is_in_force())
			trace_stop(trace, true);
		else
			trace_start(trace);
	} else if (trace->state == TRACE_RUNNING) {
		configured->change = configured->running ? "restarted" : "started";
		retire(configured->running);
		configured->running = disown(trace);
		trace->configured = configured;
		trace->is_hidden = false;
		write_mark(configured, NULL);
		free(MOVE(configured->exited_version));
		set_state(configured, CONFIGURED_ARMED, NULL);
	}
}

static void keep_listed(struct configured *configured)
{
	bool needs_stand_in = !configured->running && !configured->attempt &&
			      configured->state < CONFIGURED_DETACHED &&
			      configured->definition.name;

	if (configured->attempt)
		configured->attempt->is_hidden = configured->running;
	if (configured->stand_in && !needs_stand_in)
		trace_free(disown(configured->stand_in));
	if (!configured->stand_in && needs_stand_in && !namesake(configured)) {
		configured->stand_in = new_trace(configured);
		configured->stand_in->state = TRACE_INACTIVE;
	}
}

static void log_problem(struct configured *configured)
{
	struct trace *trace = configured->running ?: configured->stand_in;
	int priority = configured->state == CONFIGURED_FAILED ? LOG_ERR : LOG_WARNING;

	if (!configured->problem || configured->is_problem_logged ||
	    configured->state <= CONFIGURED_ARMING)
		return;
	configured->is_problem_logged = true;
	if (trace)
		trace_say(trace, priority, "%s: %s",
			  configured->running ? "the old version goes on running" :
						"the trace is not armed",
			  configured->problem);
	else
		log_error("Trace %s is not armed: %s", configured->name, configured->problem);
}

void configured_advance(struct configured *configured)
{
	if (configured->retry_ns && now_ns() >= configured->retry_ns)
		configured_retry(configured);
	else if (configured->retry_ns)
		timer_fire_by(&configured->configuration->timer, configured->retry_ns);
	if (configured->state == CONFIGURED_QUEUED)
		leave_queue(configured);
	if (configured->attempt)
		follow_attempt(configured);
	if (!configured->running && !configured->attempt)
		probation_end(&configured->configuration->probation, configured->name);
	else if (!configured->attempt)
		probation_pass(&configured->configuration->probation, configured->name,
			       configured->running->config.fingerprint);
	keep_listed(configured);
	log_problem(configured);
}
