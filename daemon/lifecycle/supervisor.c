// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/lifecycle/supervisor.h"

#include "daemon/lifecycle/commands.h"
#include "daemon/lifecycle/lifecycle.h"
#include "daemon/lifecycle/table_wait.h"
#include "daemon/sites/kernel_modules.h"
#include "daemon/trace/metadata.h"
#include "daemon/translation/companions.h"

/* A short trace is over before it would gain anything from tables that it has not asked for. */
#define PRELOAD_DELAY_NS (500 * NSEC_PER_MSEC)

struct supervisor {
	struct trace_set *set;
	struct trace_listener listener;
	struct timer module_prober, preloader;
};

static void set_demand(struct supervisor *supervisor, bool may_begin_preloading)
{
	struct mapped_objects *mapped_objects = &supervisor->set->mapped_objects;
	struct demand demand = { 0 };
	bool is_running = false;
	struct trace *trace;

	TAILQ_FOREACH(trace, &supervisor->set->traces, link) {
		struct demand own = trace_demand(trace);

		demand.kernel.in_module |= own.kernel.in_module;
		demand.kernel.in_daemon |= own.kernel.in_daemon;
		demand.user.in_module |= own.user.in_module;
		demand.user.in_daemon |= own.user.in_daemon;
		is_running |= own.preloads;
	}
	demand.preloads = is_running && (may_begin_preloading || mapped_objects->demand.preloads);
	if (is_running && !demand.preloads)
		timer_fire_by(&supervisor->preloader, now_ns() + PRELOAD_DELAY_NS);
	mapped_objects_set_demand(mapped_objects, &demand);
}

static void begin_preloading(void *supervisor)
{
	set_demand(supervisor, true);
}

static void probe_modules(void *set)
{
	kernel_modules_probe_all(set);
}

static void on_traces_changed(void *arg)
{
	struct supervisor *supervisor = arg;

	set_demand(supervisor, false);
	timer_fire_soon(&supervisor->module_prober);
}

static void on_object_changed(void *arg, const struct mapped_object *mapped)
{
	struct supervisor *supervisor = arg;

	if (mapped->info.kind == TC_MAPPED_OBJECT_IS_MODULE)
		timer_fire_soon(&supervisor->module_prober);
}

static int read_metadata(struct module *module, u32 slot, struct arena *arena,
			 struct trace_metadata *ret, struct error *error)
{
	AUTO(buffer_release) struct buffer bytes = { 0 };
	int err = module_slot_metadata(module, slot, &bytes);

	if (err)
		return error_set(error, err, "%s", module_reason(module));
	return trace_metadata_parse(arena, bytes.data, bytes.size, ret, error);
}

/* A slot whose metadata cannot be read is still listed, and can be detached. */
static void recover(struct trace_set *set, const struct module_slot *slot)
{
	const struct trace_spec unknown = {
		.options = { .name = slot->name, .background = true },
		.script_hash = "",
	};
	AUTO(arena_release) struct arena arena = { 0 };
	struct trace_metadata metadata;
	const struct trace_spec *spec;
	struct error error;
	int err = read_metadata(set->module, slot->info.id, &arena, &metadata, &error) ?:
			  trace_spec_new(&metadata.draft, &spec, &error);

	if (err)
		must_succeed(trace_spec_new(&unknown, &spec, NULL));

	struct trace *trace = trace_new(set, spec);
	if (!err)
		err = trace_restore_slot_state(trace, &metadata, &error);
	trace_take_slot(trace, &slot->info, err ? error.message : NULL);
}

struct supervisor *supervisor_new(struct trace_set *set)
{
	static const struct trace_listener_ops ops = { .traces_changed = on_traces_changed,
						       .object_changed = on_object_changed };
	struct supervisor *supervisor = NEW(struct supervisor);
	struct module_slot slot;

	supervisor->set = set;
	timer_init(&supervisor->module_prober, set->event, probe_modules, set);
	timer_init(&supervisor->preloader, set->event, begin_preloading, supervisor);
	trace_set_listen(set, &supervisor->listener, &ops, supervisor);

	for (u32 from = 0; !module_slot_next(set->module, from, &slot); from = slot.info.id + 1)
		if (slot.info.config.flags & TC_SLOT_BACKGROUND)
			recover(set, &slot);
	trace_set_read_events(set);
	on_traces_changed(supervisor);
	return supervisor;
}

void supervisor_free(struct supervisor *supervisor)
{
	if (!supervisor)
		return;

	struct trace_set *set = supervisor->set;
	trace_set_unlisten(&supervisor->listener);
	while (!TAILQ_EMPTY(&set->traces))
		trace_free(TAILQ_FIRST(&set->traces));
	companions_release(set);
	commands_free(set->commands);
	timer_release(&supervisor->module_prober);
	timer_release(&supervisor->preloader);
	free(supervisor);
}
