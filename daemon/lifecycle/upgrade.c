// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/lifecycle/upgrade.h"

#define RELEASED_METADATA_VERSION 1

bool upgrade_read_saved_trace(struct arena *arena, const struct saved_trace *saved,
			      struct trace_metadata *ret)
{
	struct wire wire = wire_reader(arena, saved->metadata, saved->metadata_size);
	struct trace_spec *draft = &ret->draft;
	struct trace_options *options = &draft->options;
	struct added_sites unused_sites = { 0 };

	if (!wire_constant(&wire, METADATA_MAGIC) ||
	    !wire_constant(&wire, RELEASED_METADATA_VERSION))
		return false;

	*ret = (struct trace_metadata){
		.draft.options = { .name = saved->name,
				   .background = true,
				   .timing = saved->slot_flags & TC_SLOT_TIMED,
				   .kernel_unwinder = kernel_unwinder_names[saved->kernel_unwinder],
				   .ring_size = saved->ring_size },
	};
	wire_text(&wire, &draft->script_hash);
	wire_text(&wire, &draft->origin.user);
	wire_u32(&wire, &draft->origin.uid);
	wire_u32(&wire, &draft->origin.pid);
	wire_u64(&wire, &draft->origin.time_usec);
	wire_bool(&wire, &options->explain_unwind);
	WIRE_VEC(&wire, &ret->files, wire_script_file);
	WIRE_VEC(&wire, &unused_sites.points, wire_text);
	WIRE_VEC(&wire, &unused_sites.module_ids, wire_u32);
	wire_translate_request(&wire, &draft->request);
	wire_bytes(&wire, &(const void *){ NULL }, &(size_t){ 0 }); /* the bundle */
	WIRE_VEC(&wire, &options->properties, wire_text);
	wire_optional_text(&wire, &draft->config_path);
	wire_optional_text(&wire, &draft->fingerprint);
	WIRE_VEC(&wire, &options->kbuild.variables, wire_text);
	wire_u64(&wire, &(u64){ 0 }); /* the gaps that were reported */
	wire_u64(&wire, &options->timeout_ms);
	return wire_finish(&wire);
}
