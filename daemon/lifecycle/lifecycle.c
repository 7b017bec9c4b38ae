// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/lifecycle/lifecycle.h"

#include "base/transient.h"
#include "daemon/lifecycle/budget.h"
#include "daemon/lifecycle/no_hits.h"
#include "daemon/lifecycle/reader.h"
#include "daemon/lifecycle/scope.h"
#include "daemon/lifecycle/table_wait.h"
#include "daemon/loop/log.h"
#include "daemon/sites/descendants.h"
#include "daemon/sites/follow.h"
#include "daemon/sites/kernel_modules.h"
#include "daemon/sites/sites.h"
#include "daemon/trace/metadata.h"
#include "daemon/translation/companions.h"
#include "daemon/translation/translation.h"
#include "translator/dataflow/run_image.h"

static void advance(void *arg);

struct trace *trace_new(struct trace_set *set, const struct trace_spec *spec)
{
	struct trace *trace = NEW(struct trace), *next;

	trace->set = set;
	trace->name = arena_strdup(&trace->arena, spec->options.name);
	trace->spec = spec;
	trace->pids.differ = spec->origin.has_pid_namespace;
	trace->translation = translation_new(trace);
	trace->table_wait = table_wait_new(trace);
	trace->follow = follow_new(trace);
	trace->descendants = descendants_new(trace);
	trace_set_owner(trace, NULL, NULL);
	timer_init(&trace->timer, set->event, advance, trace);

	TAILQ_FOREACH(next, &set->traces, link)
		if (strcmp(next->name, trace->name) > 0)
			break;
	if (next)
		TAILQ_INSERT_BEFORE(next, trace, link);
	else
		TAILQ_INSERT_TAIL(&set->traces, trace, link);
	return trace;
}

void trace_free(struct trace *trace)
{
	TAILQ_REMOVE(&trace->set->traces, trace, link);
	reader_close(trace);
	trace_set_owner(trace, NULL, NULL);
	descendants_free(trace->descendants);
	follow_free(trace->follow);
	scope_end(trace);
	table_wait_free(trace->table_wait);
	companion_cancel(trace);
	translation_free(trace->translation);
	timer_release(&trace->timer);
	VEC_FOR_EACH(file, &trace->files)
		closep(&(*file)->fd);
	bundle_free(trace->bundle);
	trace_spec_free(trace->spec);
	table_release(&trace->reported.warning_index, NULL);
	arena_release(&trace->arena);
	free(trace->message);
	free(trace);
}

void trace_launch(struct trace *trace)
{
	trace->state = TRACE_TRANSLATING;
	translation_begin(trace->translation);
}

void trace_take_slot(struct trace *trace, const struct tc_slot_info *slot, const char *problem)
{
	struct error error;

	trace->state = TRACE_RUNNING;
	trace->has_slot = trace->was_started = true;
	trace->slot = *slot;
	if (problem || reader_open(trace, &error)) {
		trace->message =
			xasprintf("its output cannot be read: %s", problem ?: error.message);
		trace_log(trace, LOG_ERR, "%s", trace->message);
	} else {
		follow_begin(trace->follow);
		log_info("Adopted trace %s.", trace->name);
	}
	/* Its owner never heard that it had started. */
	if (slot->state < TC_SLOT_RUNNING)
		trace_stop(trace, true);
	trace_refresh_soon(trace);
}

static u32 timing_flags(const struct bundle *bundle, const struct trace_options *options)
{
	if (!bundle->is_timed)
		return options->timing ? TC_SLOT_TIMED : 0;
	return TC_SLOT_TIMED | TC_SLOT_TIMED_AS_STAP |
	       (bundle->times_in_ns ? TC_SLOT_TIMED_IN_NS : 0) |
	       (bundle->times_to_stderr && !options->background ? TC_SLOT_TIMED_TO_STDERR : 0);
}

static struct tc_slot_config slot_config(const struct trace *trace)
{
	const struct trace_spec *spec = trace->spec;
	struct tc_slot_config config = {
		.limits = trace->bundle->limits,
		.flags = (spec->request.guru ? TC_SLOT_GURU : 0) |
			 timing_flags(trace->bundle, &spec->options),
		.target_pid = client_pids_to_host(&trace->pids, spec->request.target_pid),
		.kernel_unwinder = spec->kernel_unwinder,
	};

	/* Nobody is there to start it again, so by default it counts its faults and goes on. */
	if (spec->options.background) {
		config.flags |= TC_SLOT_BACKGROUND;
		config.limits.max_errors = config.limits.max_errors ?: U32_MAX;
		config.limits.max_skipped = config.limits.max_skipped ?: U32_MAX;
	}
	return config;
}

static int create_slot(struct trace *trace, struct error *error)
{
	struct module *module = trace->set->module;
	struct tc_slot_config config = slot_config(trace);
	AUTO(buffer_release) struct buffer metadata = { 0 };
	AUTO(buffer_release) struct buffer image = { 0 };

	bundle_copy_image_to_run(trace->bundle, &image);
	if (trace->spec->options.background)
		trace_pack_metadata(trace, &metadata);

	int err = budget_share_memory(trace->spec, &config, error);
	if (err)
		return err;
	err = module_slot_create(module, trace->name, &config, image.data, image.size, &metadata,
				 &trace->slot.id);
	if (err)
		return error_set(error, err, "the module refuses the script: %s",
				 module_reason(module));
	trace->has_slot = true;
	trace->slot.config = config; /* even if the refresh fails */
	err = budget_confine(trace, error);
	trace_refresh(trace);

	if (!err)
		err = companion_give_to_slot(trace, error);
	if (!err)
		err = reader_open(trace, error);
	if (!err)
		err = sites_add_first(trace, error) ?: descendants_watch(trace, error);
	return err ?: kernel_modules_watch(trace, error);
}

static void load(struct trace *trace)
{
	struct module *module = trace->set->module;
	struct error error;

	if (!trace->has_slot) {
		if (!companion_is_ready(trace) || !table_wait_for_kernel(trace->table_wait) ||
		    trace->wants_stop)
			return;
		int err = create_slot(trace, &error);
		if (err) {
			trace_mark_transient(trace, error_is_transient(err));
			trace_fail(trace, "%s", error.message);
			return;
		}
		follow_begin(trace->follow);
	}
	if (!kernel_modules_probe(trace) || trace->wants_stop)
		return;
	if (module_slot_prepare(module, trace->slot.id))
		trace_fail(trace, "cannot prepare the probes: %s", module_reason(module));
	trace->state = TRACE_PREPARING;
}

bool trace_start(struct trace *trace)
{
	struct module *module = trace->set->module;

	if (trace->wants_stop || trace->state == TRACE_STOPPING)
		return true;
	if (trace->state != TRACE_PREPARED)
		return false;

	trace->state = TRACE_STARTING;
	trace->was_started = true;
	trace_log_attached(trace);
	if (module_slot_start(module, trace->slot.id))
		trace_fail(trace, "cannot arm the probes: %s", module_reason(module));
	return true;
}

/* One pass may go through several states. */
static void go_on(struct trace *trace)
{
	if (trace->state == TRACE_TRANSLATING && trace->bundle) {
		trace->state = TRACE_LOADING;
		TRACE_SET_NOTIFY(trace->set, traces_changed);
	}
	if (trace->state >= TRACE_LOADING && !scope_advance(trace) && !trace->has_slot)
		return;
	if (trace->state == TRACE_LOADING)
		load(trace);
	if (trace->state == TRACE_PREPARING && trace->slot.state == TC_SLOT_PREPARED) {
		trace->state = TRACE_PRELOADING;
		table_wait_begin_preloading(trace->table_wait);
		sites_close_spare_files(trace);
	}
	if (trace->state == TRACE_PRELOADING && table_wait_for_preloads(trace->table_wait) &&
	    !trace->slot.held_pid) {
		trace->state = TRACE_PREPARED;
		if (trace->owner_ops->prepared)
			trace->owner_ops->prepared(trace->owner, trace);
	}
	if (trace->state == TRACE_STARTING && trace->slot.state == TC_SLOT_RUNNING) {
		trace->state = TRACE_RUNNING;
		trace->has_run = true;
		if (trace->owner_ops->started)
			trace->owner_ops->started(trace->owner, trace);
		TRACE_SET_NOTIFY(trace->set, traces_changed);
	}
	/* These two take turns, since each may add sites to the same file. */
	if (trace_takes_sites(trace) && descendants_advance(trace->descendants))
		follow_advance(trace->follow);
}

/* May be repeated, to turn a stop into a forced one. */
static void stop(struct trace *trace)
{
	bool force = trace->wants_force || trace->state < TRACE_STARTING;

	if (MOVE_OUT(trace->wants_stop, false) && trace->has_slot &&
	    error_is_transient(module_slot_stop(trace->set->module, trace->slot.id, force))) {
		trace->wants_stop = true;
		trace->wants_force = force;
		timer_fire_by(&trace->timer, now_ns() + TRACE_RETRY_NS);
	}
	if (trace->state == TRACE_STOPPING)
		return;
	trace->state = TRACE_STOPPING;
	translation_cancel(trace->translation);
	companion_cancel(trace);
	follow_cancel(trace->follow);
	descendants_cancel(trace->descendants);
	TRACE_SET_NOTIFY(trace->set, traces_changed);
	trace_refresh(trace);
}

static bool ended_badly(struct trace *trace)
{
	enum tc_stop_cause cause = trace->slot.stop_cause;

	if (cause == TC_STOP_SKIPPED)
		trace_set_message(
			trace,
			arena_printf(&trace->arena,
				     "more than %u hits were skipped; -DMAXSKIPPED= allows more",
				     trace->slot.config.limits.max_skipped));
	/* A script's own error has been printed from its record, unless that was lost. */
	if (cause == TC_STOP_ARMING_FAILED || cause == TC_STOP_SKIPPED ||
	    (cause == TC_STOP_ERRORS &&
	     (trace->spec->options.background || trace->slot.lost_output)))
		trace_log(trace, LOG_ERR, "%s", trace->message ?: "the module stopped the trace");
	else if (cause != TC_STOP_ERRORS)
		return trace->has_failed ||
		       (trace->slot.errors && !trace->spec->request.suppress_handler_errors);
	return true;
}

static void finish(struct trace *trace)
{
	struct trace_set *set = trace->set;

	reader_close(trace);

	bool has_failed = ended_badly(trace);
	if (!has_failed)
		trace_warn_if_no_hits(trace);
	if (trace->has_slot)
		module_slot_remove(set->module, trace->slot.id);
	if (trace->was_started)
		trace_log_detached(trace);
	if (trace->owner_ops->ended)
		trace->owner_ops->ended(trace->owner, trace, has_failed);
	TRACE_SET_NOTIFY(set, trace_detached, trace);
	if (trace->spec->request.guru)
		companions_unload_unused(set);
	trace_free(trace);
	TRACE_SET_NOTIFY(set, traces_changed);
}

static void advance(void *arg)
{
	struct trace *trace = arg;

	if (MOVE_OUT(trace->slot_is_stale, false))
		trace_refresh(trace);
	if (trace->wants_stop || trace->slot.state >= TC_SLOT_STOPPING)
		stop(trace);
	else
		go_on(trace);

	bool is_empty = reader_drain(trace);
	if (trace->state != TRACE_STOPPING ||
	    (trace->has_slot && trace->slot.state != TC_SLOT_STOPPED))
		return;

	bool is_stalled = trace_client_is_full(trace);
	if (is_empty || (is_stalled && trace->wants_force))
		finish(trace);
	else if (is_stalled)
		TRACE_SET_NOTIFY(trace->set, trace_detached, trace);
}
