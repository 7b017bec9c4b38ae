// SPDX-License-Identifier: GPL-2.0-or-later
/* The translate request, as it travels from a client to the daemon. */
#include "translator/request/request.h"

#include "base/wire.h"

#define REQUEST_MAGIC 0x51455254 /* "TREQ" */
#define REQUEST_VERSION 1

static bool wire_version(struct wire *wire)
{
	return wire_constant(wire, REQUEST_MAGIC) && wire_constant(wire, REQUEST_VERSION);
}

/* A config's fingerprint is a hash of the request, which must not change with these defaults. */
static void wire_additions(struct wire *wire, struct translate_request *request)
{
	if (wire->to ? !request->called_as_stap && !request->hides_unread_globals : !wire->left)
		return;
	wire_bool(wire, &request->called_as_stap);
	wire_bool(wire, &request->hides_unread_globals);
	wire_u32(wire, &request->verbose_passes);
	wire_bool(wire, &request->is_timed);
	wire_bool(wire, &request->has_terminal);
}

static void wire_request(struct wire *wire, struct translate_request *request)
{
	const void *script = request->script;

	wire_optional_text(wire, &request->script_name);
	wire_bytes(wire, &script, &request->script_size);
	request->script = script;
	WIRE_VEC(wire, &request->extra_scripts, wire_text);
	WIRE_VEC(wire, &request->arguments, wire_text);
	WIRE_VEC(wire, &request->include_folders, wire_text);
	WIRE_VEC(wire, &request->defines, wire_text);
	WIRE_VEC(wire, &request->globals, wire_text);
	wire_optional_text(wire, &request->compatible);
	wire_optional_text(wire, &request->search_path);
	wire_optional_text(wire, &request->target_path);
	wire_u32(wire, &request->target_pid);
	wire_u32(wire, &request->client_pid);
	wire_u32(wire, &request->last_pass);
	wire_below(wire, &request->listing, LIST_PROBE_TYPES + 1);
	wire_u32(wire, &request->verbosity);
	wire_bool(wire, &request->guru);
	wire_bool(wire, &request->unoptimized);
	wire_bool(wire, &request->no_warnings);
	wire_bool(wire, &request->warnings_are_errors);
	wire_bool(wire, &request->skip_bad_variables);
	wire_bool(wire, &request->suppress_handler_errors);
	wire_bool(wire, &request->suppress_time_limits);
	wire_bool(wire, &request->user_runtime);
	wire_additions(wire, request);
}

void translate_request_serialize(const struct translate_request *request, struct buffer *to)
{
	struct translate_request copy = *request;
	struct wire wire = wire_writer(to);

	wire_version(&wire);
	wire_request(&wire, &copy);
}

int translate_request_parse(struct arena *arena, const void *data, size_t size,
			    struct translate_request *ret, struct error *error)
{
	struct translate_request request = { 0 };
	struct wire wire = wire_reader(arena, data, size);

	if (!wire_version(&wire))
		return error_set(error, -EPROTO,
				 "not a request of version %d; do tracectl and tracectld match?",
				 REQUEST_VERSION);
	wire_request(&wire, &request);
	if (!wire_finish(&wire))
		return error_set(error, -EBADMSG, "the request is damaged near byte %zu",
				 size - wire.left);

	*ret = request;
	return 0;
}
