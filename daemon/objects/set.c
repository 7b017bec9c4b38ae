// SPDX-License-Identifier: GPL-2.0-or-later
/* Keeps the set of mapped objects in line with the module's events and the traces' demand. */
#include "daemon/objects/mapped_object.h"

/* A reader that is stalled for good must not make the daemon grow for good. */
#define MAX_GONE 16384

void mapped_objects_init(struct mapped_objects *set)
{
	object_store_init(&set->object_store, set->module, set->folders->tables);
	TAILQ_INIT(&set->modules);
	TAILQ_INIT(&set->gone);
	set->fetches.urls = getenv("DEBUGINFOD_URLS");
	timer_init(&set->retries, set->workers->event, mapped_objects_retry, set);
}

static void mapped_object_free(void *arg)
{
	struct mapped_object *mapped = arg;

	job_cancel(mapped->job);
	free(mapped->path);
	free(mapped->problem);
	free(mapped);
}

void mapped_objects_release(struct mapped_objects *set)
{
	timer_release(&set->retries);
	job_cancel(set->trimming);
	fetches_release(&set->fetches);
	table_release(&set->by_id, mapped_object_free);
	table_release(&set->keys_by_file, free);
	object_store_release(&set->object_store);
}

static void forget(struct mapped_object *mapped)
{
	struct mapped_objects *set = mapped->set;

	TAILQ_REMOVE(&set->gone, mapped, link);
	set->gone_count--;
	table_remove(&set->by_id, &mapped->info.id, sizeof(u32));
	mapped_object_remove_saved(mapped);
	object_put(&set->object_store, mapped->object);
	mapped_object_free(mapped);
}

void mapped_objects_note_gone(struct mapped_objects *set, u32 id)
{
	struct mapped_object *mapped = table_get(&set->by_id, &id, sizeof(id));

	if (!mapped || mapped->gone_ns)
		return;
	mapped_object_set_gone(mapped);
	set->changed(set->arg, mapped);
	if (set->gone_count > MAX_GONE)
		forget(mapped);
}

void mapped_objects_forget(struct mapped_objects *set, u64 before_ns)
{
	struct mapped_object *mapped;

	while ((mapped = TAILQ_FIRST(&set->gone)) && mapped->gone_ns < before_ns)
		forget(mapped);
}

static void apply_demand(void *value, void *unused)
{
	struct mapped_object *mapped = value;

	if (mapped->object && !mapped->gone_ns)
		mapped_object_bind(mapped);
	mapped_object_update(mapped);
}

static bool table_needs_equal(const struct table_needs *a, const struct table_needs *b)
{
	return a->in_module == b->in_module && a->in_daemon == b->in_daemon;
}

void mapped_objects_set_demand(struct mapped_objects *set, const struct demand *demand)
{
	const struct demand *old = &set->demand;

	if (table_needs_equal(&old->kernel, &demand->kernel) &&
	    table_needs_equal(&old->user, &demand->user) && old->preloads == demand->preloads)
		return;
	set->demand = *demand;
	table_for_each(&set->by_id, apply_demand, NULL);
	timer_fire_soon(&set->retries);
}

struct mapped_object *mapped_objects_update(struct mapped_objects *set, u32 id)
{
	struct mapped_object *mapped = table_get(&set->by_id, &id, sizeof(id));
	struct module_mapped_object state;

	if (module_mapped_object_get(set->module, id, &state))
		return NULL;
	if (mapped && mapped->gone_ns)
		forget(MOVE(mapped));
	if (!mapped) {
		mapped = mapped_object_new(set, &state);
		/* The last daemon did not save it, and the module will not ask again. */
		if (state.info.flags & TC_MAPPED_OBJECT_BOUND &&
		    !mapped_object_is_in_kernel(mapped))
			mapped_object_retry_later(mapped);
	}
	mapped->info = state.info;
	mapped_object_update(mapped);

	/* A module may be gone again in a moment, and its symbols with it. */
	const struct table_needs *needs = mapped_object_needs(mapped);
	if (mapped->info.kind == TC_MAPPED_OBJECT_IS_MODULE && set->demand.preloads &&
	    (needs->in_module || needs->in_daemon))
		mapped_object_request(mapped, needs->in_module, JOB_WANTED);

	set->changed(set->arg, mapped);
	return mapped;
}

struct mapped_object *mapped_objects_find(struct mapped_objects *set, u32 id)
{
	return table_get(&set->by_id, &id, sizeof(id)) ?: mapped_objects_update(set, id);
}
