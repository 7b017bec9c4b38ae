// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A place whose loading has met a transient failure is bound to what there is, so that no stack
 * waits for it. It is loaded again after a pause, for as long as some trace has a use for it.
 */
#include "daemon/objects/mapped_object.h"

#define FIRST_PAUSE_NS (2 * NSEC_PER_SEC)
#define MAX_PAUSE_NS (600 * NSEC_PER_SEC)
/* A file that has failed again and again is not to delay each new trace. */
#define MAX_AWAITED_FAILURES 3

void place_retry_later(struct place *place)
{
	if (place->retry_ns)
		return;
	place->retry_ns = now_ns() + backoff_ns(++place->failures, FIRST_PAUSE_NS, MAX_PAUSE_NS);
	timer_fire_by(&place->places->retries, place->retry_ns);
}

static bool may_retry(const struct place *place)
{
	return place->retry_ns && !place->job && place_is_present(place);
}

static void retry(struct place *place)
{
	const struct appetite *appetite = place_appetite(place);
	u32 parts = place->settled | appetite->in_module | PART_SYMBOLS;
	bool is_guess = !place->settled && !(place->info.flags & TC_PLACE_BOUND);

	if (place->object)
		parts |= place->object->parts;
	place_load(place, parts | (place_is_in_kernel(place) ? 0 : PART_UNWIND),
		   is_guess ? JOB_BACKGROUND : JOB_WANTED);
}

void place_retry_now(struct place *place)
{
	if (!may_retry(place))
		return;
	retry(place);
	if (place->failures <= MAX_AWAITED_FAILURES)
		place->settled = 0;
}

static void retry_if_due(void *value, void *unused)
{
	struct place *place = value;
	const struct appetite *appetite = place_appetite(place);

	if (!may_retry(place) || (!appetite->in_module && !appetite->in_daemon))
		return;
	if (now_ns() < place->retry_ns)
		timer_fire_by(&place->places->retries, place->retry_ns);
	else
		retry(place);
}

void places_retry(void *arg)
{
	struct places *places = arg;

	table_for_each(&places->by_id, retry_if_due, NULL);
}
