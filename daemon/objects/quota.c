// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Bounds the disk space that one user's files can take. A mapped object that gives up its tables
 * stays bound in the module, so its stacks are still walked; naming them loads the file again.
 */
#include "daemon/objects/mapped_object.h"

struct candidates {
	const struct mapped_object *loaded;
	VEC(struct mapped_object *) set;
};

static void consider(void *value, void *arg)
{
	struct candidates *candidates = arg;
	const struct mapped_object *loaded = candidates->loaded;
	struct mapped_object *mapped = value;

	if (mapped->object && mapped->object != loaded->object && !mapped->job &&
	    object_counts_towards(mapped->object, loaded->info.owner))
		VEC_PUSH(&candidates->set, mapped);
}

static int least_recent_first(const void *first, const void *second)
{
	const struct mapped_object *a = *(struct mapped_object *const *)first,
				   *b = *(struct mapped_object *const *)second;

	return (a->last_request > b->last_request) - (a->last_request < b->last_request);
}

/* It comes back only once, or the files of one stack could push each other out for ever. */
static void evict(struct mapped_object *mapped)
{
	mapped_object_set_object(mapped, NULL);
	mapped->skips_preloading = true;
	if (MOVE_OUT(mapped->was_evicted, true))
		mapped_object_set_problem(
			mapped, "its owner's files have more tables than the cache takes");
	else
		mapped->final_parts = 0;
}

void mapped_object_enforce_quota(const struct mapped_object *loaded)
{
	struct object_store *store = &loaded->set->object_store;
	struct candidates candidates = { .loaded = loaded };

	if (object_store_trim_owner(store, loaded->info.owner))
		return;

	table_for_each(&loaded->set->by_id, consider, &candidates);
	if (candidates.set.count)
		qsort(candidates.set.items, candidates.set.count, sizeof(struct mapped_object *),
		      least_recent_first);
	VEC_FOR_EACH(mapped, &candidates.set) {
		evict(*mapped);
		if (object_store_trim_owner(store, loaded->info.owner))
			break;
	}
	VEC_FREE(&candidates.set);
}
