// SPDX-License-Identifier: GPL-2.0-or-later
/* Attach(): from a message to a trace. */
#include <sys/socket.h>

#include "base/realtime.h"
#include "daemon/bus/client.h"
#include "daemon/bus/methods.h"
#include "daemon/host/kill_switch.h"
#include "daemon/lifecycle/lifecycle.h"
#include "translator/bundle/options.h"

static int read_list(sd_bus_message *call, struct arena *arena, string_list *list)
{
	const char *text;
	int err = sd_bus_message_enter_container(call, 'a', "s");

	while (err > 0 && (err = sd_bus_message_read(call, "s", &text)) > 0)
		VEC_PUSH_IN(arena, list, text);
	return err < 0 ? err : sd_bus_message_exit_container(call);
}

/* Texts point into the message. */
static int read_value(sd_bus_message *call, enum trace_option_type type, struct arena *arena,
		      void *field)
{
	int flag = 0, err;

	switch (type) {
	case TRACE_OPTION_FLAG:
		err = sd_bus_message_read_basic(call, 'b', &flag);
		*(bool *)field = flag;
		return err;
	case TRACE_OPTION_NUMBER:
		return sd_bus_message_read_basic(call, 't', field);
	case TRACE_OPTION_TEXT:
		return sd_bus_message_read_basic(call, 's', field);
	default:
		return read_list(call, arena, field);
	}
}

static int read_option(sd_bus_message *call, struct arena *arena, struct trace_options *options,
		       sd_bus_error *error)
{
	const char *key;
	int err = sd_bus_message_read(call, "s", &key);

	if (err < 0)
		return err;

	const struct trace_option *option = trace_option_find(key);
	if (!option ||
	    sd_bus_message_enter_container(call, 'v', trace_option_signature(option)) < 0)
		return sd_bus_error_setf(error, SD_BUS_ERROR_INVALID_ARGS,
					 "tracectld knows no option %s of that type", key);
	err = read_value(call, option->type, arena, trace_option_field(option, options));
	return err < 0 ? err : sd_bus_message_exit_container(call);
}

static int read_options(sd_bus_message *call, struct arena *arena, struct trace_options *options,
			sd_bus_error *error)
{
	int err = sd_bus_message_enter_container(call, 'a', "{sv}");

	while (err >= 0 && (err = sd_bus_message_enter_container(call, 'e', "sv")) > 0) {
		err = read_option(call, arena, options, error);
		if (err >= 0)
			err = sd_bus_message_exit_container(call);
	}
	return err;
}

static int check_attachable(const struct bus_server *server, const struct trace_options *options,
			    sd_bus_error *error)
{
	struct error reason;

	if (kernel_command_line_disables_us() && !options->check_only)
		return sd_bus_error_set(error, SD_BUS_ERROR_FAILED, DISABLED_REASON);
	if (trace_name_check(options->name, &reason))
		return sd_bus_error_set(error, SD_BUS_ERROR_INVALID_ARGS, reason.message);
	if (trace_set_find(server->traces, options->name))
		return sd_bus_error_setf(error, BUS_ERROR_TRACE_EXISTS,
					 "there is a trace named '%s' already", options->name);
	return 0;
}

static struct trace_origin origin_of(sd_bus_message *call, struct arena *arena)
{
	struct ucred peer = { 0 };
	socklen_t size = sizeof(peer);

	getsockopt(sd_bus_get_fd(sd_bus_message_get_bus(call)), SOL_SOCKET, SO_PEERCRED, &peer,
		   &size);

	uid_t uid = user_behind_process(peer.pid, peer.uid);
	AUTO(freep) char *user = user_name(uid);
	return (struct trace_origin){
		.user = arena_strdup(arena, user),
		.uid = uid,
		.pid = peer.pid,
		.time_usec = realtime_usec(),
		.has_client = true,
		.has_pid_namespace = !process_shares_namespace(peer.pid, "pid"),
	};
}

/* For stap they default to its own. A background trace outlives that process, and takes init's. */
static void choose_namespaces(struct trace_spec *draft, struct arena *arena)
{
	string_list *globals = &draft->request.globals;

	VEC_FOR_EACH(global, globals)
		if (!strncmp(*global, NAMESPACES_GLOBAL "=", strlen(NAMESPACES_GLOBAL "=")))
			return;
	VEC_PUSH_IN(arena, globals,
		    arena_printf(arena, NAMESPACES_GLOBAL "=%u",
				 draft->options.background ? 1 : draft->origin.pid));
}

int bus_attach(sd_bus_message *call, void *arg, sd_bus_error *error)
{
	AUTO(arena_release) struct arena arena = { 0 };
	struct trace_spec draft = { .origin = origin_of(call, &arena) };
	struct bus_server *server = arg;
	const struct trace_spec *spec;
	struct error reason;
	const void *bytes;
	size_t size;
	int stream, err;

	if (server->is_exiting)
		return sd_bus_error_set(error, SD_BUS_ERROR_FAILED, EXITING_REASON);

	draft.options.name = arena_printf(&arena, "tracectl-%u", draft.origin.pid);
	if ((err = sd_bus_message_read_array(call, 'y', &bytes, &size)) < 0 ||
	    (err = sd_bus_message_read(call, "h", &stream)) < 0 ||
	    (err = read_options(call, &arena, &draft.options, error)) < 0 ||
	    (err = check_attachable(server, &draft.options, error)) < 0)
		return err;
	err = translate_request_parse(&arena, bytes, size, &draft.request, &reason);
	if (draft.origin.has_pid_namespace)
		draft.request.client_pid = draft.origin.pid;
	if (draft.request.called_as_stap)
		choose_namespaces(&draft, &arena);
	if (err || trace_spec_new(&draft, &spec, &reason))
		return sd_bus_error_set(error, SD_BUS_ERROR_INVALID_ARGS, reason.message);

	struct trace *trace = trace_new(server->traces, spec);
	err = client_own_trace(trace, &server->streams, stream);
	if (err) {
		trace_free(trace);
		return sd_bus_error_set_errnof(error, err, "cannot use the stream: %m");
	}
	trace_launch(trace);
	return sd_bus_reply_method_return(call, "s", trace->name);
}
