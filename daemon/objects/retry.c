// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A mapped object whose loading has met a transient failure is bound to what there is, so that no
 * stack waits for it. It is loaded again after a pause, for as long as some trace has a use for it.
 */
#include "daemon/objects/mapped_object.h"

/* A file that has failed again and again is not to delay each new trace. */
#define MAX_AWAITED_FAILURES 3

static bool may_retry(const struct mapped_object *mapped)
{
	return mapped->retry_ns && !mapped->job && mapped_object_is_present(mapped);
}

static void retry(struct mapped_object *mapped)
{
	const struct table_needs *needs = mapped_object_needs(mapped);
	u32 parts = mapped->final_parts | needs->in_module | PART_SYMBOLS;
	bool is_speculative =
		!mapped->final_parts && !(mapped->info.flags & TC_MAPPED_OBJECT_BOUND);

	if (mapped->object)
		parts |= mapped->object->parts;
	mapped_object_load(mapped, parts | (mapped_object_is_in_kernel(mapped) ? 0 : PART_UNWIND),
			   is_speculative ? JOB_BACKGROUND : JOB_WANTED);
}

void mapped_object_retry_now(struct mapped_object *mapped)
{
	if (!may_retry(mapped))
		return;
	retry(mapped);
	if (mapped->failures <= MAX_AWAITED_FAILURES)
		mapped->final_parts = 0;
}

static void retry_if_due(void *value, void *unused)
{
	struct mapped_object *mapped = value;
	const struct table_needs *needs = mapped_object_needs(mapped);

	if (!may_retry(mapped) || (!needs->in_module && !needs->in_daemon))
		return;
	if (now_ns() < mapped->retry_ns)
		timer_fire_by(&mapped->set->retries, mapped->retry_ns);
	else
		retry(mapped);
}

void mapped_objects_retry(void *arg)
{
	struct mapped_objects *set = arg;

	table_for_each(&set->by_id, retry_if_due, NULL);
}
