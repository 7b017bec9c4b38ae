// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Bounds the disk space that one user's files can take. A place that gives up its object stays
 * bound in the module, so its stacks are still walked; naming them loads the file again.
 */
#include "daemon/objects/mapped_object.h"

struct candidates {
	const struct place *loaded;
	VEC(struct place *) places;
};

static void consider(void *value, void *arg)
{
	struct candidates *candidates = arg;
	const struct place *loaded = candidates->loaded;
	struct place *place = value;

	if (place->object && place->object != loaded->object && !place->job &&
	    object_counts_towards(place->object, loaded->info.owner))
		VEC_PUSH(&candidates->places, place);
}

static int least_recent_first(const void *first, const void *second)
{
	const struct place *a = *(struct place *const *)first, *b = *(struct place *const *)second;

	return (a->last_request > b->last_request) - (a->last_request < b->last_request);
}

/* It comes back only once, or the files of one stack could push each other out for ever. */
static void evict(struct place *place)
{
	place_set_object(place, NULL);
	place->skips_preloading = true;
	if (MOVE_OUT(place->was_evicted, true))
		place_set_problem(place, "its owner's files have more tables than the cache takes");
	else
		place->settled = 0;
}

void place_enforce_quota(const struct place *loaded)
{
	struct objects *objects = &loaded->places->objects;
	struct candidates candidates = { .loaded = loaded };

	if (objects_trim_owner(objects, loaded->info.owner))
		return;

	table_for_each(&loaded->places->by_id, consider, &candidates);
	if (candidates.places.count)
		qsort(candidates.places.items, candidates.places.count, sizeof(struct place *),
		      least_recent_first);
	VEC_FOR_EACH(place, &candidates.places) {
		evict(*place);
		if (objects_trim_owner(objects, loaded->info.owner))
			break;
	}
	VEC_FREE(&candidates.places);
}
