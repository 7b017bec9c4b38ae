// SPDX-License-Identifier: GPL-2.0-or-later
/* Tells the module what a mapped object holds, and gives it the tables that its slots need. */
#include "daemon/objects/mapped_object.h"

#include "daemon/loop/log.h"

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

static int bind_to_object(const struct mapped_object *mapped)
{
	const struct object *object = mapped->object;
	struct tc_segment segments[TC_MAX_SEGMENTS];
	u32 hooks[TC_HOOK_COUNT] = { 0 };
	struct module_binding binding = { .key = &object->key };

	if (mapped->info.kind == TC_MAPPED_OBJECT_IS_KERNEL) {
		find_hooks(object->view.symbols, hooks);
		binding.hooks = hooks;
		binding.segments = segments;
		binding.segment_count = object_kernel_segments(
			&object->view, RUNTIME_ADDRESS(mapped->set->anchor_address), segments);
	} else if (mapped->info.kind != TC_MAPPED_OBJECT_IS_MODULE) {
		binding.segments = object->view.segments;
		binding.segment_count = object->view.segment_count;
	}
	return module_mapped_object_bind(mapped->set->module, mapped->info.id, &binding);
}

static void note_refusal(struct mapped_object *mapped, int err, const char *what)
{
	AUTO(freep)
	char *problem =
		xasprintf("the module refused %s: %s", what, module_reason(mapped->set->module));

	if (!mapped->problem || strcmp(mapped->problem, problem) != 0)
		log_warning("%s: %s", mapped->path, problem);
	mapped_object_set_problem(mapped, problem);
	/* The store has room again when other files have gone. */
	if (error_is_transient(err) || err == -ENOSPC || err == -EDQUOT)
		mapped_object_retry_later(mapped);
}

/* Returns false if it is to be bound to nothing. */
static bool try_object(struct mapped_object *mapped)
{
	struct object_store *store = &mapped->set->object_store;
	struct object *object = mapped->object;
	u32 parts = mapped_object_needs(mapped)->in_module;

	/* A file that is bound without its unwind table would pass for one that has no CFI. */
	int err =
		mapped_object_is_in_kernel(mapped) ? 0 : object_upload(store, object, PART_UNWIND);
	if (err) {
		note_refusal(mapped, err, "its unwind table");
		return false;
	}
	err = object_upload(store, object, parts);
	if (err)
		note_refusal(mapped, err, "a table");
	else if (!mapped->bound_key.size)
		mapped_object_set_problem(mapped, NULL);
	if (module_key_equal(&mapped->bound_key, &object->key))
		return true;

	err = bind_to_object(mapped);
	if (!err) {
		mapped->bound_key = object->key;
	} else if (err == -ESTALE) {
		mapped->bound_key.size = 0;
		mapped_object_set_object(mapped, NULL);
		mapped_object_set_problem(mapped,
					  "the file was rewritten after it had been mapped");
	} else if (err != -ENOENT) {
		note_refusal(mapped, err, "to bind it");
		return false;
	}
	mapped->info.flags |= TC_MAPPED_OBJECT_BOUND;
	mapped_object_save(mapped);
	return true;
}

void mapped_object_bind(struct mapped_object *mapped)
{
	if (mapped->gone_ns || (mapped->object && try_object(mapped)) ||
	    mapped->info.flags & TC_MAPPED_OBJECT_BOUND ||
	    mapped->info.kind == TC_MAPPED_OBJECT_IS_KERNEL)
		return;
	module_mapped_object_bind(mapped->set->module, mapped->info.id,
				  &(struct module_binding){ 0 });
	mapped->info.flags |= TC_MAPPED_OBJECT_BOUND;
	mapped_object_save(mapped);
}
