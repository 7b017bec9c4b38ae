// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Bounds the disk space that one user's files can take. A place that gives up its object stays
 * bound in the module, so its stacks are still walked; naming them loads the file again.
 */
#include "daemon/objects/mapped_object.h"

struct candidates {
	const struct mapped *loaded;
	VEC(struct mapped *) mapped_objects;
};

static void consider(void *value, void *arg)
{
	struct candidates *candidates = arg;
	const struct mapped *loaded = candidates->loaded;
	struct mapped *mapped = value;

	if (mapped->object && mapped->object != loaded->object && !mapped->job &&
	    object_counts_towards(mapped->object, loaded->info.owner))
		VEC_PUSH(&candidates->mapped_objects, mapped);
}

static int least_recent_first(const void *first, const void *second)
{
	const struct mapped *a = *(struct mapped *const *)first,
			    *b = *(struct mapped *const *)second;

	return (a->last_request > b->last_request) - (a->last_request < b->last_request);
}

/* It comes back only once, or the files of one stack could push each other out for ever. */
static void evict(struct mapped *mapped)
{
	mapped_object_set_object(mapped, NULL);
	mapped->skips_preloading = true;
	if (MOVE_OUT(mapped->was_evicted, true))
		mapped_object_set_problem(
			mapped, "its owner's files have more tables than the cache takes");
	else
		mapped->final_parts = 0;
}

void mapped_object_enforce_quota(const struct mapped *loaded)
{
	struct object_store *object_store = &loaded->mapped_objects->object_store;
	struct candidates candidates = { .loaded = loaded };

	if (object_store_trim_owner(object_store, loaded->info.owner))
		return;

	table_for_each(&loaded->mapped_objects->by_id, consider, &candidates);
	if (candidates.mapped_objects.count)
		qsort(candidates.mapped_objects.items, candidates.mapped_objects.count,
		      sizeof(struct mapped *), least_recent_first);
	VEC_FOR_EACH(mapped, &candidates.mapped_objects) {
		evict(*mapped);
		if (object_store_trim_owner(object_store, loaded->info.owner))
			break;
	}
	VEC_FREE(&candidates.mapped_objects);
}
