// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/trace/trace.h"

#include "base/sha256.h"
#include "daemon/bus/server.h"
#include "daemon/reconcile/managed_trace.h"
#include "daemon/loop/log.h"
#include "daemon/lifecycle/scope.h"
#include "translator/dataflow/run_image.h"

static void advance(void *arg);

struct trace *trace_new(struct manager *manager, struct arena *arena, const char *name)
{
	struct trace *trace = NEW(struct trace), *next;

	trace->manager = manager;
	trace->arena = MOVE_OUT(*arena, (struct arena){ 0 });
	trace->name = name;
	trace->state = TRACE_TRANSLATING;
	trace->script_hash = "";
	timer_init(&trace->timer, manager->event, advance, trace);

	TAILQ_FOREACH(next, &manager->traces, link)
		if (strcmp(next->name, name) > 0)
			break;
	if (next)
		TAILQ_INSERT_BEFORE(next, trace, link);
	else
		TAILQ_INSERT_TAIL(&manager->traces, trace, link);
	return trace;
}

void trace_free(struct trace *trace)
{
	TAILQ_REMOVE(&trace->manager->traces, trace, link);
	follow_end(trace);
	descendants_cancel(trace);
	scope_end(trace);
	translation_cancel(trace);
	companion_cancel(trace);
	reader_close(trace);
	stream_close(trace->stream);
	timer_release(&trace->timer);
	VEC_FOR_EACH(file, &trace->files)
		closep(&(*file)->fd);
	VEC_FOR_EACH(retranslation, &trace->retranslations)
		bundle_free(*retranslation);
	VEC_FREE(&trace->probed_modules);
	bundle_free(trace->bundle);
	bundle_free(trace->prebuilt);
	table_release(&trace->warnings_given, NULL);
	arena_release(&trace->arena);
	free(trace->retranslation_problem);
	free(trace->message);
	free(trace);
}

void trace_set_request(struct trace *trace, const struct translate_request *request)
{
	struct sha256 hash = sha256(request->script, request->script_size);

	trace->request = *request;
	trace->script_hash = arena_strdup(&trace->arena, sha256_format(&hash).text);
}

static void on_opened(void *trace, int fd)
{
	translation_file_opened(trace, fd);
}

static void on_room(void *trace)
{
	trace_wake(trace);
}

static void on_hang_up(void *trace)
{
	trace_stop(trace, true);
}

int trace_attach(struct trace *trace, int stream_fd)
{
	static const struct stream_listener listener = { on_opened, on_room, on_hang_up };
	struct manager *manager = trace->manager;
	int err = stream_new(&manager->streams, manager->event, stream_fd, &listener, trace,
			     &trace->stream);

	if (!err)
		translation_begin(trace);
	return err;
}

void trace_stop(struct trace *trace, bool force)
{
	trace->wants_stop = true;
	trace->wants_force |= force;
	trace_wake(trace);
}

static void set_message(struct trace *trace, const char *message)
{
	free(trace->message);
	trace->message = xstrdup(message);
}

void trace_fail(struct trace *trace, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	AUTO(freep) char *message = xvasprintf(format, args);
	va_end(args);

	set_message(trace, message);
	trace_log(trace, LOG_ERR, "%s", message);
	trace->has_failed = true;
	trace_stop(trace, false);
}

void trace_refresh(struct trace *trace)
{
	struct module_slot state;

	if (!trace->has_slot)
		return;

	int err = module_slot_get(trace->manager->module, trace->slot.id, &state);
	if (err == -ENOENT) {
		trace->has_slot = false;
		trace->slot.state = TC_SLOT_STOPPED;
		trace_fail(trace, "the trace was removed from the module by force");
	}
	if (err)
		return;
	if (state.info.state != trace->slot.state)
		trace_wake(trace);
	trace->slot = state.info;
	budget_report(trace);
	if (*state.message)
		set_message(trace, state.message);
}

static u32 timing_flags(const struct trace *trace)
{
	const struct bundle *bundle = trace->bundle;

	if (!bundle->is_timed)
		return trace->options.timing ? TC_SLOT_TIMED : 0;
	return TC_SLOT_TIMED | TC_SLOT_TIMED_AS_STAP |
	       (bundle->times_in_ns ? TC_SLOT_TIMED_IN_NS : 0) |
	       (bundle->times_to_stderr && !trace->options.background ? TC_SLOT_TIMED_TO_STDERR :
									0);
}

static struct tc_slot_config slot_config(const struct trace *trace)
{
	struct tc_slot_config config = {
		.limits = trace->bundle->limits,
		.flags = (trace->request.guru ? TC_SLOT_GURU : 0) | timing_flags(trace),
		.target_pid = trace_host_pid(trace, trace->request.target_pid),
		.kernel_unwinder = trace->options.kernel_unwinder,
	};

	/* Nobody is there to start it again, so by default it counts its faults and goes on. */
	if (trace->options.background) {
		config.flags |= TC_SLOT_BACKGROUND;
		config.limits.max_errors = config.limits.max_errors ?: U32_MAX;
		config.limits.max_skipped = config.limits.max_skipped ?: U32_MAX;
	}
	return config;
}

static int create_slot(struct trace *trace, struct error *error)
{
	struct module *module = trace->manager->module;
	struct tc_slot_config config = slot_config(trace);
	AUTO(buffer_release) struct buffer metadata = { 0 };
	AUTO(buffer_release) struct buffer image = { 0 };

	bundle_copy_image_to_run(trace->bundle, &image);
	if (trace->options.background)
		trace_pack_metadata(trace, &metadata);

	int err = budget_share_memory(trace, &config, error);
	if (err)
		return err;
	err = module_slot_create(module, trace->name, &config, image.data, image.size, &metadata,
				 &trace->slot.id);
	if (err)
		return error_set(error, err, "the module refuses the script: %s",
				 module_reason(module));
	trace->has_slot = true;
	err = budget_confine(trace, error);
	trace_refresh(trace);

	if (!err)
		err = companion_give_to_slot(trace, error);
	if (!err)
		err = reader_open(trace, error);
	if (!err)
		err = sites_add_first(trace, error) ?: descendants_watch(trace, error);
	return err ?: kernel_modules_subscribe(trace, error);
}

static void load(struct trace *trace)
{
	struct module *module = trace->manager->module;
	struct error error;

	if (!trace->has_slot) {
		if (!companion_is_ready(trace) || !trace_kernel_is_ready(trace) ||
		    trace->wants_stop)
			return;
		int err = create_slot(trace, &error);
		if (err) {
			trace->failure_is_transient = error_is_transient(err);
			trace_fail(trace, "%s", error.message);
			return;
		}
		follow_begin(trace);
	}
	if (!kernel_modules_serve_trace(trace) || trace->wants_stop)
		return;
	if (module_slot_prepare(module, trace->slot.id))
		trace_fail(trace, "cannot prepare the probes: %s", module_reason(module));
	trace->state = TRACE_PREPARING;
}

bool trace_start(struct trace *trace)
{
	struct module *module = trace->manager->module;

	if (trace->wants_stop || trace->state == TRACE_STOPPING)
		return true;
	if (trace->state != TRACE_PREPARED)
		return false;

	trace->state = TRACE_STARTING;
	trace_log_attached(trace);
	if (module_slot_start(module, trace->slot.id))
		trace_fail(trace, "cannot arm the probes: %s", module_reason(module));
	return true;
}

/* Whoever wants the trace is to call trace_start(). */
static void announce_readiness(struct trace *trace)
{
	trace->state = TRACE_PREPARED;
	if (trace->stream)
		stream_send(trace->stream, STREAM_PREPARED, 0, "", 0);
	else if (trace->managed)
		managed_trace_wake(trace->managed);
	else
		trace_start(trace);
}

static void announce_start(struct trace *trace)
{
	trace->state = TRACE_RUNNING;
	trace->has_run = true;
	if (trace->stream)
		stream_send(trace->stream, STREAM_STARTED, 0, "", 0);
	if (trace->options.background)
		stream_close(MOVE(trace->stream));
	manager_traces_changed(trace->manager);
}

/* One pass may go through several states. */
static void go_on(struct trace *trace)
{
	if (trace->state == TRACE_TRANSLATING && trace->bundle) {
		trace->state = TRACE_LOADING;
		manager_traces_changed(trace->manager);
	}
	if (trace->state >= TRACE_LOADING && !scope_advance(trace) && !trace->has_slot)
		return;
	if (trace->state == TRACE_LOADING)
		load(trace);
	if (trace->state == TRACE_PREPARING && trace->slot.state == TC_SLOT_PREPARED) {
		trace->state = TRACE_PRELOADING;
		trace_begin_preloading(trace);
	}
	if (trace->state == TRACE_PRELOADING && trace_preloading_is_over(trace) &&
	    !trace->slot.held_pid)
		announce_readiness(trace);
	if (trace->state == TRACE_STARTING && trace->slot.state == TC_SLOT_RUNNING)
		announce_start(trace);
	if (!trace_takes_sites(trace))
		return;
	descendants_advance(trace);
	follow_advance(trace);
}

/* May be repeated, to turn a stop into a forced one. */
static void stop(struct trace *trace)
{
	bool force = trace->wants_force || trace->state < TRACE_STARTING;

	if (MOVE_OUT(trace->wants_stop, false) && trace->has_slot)
		module_slot_stop(trace->manager->module, trace->slot.id, force);
	if (trace->state == TRACE_STOPPING)
		return;
	trace->state = TRACE_STOPPING;
	translation_cancel(trace);
	companion_cancel(trace);
	follow_end(trace);
	descendants_cancel(trace);
	timer_fire_soon(&trace->manager->kernel_modules_timer);
	trace_refresh(trace);
}

static bool ended_badly(struct trace *trace)
{
	enum tc_stop_cause cause = trace->slot.stop_cause;

	if (cause == TC_STOP_SKIPPED)
		set_message(
			trace,
			arena_printf(&trace->arena,
				     "more than %u hits were skipped; -DMAXSKIPPED= allows more",
				     trace->slot.config.limits.max_skipped));
	/* A script's own error has been printed from its record, unless that was lost. */
	if (cause == TC_STOP_ARMING_FAILED || cause == TC_STOP_SKIPPED ||
	    (cause == TC_STOP_ERRORS && (trace->options.background || trace->slot.lost_output)))
		trace_log(trace, LOG_ERR, "%s", trace->message ?: "the module stopped the trace");
	else if (cause != TC_STOP_ERRORS)
		return trace->has_failed ||
		       (trace->slot.errors && !trace->request.suppress_handler_errors);
	return true;
}

static void finish(struct trace *trace)
{
	struct manager *manager = trace->manager;

	reader_close(trace);

	bool has_failed = ended_badly(trace);
	if (!has_failed)
		trace_warn_if_no_hits(trace);
	if (trace->has_slot)
		module_slot_remove(manager->module, trace->slot.id);
	trace_log_detached(trace);
	if (trace->stream)
		stream_send(trace->stream, STREAM_END, has_failed, "", 0);
	if (trace->managed)
		managed_trace_ended(trace, has_failed);
	bus_trace_detached(manager->bus, trace);
	if (trace->request.guru)
		companions_unload_unused(manager);
	trace_free(trace);
	manager_traces_changed(manager);
}

static void advance(void *arg)
{
	struct trace *trace = arg;

	if (MOVE_OUT(trace->slot_has_changed, false))
		trace_refresh(trace);
	if (trace->wants_stop || trace->slot.state >= TC_SLOT_STOPPING)
		stop(trace);
	else
		go_on(trace);

	bool is_empty = reader_drain(trace);
	if (trace->state != TRACE_STOPPING ||
	    (trace->has_slot && trace->slot.state != TC_SLOT_STOPPED))
		return;

	bool is_stalled = trace->stream && stream_is_full(trace->stream);
	if (is_empty || (is_stalled && trace->wants_force))
		finish(trace);
	else if (is_stalled)
		bus_trace_detached(trace->manager->bus, trace);
}
