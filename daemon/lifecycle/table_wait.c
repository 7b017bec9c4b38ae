// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/lifecycle/table_wait.h"

#include "daemon/translation/translation.h"
#include "runtime/image/builtins.h"
#include "runtime/image/image.h"
#include "translator/object/locate/debug_file.h"

/* For what the user named, and for whatever else is running. */
#define NAMED_WAIT_NS (30 * NSEC_PER_SEC)
#define RUNNING_WAIT_NS (5 * NSEC_PER_SEC)

struct table_wait {
	struct trace *trace;
	VEC(u32) named; /* the mapped objects that the user named */
	u64 since_ns;	/* when preloading began */
	bool is_waiting;
};

struct table_wait *table_wait_new(struct trace *trace)
{
	struct table_wait *wait = NEW(struct table_wait);

	wait->trace = trace;
	return wait;
}

void table_wait_free(struct table_wait *wait)
{
	VEC_FREE(&wait->named);
	free(wait);
}

static struct table_needs needs_of(const struct bundle *bundle, u32 stacks_need, u32 names_need)
{
	struct table_needs needs = { 0 };

	if (bundle->needs & names_need)
		needs.in_module = PART_SYMBOLS | (bundle->needs & TC_NEED_LINES ? PART_LINES : 0);
	if (bundle->needs & stacks_need)
		needs.in_daemon = PART_SYMBOLS | (bundle->prints_lines ? PART_LINES : 0);
	return needs;
}

struct demand trace_demand(const struct trace *trace)
{
	const struct bundle *bundle = trace->bundle;
	struct demand demand = { 0 };

	if (!bundle)
		return demand;
	demand.kernel = needs_of(bundle, TC_NEED_KERNEL_STACKS, TC_NEED_KERNEL_NAMES);
	demand.user = needs_of(bundle, TC_NEED_USER_STACKS, TC_NEED_USER_NAMES);
	if (demand.user.in_daemon)
		demand.user.in_module |= PART_UNWIND;
	if (demand.kernel.in_daemon && trace->spec->kernel_unwinder == TC_UNWINDER_DWARF)
		demand.kernel.in_module |= PART_UNWIND;
	demand.preloads = trace->state >= TRACE_RUNNING && bundle->needs & ~TC_NEED_GURU;
	return demand;
}

static u32 all_parts(struct table_needs needs)
{
	return needs.in_module | needs.in_daemon;
}

static bool has_kernel_target(const struct bundle *bundle)
{
	VEC_FOR_EACH(target, &bundle->targets)
		if (target->kind != TARGET_FILE)
			return true;
	return false;
}

/* As for @var() in a begin probe. The module knows it only once the kernel has been bound. */
static bool needs_kernel_base(const struct bundle *bundle)
{
	struct tc_image image;

	if (tc_image_open(bundle->image, bundle->image_size, &image))
		return false;
	for (u32 i = 0; i < image.counts[TC_SECTION_INSNS]; i++)
		if (image.insns[i].op == TC_OP_BUILTIN &&
		    image.insns[i].index == TC_BUILTIN_kernel_base)
			return true;
	return false;
}

/* One look, on the host's own disk, at where a package would have put its debug file. */
static void look_for_new_debug_file(struct mapped_object *mapped)
{
	const struct object *object = mapped->object;

	if (!object || !object->view.build_id.size || mapped->had_debug_file_candidate ||
	    !(object->view.flags & OBJECT_WANTS_DEBUG_FILE))
		return;

	AUTO(freep)
	char *path = xasprintf(DEBUG_ROOT "/.build-id/%.2s/%s.debug", object->id, object->id + 2);
	mapped->had_debug_file_candidate = !access(path, F_OK);
	if (mapped->had_debug_file_candidate)
		mapped_object_reload(mapped);
}

static bool await(struct table_wait *wait, struct mapped_object *mapped, u32 parts,
		  enum job_priority priority)
{
	bool is_ready = mapped_object_request(mapped, parts, priority);

	if (is_ready) {
		look_for_new_debug_file(mapped);
		is_ready = mapped->final_parts || !mapped->job;
	}
	if (!is_ready) {
		wait->is_waiting = true;
		trace_wait_for_tables(wait->trace);
	}
	return is_ready;
}

bool table_wait_for_kernel(struct table_wait *wait)
{
	struct trace *trace = wait->trace;
	struct demand demand = trace_demand(trace);

	if (!(trace->bundle->needs & ~TC_NEED_GURU) && !has_kernel_target(trace->bundle) &&
	    !needs_kernel_base(trace->bundle))
		return true;

	struct mapped_object *kernel =
		mapped_objects_find(&trace->set->mapped_objects, TC_MAPPED_OBJECT_KERNEL);
	if (kernel && !await(wait, kernel, all_parts(demand.kernel), JOB_URGENT))
		return false;

	if (!kernel || !kernel->bound_key.size) {
		trace_fail(trace, "cannot load the kernel's tables: %s",
			   kernel && kernel->problem ? kernel->problem :
						       "the module has no kernel");
		/* The next trace tries again. */
		if (kernel)
			kernel->final_parts = 0;
		trace_mark_transient(trace, kernel && kernel->retry_ns);
	} else if (all_parts(demand.kernel)) {
		trace_warn_once(trace, kernel->object->view.texts[OBJECT_TEXT_WARNINGS]);
		if (demand.kernel.in_module & PART_UNWIND && !kernel->object->view.unwind)
			trace_warn_once(trace,
					"there is no DWARF table for this kernel, so its own "
					"unwinder is used; see 'tracectl objects'");
	}
	return true;
}

static bool is_installed(const char *path)
{
	return !strncmp(path, "/usr/", strlen("/usr/")) || !strncmp(path, "/lib", strlen("/lib"));
}

static void preload_file(struct table_wait *wait, const char *name)
{
	const struct trace *trace = wait->trace;
	struct trace_set *set = trace->set;
	const struct script_file *file = script_file_find(&trace->files, name);
	struct mapped_object *mapped;
	u32 id;

	if (!file || file->fd < 0 || module_mapped_object_add(set->module, file->fd, &id) ||
	    !(mapped = mapped_objects_find(&set->mapped_objects, id)))
		return;

	mapped_object_retry_now(mapped);
	/* Somebody's own build may have been given a debug file since it was last traced. */
	mapped_object_request(mapped, all_parts(trace_demand(trace).user), JOB_WANTED);
	if (mapped->object && mapped->object->view.flags & OBJECT_WANTS_DEBUG_FILE &&
	    !is_installed(mapped->path))
		mapped_object_reload(mapped);
	VEC_PUSH(&wait->named, mapped->info.id);
}

static bool is_named_module(const struct trace *trace, const struct mapped_object *mapped)
{
	VEC_FOR_EACH(name, &trace->spec->options.preloads)
		if (!strcmp(*name, mapped->path))
			return true;
	return trace->spec->options.preload_modules;
}

static void select_mapped_object(void *value, void *arg)
{
	struct mapped_object *mapped = value;
	struct table_wait *wait = arg;
	const struct trace *trace = wait->trace;
	struct demand demand = trace_demand(trace);

	if (!mapped_object_is_present(mapped) ||
	    !all_parts(mapped_object_is_in_kernel(mapped) ? demand.kernel : demand.user))
		return;
	mapped_object_retry_now(mapped);
	look_for_new_debug_file(mapped);
	if (mapped->info.kind == TC_MAPPED_OBJECT_IS_MODULE && is_named_module(trace, mapped))
		VEC_PUSH(&wait->named, mapped->info.id);
}

void table_wait_begin_preloading(struct table_wait *wait)
{
	const struct trace *trace = wait->trace;

	trace_set_read_events(trace->set);
	VEC_FOR_EACH(name, translation_preloads(trace->translation))
		preload_file(wait, *name);
	table_for_each(&trace->set->mapped_objects.by_id, select_mapped_object, wait);
	wait->since_ns = now_ns();
}

/* Unlike a user stack, a name that a handler makes or a kernel stack cannot be finished later. */
static void await_if_running(void *value, void *arg)
{
	struct mapped_object *mapped = value;
	struct table_wait *wait = arg;
	const struct trace *trace = wait->trace;
	struct demand demand = trace_demand(trace);
	u32 parts = mapped_object_is_in_kernel(mapped) ? demand.kernel.in_module :
							 demand.user.in_module;

	if (mapped_object_is_present(mapped) &&
	    (mapped_object_is_in_kernel(mapped) ? parts : parts & PART_SYMBOLS))
		await(wait, mapped, parts, JOB_WANTED);
}

bool table_wait_for_preloads(struct table_wait *wait)
{
	struct trace *trace = wait->trace;
	struct mapped_objects *mapped_objects = &trace->set->mapped_objects;
	struct demand demand = trace_demand(trace);
	u64 since = wait->since_ns, now = now_ns();

	wait->is_waiting = false;
	VEC_FOR_EACH(id, &wait->named) {
		struct mapped_object *mapped = table_get(&mapped_objects->by_id, id, sizeof(*id));

		if (mapped && now < since + NAMED_WAIT_NS)
			await(wait, mapped,
			      all_parts(mapped_object_is_in_kernel(mapped) ? demand.kernel :
									     demand.user),
			      JOB_WANTED);
	}
	if (now < since + RUNNING_WAIT_NS)
		table_for_each(&mapped_objects->by_id, await_if_running, wait);
	if (!wait->is_waiting)
		return true;

	timer_fire_by(&trace->timer,
		      since + (now < since + RUNNING_WAIT_NS ? RUNNING_WAIT_NS : NAMED_WAIT_NS));
	return false;
}
