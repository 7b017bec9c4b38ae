// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/objects/mapped_object.h"

#define FIRST_PAUSE_NS (2 * NSEC_PER_SEC)
#define MAX_PAUSE_NS (600 * NSEC_PER_SEC)

struct mapped_object *mapped_object_new(struct mapped_objects *set,
					const struct module_mapped_object *state)
{
	struct mapped_object *mapped = NEW(struct mapped_object);

	mapped->set = set;
	mapped->info = state->info;
	mapped->path = xstrdup(state->path);
	mapped->build_id = build_id_from_bytes(state->build_id, state->build_id_size);
	mapped->bound_key = state->key;
	mapped->seen_ns = now_ns();
	table_put(&set->by_id, &mapped->info.id, sizeof(u32), mapped);
	if (mapped->info.kind == TC_MAPPED_OBJECT_IS_MODULE)
		TAILQ_INSERT_TAIL(&set->modules, mapped, link);
	return mapped;
}

void mapped_object_set_gone(struct mapped_object *mapped)
{
	struct mapped_objects *set = mapped->set;

	if (mapped->info.kind == TC_MAPPED_OBJECT_IS_MODULE)
		TAILQ_REMOVE(&set->modules, mapped, link);
	TAILQ_INSERT_TAIL(&set->gone, mapped, link);
	set->gone_count++;
	mapped->gone_ns = now_ns();
	/* A worker that has the file open can still give names to the records that are queued. */
	if (mapped->job && (mapped->priority == JOB_BACKGROUND || !job_has_started(mapped->job)))
		job_cancel(MOVE(mapped->job));
}

const struct table_needs *mapped_object_needs(const struct mapped_object *mapped)
{
	const struct demand *demand = &mapped->set->demand;

	return mapped_object_is_in_kernel(mapped) ? &demand->kernel : &demand->user;
}

struct symbolizer_object mapped_object_for_output(const struct mapped_object *mapped)
{
	struct symbolizer_object result = { .path = mapped->path };

	if (!mapped->object)
		return result;

	const struct object_view *view = &mapped->object->view;
	result.build_id = mapped->object->id;
	result.symbols = view->symbols;
	result.lines = view->lines;
	result.unwind = view->unwind;
	result.unwind_source = view->texts[OBJECT_TEXT_CFI_SOURCE];
	if (!mapped_object_is_in_kernel(mapped)) {
		result.segments = view->segments;
		result.segment_count = view->segment_count;
	}
	return result;
}

void mapped_object_set_problem(struct mapped_object *mapped, const char *problem)
{
	free(mapped->problem);
	mapped->problem = problem ? xstrdup(problem) : NULL;
}

void mapped_object_set_object(struct mapped_object *mapped, struct object *object)
{
	object_put(&mapped->set->object_store, mapped->object);
	mapped->object = object;
	if (object)
		mapped->final_parts = object->parts;
}

void mapped_object_retry_later(struct mapped_object *mapped)
{
	if (mapped->retry_ns)
		return;
	mapped->retry_ns = now_ns() + backoff_ns(++mapped->failures, FIRST_PAUSE_NS, MAX_PAUSE_NS);
	timer_fire_by(&mapped->set->retries, mapped->retry_ns);
}
