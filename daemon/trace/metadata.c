// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/trace/trace.h"

#include "base/wire.h"
#include "daemon/loop/log.h"

#define METADATA_MAGIC 0x4154454d /* "META" */
#define METADATA_VERSION 1

static void wire_file(struct wire *wire, struct script_file **entry)
{
	if (!wire->to) {
		*entry = ARENA_NEW(wire->arena, struct script_file);
		(*entry)->fd = -1;
	}

	struct script_file *file = *entry;
	wire_text(wire, &file->name);
	wire_text(wire, &file->path);
	wire_file_version(wire, &file->version);
}

/* What has a serialisation of its own, or does not live in the trace's arena. */
struct attachments {
	const void *request, *bundle;
	size_t request_size, bundle_size;
	VEC(u32) probed_modules;
	string_list settings;
};

static void wire_trace(struct wire *wire, struct trace *trace, struct attachments *attached)
{
	if (!wire_constant(wire, METADATA_MAGIC) || !wire_constant(wire, METADATA_VERSION))
		return;
	wire_text(wire, &trace->script_hash);
	wire_text(wire, &trace->origin.user);
	wire_u32(wire, &trace->origin.uid);
	wire_u32(wire, &trace->origin.pid);
	wire_u64(wire, &trace->origin.time_usec);
	wire_bool(wire, &trace->options.explain_unwind);
	WIRE_VEC(wire, &trace->files, wire_file);
	WIRE_VEC(wire, &trace->later_points, wire_text);
	WIRE_VEC(wire, &attached->probed_modules, wire_u32);
	wire_bytes(wire, &attached->request, &attached->request_size);
	wire_bytes(wire, &attached->bundle, &attached->bundle_size);
	WIRE_VEC(wire, &attached->settings, wire_text);
	wire_optional_text(wire, &trace->config.path);
	wire_optional_text(wire, &trace->config.fingerprint);
	WIRE_VEC(wire, &trace->options.kbuild.variables, wire_text);
	wire_u64(wire, &trace->gap_edges_reported);
	wire_u64(wire, &trace->options.timeout_ms);
	/* The first release wrote no more. */
	if (!wire->to && !wire->left)
		return;
	WIRE_VEC(wire, &trace->warnings, wire_text);
	for (size_t i = 0; i < MAX_LOSS_COUNTERS; i++)
		wire_u64(wire, &trace->losses_reported[i]);
	wire_client_pids(wire, &trace->pids);
}

void trace_pack_metadata(struct trace *trace, struct buffer *to)
{
	AUTO(buffer_release) struct buffer request = { 0 };
	AUTO(buffer_release) struct buffer bundle = { 0 };
	struct wire wire = wire_writer(to);

	translate_request_serialize(&trace->request, &request);
	bundle_serialize(trace->bundle, &bundle);
	wire_trace(&wire, trace,
		   &(struct attachments){ request.data,
					  bundle.data,
					  request.size,
					  bundle.size,
					  { .items = trace->probed_modules.items,
					    .count = trace->probed_modules.count },
					  trace->settings.assignments });
}

void trace_save_metadata(struct trace *trace)
{
	struct module *module = trace->manager->module;
	AUTO(buffer_release) struct buffer metadata = { 0 };

	/* One that was adopted without a bundle keeps the metadata that could not be read. */
	if (!trace->options.background || !trace->bundle)
		return;
	trace_pack_metadata(trace, &metadata);
	if (module_slot_set_metadata(module, trace->slot.id, &metadata))
		log_warning("Cannot save the state of trace %s: %s", trace->name,
			    module_reason(module));
}

/* What a later version has appended is passed over, so that it can be downgraded from. */
static int unpack(struct trace *trace, const void *data, size_t size, struct attachments *attached,
		  struct error *error)
{
	struct wire wire = wire_reader(&trace->arena, data, size);

	trace->options.background = true;
	trace->settings = trace_settings_default(true);
	wire_trace(&wire, trace, attached);
	if (wire.failed)
		return error_set(error, -EBADMSG, "its metadata is not of version %d",
				 METADATA_VERSION);
	/* One that only a later version knows is passed over. */
	VEC_FOR_EACH(assignment, &attached->settings)
		trace_settings_assign(&trace->settings, &trace->arena, *assignment, NULL);
	return translate_request_parse(&trace->arena, attached->request, attached->request_size,
				       &trace->request, error);
}

int trace_unpack_request(struct trace *trace, const void *data, size_t size, struct error *error)
{
	return unpack(trace, data, size, &(struct attachments){ 0 }, error);
}

int trace_unpack_metadata(struct trace *trace, const void *data, size_t size, struct error *error)
{
	struct attachments attached = { 0 };
	int err = unpack(trace, data, size, &attached, error);

	if (err)
		return err;
	VEC_FOR_EACH(warning, &trace->warnings)
		table_put_name(&trace->warnings_given, *warning, trace);
	VEC_FOR_EACH(id, &attached.probed_modules)
		VEC_PUSH(&trace->probed_modules, *id);
	return bundle_parse(attached.bundle, attached.bundle_size, &trace->bundle, error);
}

static int read_metadata(struct trace *trace, struct error *error)
{
	struct module *module = trace->manager->module;
	AUTO(buffer_release) struct buffer metadata = { 0 };
	int err = module_slot_metadata(module, trace->slot.id, &metadata);

	if (err)
		return error_set(error, err, "%s", module_reason(module));
	return trace_unpack_metadata(trace, metadata.data, metadata.size, error);
}

/* A slot whose records cannot be read is still listed, and can be detached. */
static void adopt(struct manager *manager, const struct module_slot *slot)
{
	struct arena arena = { 0 };
	const char *name = arena_strdup(&arena, slot->name);
	struct trace *trace = trace_new(manager, &arena, name);
	struct error error;

	trace->state = TRACE_RUNNING;
	trace->has_slot = trace->slot_has_changed = trace->is_logged = true;
	trace->slot = slot->info;
	trace->origin.user = "";
	trace->options.background = true;
	trace->options.kernel_unwinder = slot->info.config.kernel_unwinder;

	if (read_metadata(trace, &error) || reader_open(trace, &error)) {
		trace->message = xasprintf("its output cannot be read: %s", error.message);
		trace_log(trace, LOG_ERR, "%s", trace->message);
	} else {
		follow_begin(trace);
		log_info("Adopted trace %s.", name);
	}
	/* Its client never heard that it had started. */
	if (slot->info.state < TC_SLOT_RUNNING)
		trace_stop(trace, true);
	trace_wake(trace);
}

void traces_recover(struct manager *manager)
{
	struct module_slot slot;

	for (u32 from = 0; !module_slot_next(manager->module, from, &slot); from = slot.info.id + 1)
		if (slot.info.config.flags & TC_SLOT_BACKGROUND)
			adopt(manager, &slot);
}
