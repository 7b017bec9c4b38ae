// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/trace/metadata.h"

#include "daemon/loop/log.h"

#define METADATA_VERSION 2

static void wire_metadata(struct wire *wire, struct trace_metadata *metadata)
{
	if (!wire_constant(wire, METADATA_MAGIC) || !wire_constant(wire, METADATA_VERSION))
		return;
	wire_trace_spec(wire, &metadata->draft);
	WIRE_VEC(wire, &metadata->files, wire_script_file);
	wire_client_pids(wire, &metadata->pids);
	wire_bytes(wire, &metadata->slot_state, &metadata->slot_state_size);
}

static void wire_slot_state(struct wire *wire, struct added_sites *added,
			    struct trace_reported *reported, const void **bundle, size_t *size)
{
	wire_bytes(wire, bundle, size);
	WIRE_VEC(wire, &added->points, wire_text);
	WIRE_VEC(wire, &added->module_ids, wire_u32);
	WIRE_VEC(wire, &reported->warnings, wire_text);
	for (size_t i = 0; i < MAX_LOSS_COUNTERS; i++)
		wire_u64(wire, &reported->losses[i]);
	wire_u64(wire, &reported->gap_edges);
}

void trace_pack_metadata(struct trace *trace, struct buffer *to)
{
	AUTO(buffer_release) struct buffer bundle = { 0 };
	AUTO(buffer_release) struct buffer state = { 0 };
	struct wire wire = wire_writer(&state);

	bundle_serialize(trace->bundle, &bundle);
	wire_slot_state(&wire, &trace->added, &trace->reported, &(const void *){ bundle.data },
			&bundle.size);
	wire = wire_writer(to);
	wire_metadata(&wire, &(struct trace_metadata){ *trace->spec, trace->files, trace->pids,
						       state.data, state.size });
}

void trace_save_metadata(struct trace *trace)
{
	struct module *module = trace->set->module;
	AUTO(buffer_release) struct buffer metadata = { 0 };

	/* One that was recovered without a bundle keeps the metadata that could not be read. */
	if (!trace->spec->options.background || !trace->bundle)
		return;
	trace_pack_metadata(trace, &metadata);
	if (module_slot_set_metadata(module, trace->slot.id, &metadata))
		log_warning("Cannot save the state of trace %s: %s", trace->name,
			    module_reason(module));
}

int trace_metadata_parse(struct arena *arena, const void *data, size_t size,
			 struct trace_metadata *ret, struct error *error)
{
	struct wire wire = wire_reader(arena, data, size);

	*ret = (struct trace_metadata){ 0 };
	wire_metadata(&wire, ret);
	if (!wire_finish(&wire))
		return error_set(error, -EBADMSG, "its metadata is not of version %d",
				 METADATA_VERSION);
	return 0;
}

void trace_restore_paths(struct trace *trace, const struct trace_metadata *metadata)
{
	struct arena *arena = &trace->arena;

	VEC_FOR_EACH(saved, &metadata->files) {
		struct script_file *file = ARENA_NEW(arena, struct script_file);

		file->name = arena_strdup(arena, (*saved)->name);
		file->path = arena_strdup(arena, (*saved)->path);
		file->fd = -1;
		VEC_PUSH_IN(arena, &trace->files, file);
	}
	VEC_FOR_EACH(pair, &metadata->pids.pairs)
		VEC_PUSH_IN(arena, &trace->pids.pairs, *pair);
}

int trace_restore_slot_state(struct trace *trace, const struct trace_metadata *metadata,
			     struct error *error)
{
	struct wire wire =
		wire_reader(&trace->arena, metadata->slot_state, metadata->slot_state_size);
	const void *bundle;
	size_t size;

	trace_restore_paths(trace, metadata);
	for (size_t i = 0; i < trace->files.count; i++)
		trace->files.items[i]->version = metadata->files.items[i]->version;
	wire_slot_state(&wire, &trace->added, &trace->reported, &bundle, &size);
	if (!wire_finish(&wire))
		return error_set(error, -EBADMSG, "its metadata is damaged");
	VEC_FOR_EACH(warning, &trace->reported.warnings)
		table_put_name(&trace->reported.warning_index, *warning, trace);
	return bundle_parse(bundle, size, &trace->bundle, error);
}
