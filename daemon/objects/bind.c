// SPDX-License-Identifier: GPL-2.0-or-later
/* Tells the module what a place holds, and gives it the tables that its slots need. */
#include "daemon/objects/mapped_object.h"

#include "daemon/loop/log.h"

void place_set_problem(struct place *place, const char *problem)
{
	free(place->problem);
	place->problem = problem ? xstrdup(problem) : NULL;
}

void place_set_object(struct place *place, struct object *object)
{
	object_put(&place->places->objects, place->object);
	place->object = object;
	if (object)
		place->settled = object->parts;
}

static void find_hooks(const struct tc_symbol_table *symbols, u32 hooks[TC_HOOK_COUNT])
{
#define X(name) #name,
	static const char *const names[] = { TC_HOOKS(X) };
#undef X

	for (u32 i = 0; symbols && i < symbols->count; i++) {
		const char *name = tc_symbol_name(symbols, &symbols->symbols[i]);

		for (int hook = 0; hook < TC_HOOK_COUNT; hook++)
			if (*name == *names[hook] && !strcmp(name, names[hook]))
				hooks[hook] = symbols->symbols[i].address;
	}
}

static int bind_to_object(const struct place *place)
{
	const struct object *object = place->object;
	struct tc_segment segments[TC_MAX_SEGMENTS];
	u32 hooks[TC_HOOK_COUNT] = { 0 };
	struct module_binding binding = { .key = &object->key };

	if (place->info.kind == TC_PLACE_IS_KERNEL) {
		find_hooks(object->view.symbols, hooks);
		binding.hooks = hooks;
		binding.segments = segments;
		binding.segment_count = object_kernel_segments(
			&object->view, RUNTIME_ADDRESS(place->places->anchor_address), segments);
	} else if (place->info.kind != TC_PLACE_IS_MODULE) {
		binding.segments = object->view.segments;
		binding.segment_count = object->view.segment_count;
	}
	return module_place_bind(place->places->module, place->info.id, &binding);
}

static void note_refusal(struct place *place, int err, const char *what)
{
	AUTO(freep)
	char *problem =
		xasprintf("the module refused %s: %s", what, module_reason(place->places->module));

	if (!place->problem || strcmp(place->problem, problem) != 0)
		log_warning("%s: %s", place->path, problem);
	place_set_problem(place, problem);
	/* The store has room again when other files have gone. */
	if (error_is_transient(err) || err == -ENOSPC || err == -EDQUOT)
		place_retry_later(place);
}

/* Returns false if the place is to be bound to nothing. */
static bool try_object(struct place *place)
{
	struct objects *objects = &place->places->objects;
	struct object *object = place->object;
	u32 parts = place_appetite(place)->in_module;

	/* A file that is bound without its unwind table would pass for one that has no CFI. */
	int err = place_is_in_kernel(place) ? 0 : object_upload(objects, object, PART_UNWIND);
	if (err) {
		note_refusal(place, err, "its unwind table");
		return false;
	}
	err = object_upload(objects, object, parts);
	if (err)
		note_refusal(place, err, "a table");
	else if (!place->bound_key.size)
		place_set_problem(place, NULL);
	if (module_key_equal(&place->bound_key, &object->key))
		return true;

	err = bind_to_object(place);
	if (!err) {
		place->bound_key = object->key;
	} else if (err == -ESTALE) {
		place->bound_key.size = 0;
		place_set_object(place, NULL);
		place_set_problem(place, "the file was rewritten after it had been mapped");
	} else if (err != -ENOENT) {
		note_refusal(place, err, "to bind it");
		return false;
	}
	place->info.flags |= TC_PLACE_BOUND;
	place_write_note(place);
	return true;
}

void place_bind(struct place *place)
{
	if (place->gone_ns || (place->object && try_object(place)) ||
	    place->info.flags & TC_PLACE_BOUND || place->info.kind == TC_PLACE_IS_KERNEL)
		return;
	module_place_bind(place->places->module, place->info.id, &(struct module_binding){ 0 });
	place->info.flags |= TC_PLACE_BOUND;
	place_write_note(place);
}
