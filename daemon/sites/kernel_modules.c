// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Each time a module that a trace names appears, it is bound, given the trace's sites and only then
 * let go on loading. A build that the trace has not met takes a new translation.
 */
#include "daemon/trace/trace.h"

#include <fnmatch.h>

#include "daemon/loop/log.h"

int arrivals_subscribe(struct trace *trace, struct error *error)
{
	struct module *module = trace->manager->module;

	VEC_FOR_EACH(pattern, &trace->bundle->module_patterns) {
		int err = module_slot_hold_module(module, trace->slot.id, *pattern);

		if (err)
			return error_set(error, err, "cannot watch for module %s: %s", *pattern,
					 module_reason(module));
	}
	return 0;
}

static bool is_served(const struct trace *trace, const struct place *place)
{
	VEC_FOR_EACH(id, &trace->served_modules)
		if (*id == place->info.id)
			return true;
	return false;
}

static bool is_named(const struct bundle *bundle, const struct place *place)
{
	VEC_FOR_EACH(pattern, &bundle->module_patterns)
		if (!fnmatch(*pattern, place->path, 0))
			return true;
	return bundle_find_target(bundle, TARGET_MODULE, place->path) != BUNDLE_NO_TARGET;
}

static bool is_owed(const struct trace *trace, const struct place *place)
{
	return trace_takes_sites(trace) && place_is_present(place) &&
	       is_named(trace->bundle, place) && !is_served(trace, place);
}

/* The build that the bundle's sites in this module are for: "" if unknown, NULL if it has none. */
static const char *build_in(const struct bundle *bundle, const struct place *place)
{
	u32 target = bundle_find_target(bundle, TARGET_MODULE, place->path);

	return target == BUNDLE_NO_TARGET ? NULL : bundle->targets.items[target].build_id;
}

static bool is_same_build(const struct bundle *bundle, const struct place *place)
{
	const char *build = build_in(bundle, place);

	return build && !strcmp(build, build_id_format(&place->build_id).text);
}

static const struct bundle *bundle_of_same_build(const struct trace *trace,
						 const struct place *place)
{
	VEC_FOR_EACH(renewal, &trace->renewals)
		if (is_same_build(*renewal, place))
			return *renewal;
	return is_same_build(trace->bundle, place) ? trace->bundle : NULL;
}

/*
 * bundle is NULL if there is none of the same build; the latest translation then knew the module.
 */
static int add_sites(struct trace *trace, const struct bundle *bundle, const struct place *place,
		     struct error *error)
{
	if (!bundle) {
		if (trace->renewal_problem)
			return error_set(error, -ESTALE, "%s", trace->renewal_problem);
		bundle = trace->renewals.count ? trace->renewals.items[trace->renewals.count - 1] :
						 trace->bundle;

		const char *build = build_in(bundle, place);
		if (!build)
			return 0;
		if (*build && place->build_id.size)
			return error_set(error, -ESTALE, "it is build %s, but the %s build %s",
					 build_id_format(&place->build_id).text,
					 trace->settings.bundle ? "bundle is for" :
								  "installed file is",
					 build);
	}
	if (!place->bound_key.size)
		return error_set(error, -ENODATA, "%s", place->problem ?: "it has no tables");
	return sites_add_module(trace, bundle,
				bundle_find_target(bundle, TARGET_MODULE, place->path), place,
				error);
}

/* Also drops the modules that have gone, so that the list stays short. */
static void mark_served(struct trace *trace, const struct place *place)
{
	size_t kept = 0;

	VEC_FOR_EACH(id, &trace->served_modules) {
		const struct place *old = table_get(&place->places->by_id, id, sizeof(*id));

		if (old && place_is_present(old))
			trace->served_modules.items[kept++] = *id;
	}
	trace->served_modules.count = kept;
	VEC_PUSH(&trace->served_modules, place->info.id);
	trace_save_metadata(trace);
}

/* The event that says so may not have been read yet. */
static bool has_been_removed(const struct place *place)
{
	struct module_place state;
	int err = module_place_get(place->places->module, place->info.id, &state);

	return err ? err == -ENOENT : state.info.flags & TC_PLACE_UNLOADED;
}

static bool serve(struct trace *trace, struct place *place)
{
	const struct bundle *bundle = bundle_of_same_build(trace, place);
	bool has_sites = bundle || translation_renew(trace, place->seen_ns);
	u32 parts = place_appetite(place)->in_module;
	struct error error;

	if (!place_request(place, parts,
			   place->info.flags & TC_PLACE_HELD ? JOB_URGENT : JOB_WANTED) ||
	    !has_sites)
		return false;

	/* A running trace gets its sites late, rather than never. */
	if (!place->bound_key.size && place->retry_ns && trace->state != TRACE_LOADING)
		return false;

	bool has_failed = add_sites(trace, bundle, place, &error) && !has_been_removed(place);
	if (has_failed && trace->state == TRACE_LOADING) {
		trace->failure_is_transient = place->retry_ns;
		trace_fail(trace, "cannot probe module %s: %s", place->path, error.message);
	} else if (has_failed) {
		trace_say(trace, LOG_WARNING, "module %s is not probed: %s", place->path,
			  error.message);
	}
	mark_served(trace, place);
	return true;
}

bool arrivals_serve_trace(struct trace *trace)
{
	bool is_done = true;
	struct place *place;

	TAILQ_FOREACH(place, &trace->manager->places.modules, link)
		if (is_owed(trace, place))
			is_done &= serve(trace, place);
	trace->awaits_place |= !is_done;
	return is_done;
}

static bool is_owed_by_any(const struct manager *manager, const struct place *place)
{
	const struct trace *trace;

	TAILQ_FOREACH(trace, &manager->traces, link)
		if (is_owed(trace, place))
			return true;
	return false;
}

void arrivals_serve(void *arg)
{
	struct manager *manager = arg;
	struct trace *trace;
	struct place *place;

	TAILQ_FOREACH(trace, &manager->traces, link)
		if (trace_takes_sites(trace) && trace->bundle->module_patterns.count)
			arrivals_serve_trace(trace);

	TAILQ_FOREACH(place, &manager->places.modules, link) {
		if (!(place->info.flags & TC_PLACE_HELD) || place->is_released ||
		    is_owed_by_any(manager, place))
			continue;
		place->is_released = true;
		module_place_release(manager->module, place->info.id);
	}
}
