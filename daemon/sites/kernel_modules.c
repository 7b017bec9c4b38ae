// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/sites/kernel_modules.h"

#include <fnmatch.h>

#include "daemon/sites/sites.h"
#include "daemon/translation/translation.h"

int kernel_modules_watch(struct trace *trace, struct error *error)
{
	struct module *module = trace->set->module;

	VEC_FOR_EACH(pattern, &trace->bundle->module_patterns) {
		int err = module_slot_hold_module(module, trace->slot.id, *pattern);

		if (err)
			return error_set(error, err, "cannot watch for module %s: %s", *pattern,
					 module_reason(module));
	}
	return 0;
}

static bool is_probed(const struct trace *trace, const struct mapped_object *mapped)
{
	VEC_FOR_EACH(id, &trace->added.module_ids)
		if (*id == mapped->info.id)
			return true;
	return false;
}

static bool is_named(const struct bundle *bundle, const struct mapped_object *mapped)
{
	VEC_FOR_EACH(pattern, &bundle->module_patterns)
		if (!fnmatch(*pattern, mapped->path, 0))
			return true;
	return bundle_find_target(bundle, TARGET_MODULE, mapped->path) != BUNDLE_NO_TARGET;
}

static bool has_sites_for(const struct trace *trace, const struct mapped_object *mapped)
{
	return trace_takes_sites(trace) && mapped_object_is_present(mapped) &&
	       is_named(trace->bundle, mapped) && !is_probed(trace, mapped);
}

/* The build that the bundle's sites in this module are for: "" if unknown, NULL if it has none. */
static const char *build_in(const struct bundle *bundle, const struct mapped_object *mapped)
{
	u32 target = bundle_find_target(bundle, TARGET_MODULE, mapped->path);

	return target == BUNDLE_NO_TARGET ? NULL : bundle->targets.items[target].build_id;
}

static bool is_same_build(const struct bundle *bundle, const struct mapped_object *mapped)
{
	const char *build = build_in(bundle, mapped);

	return build && !strcmp(build, build_id_format(&mapped->build_id).text);
}

static const struct bundle *bundle_of_same_build(const struct trace *trace,
						 const struct mapped_object *mapped)
{
	VEC_FOR_EACH(retranslation, &translation_results(trace->translation)->bundles)
		if (is_same_build(*retranslation, mapped))
			return *retranslation;
	return is_same_build(trace->bundle, mapped) ? trace->bundle : NULL;
}

/*
 * bundle is NULL if there is none of the same build; the latest translation then knew the module.
 */
static int add_sites(struct trace *trace, const struct bundle *bundle,
		     const struct mapped_object *mapped, struct error *error)
{
	const struct retranslations *later = translation_results(trace->translation);

	if (!bundle) {
		if (later->problem)
			return error_set(error, -ESTALE, "%s", later->problem);
		bundle = later->bundles.count ? later->bundles.items[later->bundles.count - 1] :
						trace->bundle;

		const char *build = build_in(bundle, mapped);
		if (!build)
			return 0;
		if (*build && mapped->build_id.size)
			return error_set(error, -ESTALE, "it is build %s, but the %s build %s",
					 build_id_format(&mapped->build_id).text,
					 trace->spec->settings.bundle ? "bundle is for" :
									"installed file is",
					 build);
	}
	if (!mapped->bound_key.size)
		return error_set(error, -ENODATA, "%s", mapped->problem ?: "it has no tables");
	return sites_add_module(trace, bundle,
				bundle_find_target(bundle, TARGET_MODULE, mapped->path), mapped,
				error);
}

/* The event that says so may not have been read yet. */
static bool has_been_removed(const struct mapped_object *mapped)
{
	struct module_mapped_object state;
	int err = module_mapped_object_get(mapped->set->module, mapped->info.id, &state);

	return err ? err == -ENOENT : state.info.flags & TC_MAPPED_OBJECT_UNLOADED;
}

/* Returns false while it waits for a translation or for tables. */
static bool probe_module(struct trace *trace, struct mapped_object *mapped)
{
	const struct bundle *bundle = bundle_of_same_build(trace, mapped);
	bool has_sites = bundle || translation_repeat(trace->translation, mapped->seen_ns);
	u32 parts = mapped_object_needs(mapped)->in_module;
	struct error error;

	if (!mapped_object_request(mapped, parts,
				   mapped->info.flags & TC_MAPPED_OBJECT_HELD ? JOB_URGENT :
										JOB_WANTED) ||
	    !has_sites)
		return false;

	/* A running trace gets its sites late, rather than never. */
	if (!mapped->bound_key.size && mapped->retry_ns && trace->state != TRACE_LOADING)
		return false;

	bool has_failed = add_sites(trace, bundle, mapped, &error) && !has_been_removed(mapped);
	if (has_failed && trace->state == TRACE_LOADING) {
		trace_mark_transient(trace, mapped->retry_ns);
		trace_fail(trace, "cannot probe module %s: %s", mapped->path, error.message);
	} else if (has_failed) {
		trace_log(trace, LOG_WARNING, "module %s is not probed: %s", mapped->path,
			  error.message);
	}
	trace_add_module(trace, mapped->info.id);
	return true;
}

bool kernel_modules_probe(struct trace *trace)
{
	bool is_done = true;
	struct mapped_object *mapped;

	TAILQ_FOREACH(mapped, &trace->set->mapped_objects.modules, link)
		if (has_sites_for(trace, mapped))
			is_done &= probe_module(trace, mapped);
	if (!is_done)
		trace_wait_for_tables(trace);
	return is_done;
}

static bool any_trace_has_sites_for(const struct trace_set *set, const struct mapped_object *mapped)
{
	const struct trace *trace;

	TAILQ_FOREACH(trace, &set->traces, link)
		if (has_sites_for(trace, mapped))
			return true;
	return false;
}

void kernel_modules_probe_all(struct trace_set *set)
{
	struct trace *trace;
	struct mapped_object *mapped;

	TAILQ_FOREACH(trace, &set->traces, link)
		if (trace_takes_sites(trace) && trace->bundle->module_patterns.count)
			kernel_modules_probe(trace);

	TAILQ_FOREACH(mapped, &set->mapped_objects.modules, link) {
		if (!(mapped->info.flags & TC_MAPPED_OBJECT_HELD) || mapped->is_released ||
		    any_trace_has_sites_for(set, mapped))
			continue;
		mapped->is_released = true;
		module_mapped_object_release(set->module, mapped->info.id);
	}
}
