// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/config/spec.h"

#include "base/cleanup.h"
#include "base/sha256.h"
#include "runtime/abi/ring.h"

void wire_translate_request(struct wire *wire, struct translate_request *request)
{
	AUTO(buffer_release) struct buffer packed = { 0 };

	if (wire->to)
		translate_request_serialize(request, &packed);

	const void *data = packed.data;
	size_t size = packed.size;
	wire_bytes(wire, &data, &size);
	if (!wire->to && translate_request_parse(wire->arena, data, size, request, NULL))
		wire->failed = true;
}

void wire_trace_spec(struct wire *wire, struct trace_spec *spec)
{
	wire_translate_request(wire, &spec->request);
	wire_trace_options(wire, &spec->options);
	wire_text(wire, &spec->origin.user);
	wire_u32(wire, &spec->origin.uid);
	wire_u32(wire, &spec->origin.pid);
	wire_u64(wire, &spec->origin.time_usec);
	wire_bool(wire, &spec->origin.has_client);
	wire_bool(wire, &spec->origin.has_pid_namespace);
	wire_optional_text(wire, &spec->script_hash);
	wire_optional_text(wire, &spec->config_path);
	wire_optional_text(wire, &spec->fingerprint);
}

static int complete(struct trace_spec *spec, struct error *error)
{
	const struct trace_options *options = &spec->options;

	if (!options->name)
		return error_set(error, -EINVAL, "the trace has no name");
	if (options->ring_size > TC_RING_MAX_SIZE)
		return error_set(error, -EINVAL, "a ring buffer holds at most %u MiB",
				 TC_RING_MAX_SIZE >> 20);
	if (!kernel_unwinder_from_name(options->kernel_unwinder ?: "auto", &spec->kernel_unwinder))
		return error_set(error, -EINVAL, "there is no kernel unwinder '%s'",
				 options->kernel_unwinder);
	if (!spec->script_hash) {
		struct sha256 hash = sha256(spec->request.script, spec->request.script_size);

		spec->script_hash = arena_strdup(&spec->arena, sha256_format(&hash).text);
	}
	return trace_settings_from_list(&options->properties, options->background, &spec->arena,
					&spec->settings, error);
}

int trace_spec_new(const struct trace_spec *draft, const struct trace_spec **ret,
		   struct error *error)
{
	AUTO(buffer_release) struct buffer packed = { 0 };
	struct trace_spec *spec = NEW(struct trace_spec), shallow = *draft;
	struct wire wire = wire_writer(&packed);

	wire_trace_spec(&wire, &shallow);
	wire = wire_reader(&spec->arena, packed.data, packed.size);
	wire_trace_spec(&wire, spec);

	int err = wire_finish(&wire) ? complete(spec, error) :
				       error_set(error, -EINVAL, "the request is damaged");
	if (err)
		trace_spec_free(spec);
	else
		*ret = spec;
	return err;
}

void trace_spec_free(const struct trace_spec *spec)
{
	AUTO(freep) struct trace_spec *owned = (struct trace_spec *)spec;

	if (owned)
		arena_release(&owned->arena);
}
