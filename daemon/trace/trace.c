// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/trace/trace.h"

#include "daemon/trace/metadata.h"

void trace_set_owner(struct trace *trace, const struct trace_owner_ops *ops, void *owner)
{
	static const struct trace_owner_ops nobody;
	const struct trace_owner_ops *old_ops = MOVE_OUT(trace->owner_ops, ops ?: &nobody);
	void *old = MOVE_OUT(trace->owner, owner);

	if (old_ops && old_ops->release)
		old_ops->release(old, trace);
}

void trace_hide(struct trace *trace, bool is_hidden)
{
	trace->is_hidden = is_hidden;
}

void trace_stop(struct trace *trace, bool force)
{
	trace->wants_stop = true;
	trace->wants_force |= force;
	trace_wake(trace);
}

void trace_fail(struct trace *trace, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	AUTO(freep) char *message = xvasprintf(format, args);
	va_end(args);

	trace_set_message(trace, message);
	trace_log(trace, LOG_ERR, "%s", message);
	trace_fail_silently(trace);
}

void trace_fail_silently(struct trace *trace)
{
	trace->has_failed = true;
	trace_stop(trace, false);
}

void trace_mark_transient(struct trace *trace, bool is_transient)
{
	trace->failure_is_transient = is_transient;
}

void trace_refresh(struct trace *trace)
{
	struct module_slot state;

	if (!trace->has_slot)
		return;

	int err = module_slot_get(trace->set->module, trace->slot.id, &state);
	if (err == -ENOENT) {
		trace->has_slot = false;
		trace->slot.state = TC_SLOT_STOPPED;
		trace_fail(trace, "the trace was removed from the module by force");
	} else if (err) {
		trace->slot_is_stale = true;
		timer_fire_by(&trace->timer, now_ns() + TRACE_RETRY_NS);
	}
	if (err)
		return;
	if (state.info.state != trace->slot.state)
		trace_wake(trace);
	trace->slot = state.info;
	trace_report_gaps(trace);
	if (*state.message)
		trace_set_message(trace, state.message);
}

void trace_refresh_soon(struct trace *trace)
{
	trace->slot_is_stale = true;
	trace_wake(trace);
}

void trace_replace_spec(struct trace *trace, const struct trace_spec *spec)
{
	trace_spec_free(MOVE_OUT(trace->spec, spec));
}

void trace_set_bundle(struct trace *trace, struct bundle *bundle)
{
	trace->bundle = bundle;
	trace_wake(trace);
}

u32 trace_add_point(struct trace *trace, const char *point)
{
	VEC_PUSH_IN(&trace->arena, &trace->added.points, arena_strdup(&trace->arena, point));
	return trace->bundle->sites.count + trace->added.points.count - 1;
}

void trace_add_module(struct trace *trace, u32 mapped_object_id)
{
	struct added_sites *added = &trace->added;
	size_t kept = 0;

	VEC_FOR_EACH(id, &added->module_ids) {
		const struct mapped_object *old =
			table_get(&trace->set->mapped_objects.by_id, id, sizeof(*id));

		if (old && mapped_object_is_present(old))
			added->module_ids.items[kept++] = *id;
	}
	added->module_ids.count = kept;
	VEC_PUSH_IN(&trace->arena, &added->module_ids, mapped_object_id);
	trace_save_metadata(trace);
}
