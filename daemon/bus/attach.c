// SPDX-License-Identifier: GPL-2.0-or-later
/* Attach(): from a message to a trace. */
#include "daemon/bus/server.h"

#include <sys/socket.h>

#include "base/realtime.h"
#include "daemon/host/kill_switch.h"
#include "daemon/trace/trace.h"
#include "translator/bundle/options.h"

struct attachment {
	struct arena arena;
	const char *name, *kernel_unwinder;
	struct trace_options options;
	string_list properties;
};

static const struct option {
	const char *key, *type;
	size_t offset;
} options[] = {
#define OPTION(key, type, field)                              \
	{                                                     \
		key, type, offsetof(struct attachment, field) \
	}
	OPTION(ATTACH_NAME, "s", name),
	OPTION(ATTACH_BACKGROUND, "b", options.background),
	OPTION(ATTACH_CHECK_ONLY, "b", options.check_only),
	OPTION(ATTACH_KERNEL_UNWINDER, "s", kernel_unwinder),
	OPTION(ATTACH_TIMING, "b", options.timing),
	OPTION(ATTACH_EXPLAIN_UNWIND, "b", options.explain_unwind),
	OPTION(ATTACH_RING_SIZE, "t", options.ring_size),
	OPTION(ATTACH_PRELOAD, "as", options.preload),
	OPTION(ATTACH_PRELOAD_LIBRARIES, "b", options.preload_libraries),
	OPTION(ATTACH_PRELOAD_MODULES, "b", options.preload_modules),
	OPTION(ATTACH_LIBRARY_PATH, "s", options.library_path),
	OPTION(ATTACH_PROPERTIES, "as", properties),
	OPTION(ATTACH_MAKE_VARIABLES, "as", options.kbuild.variables),
	OPTION(ATTACH_KEEP_BUILD, "b", options.kbuild.keep_folder),
	OPTION(ATTACH_POISON_CACHE, "b", options.kbuild.poison_cache),
	OPTION(ATTACH_DISABLE_CACHE, "b", options.kbuild.disable_cache),
	OPTION(ATTACH_TIMEOUT, "t", options.timeout_ms),
#undef OPTION
};

static void attachment_release(struct attachment *attachment)
{
	arena_release(&attachment->arena);
}

static int read_list(sd_bus_message *call, struct arena *arena, string_list *list)
{
	const char *text;
	int err = sd_bus_message_enter_container(call, 'a', "s");

	while (err > 0 && (err = sd_bus_message_read(call, "s", &text)) > 0)
		VEC_PUSH_IN(arena, list, arena_strdup(arena, text));
	return err < 0 ? err : sd_bus_message_exit_container(call);
}

static int read_value(sd_bus_message *call, char type, struct arena *arena, void *field)
{
	union {
		const char *text;
		uint64_t number;
		int flag;
	} value;

	if (type == 'a')
		return read_list(call, arena, field);

	int err = sd_bus_message_read_basic(call, type, &value);
	if (err > 0 && type == 's')
		*(const char **)field = arena_strdup(arena, value.text);
	else if (err > 0 && type == 't')
		*(u64 *)field = value.number;
	else if (err > 0)
		*(bool *)field = value.flag;
	return err;
}

static int read_option(sd_bus_message *call, struct attachment *attachment, sd_bus_error *error)
{
	const char *key;
	int err = sd_bus_message_read(call, "s", &key);

	for (size_t i = 0; err >= 0 && i < ARRAY_SIZE(options); i++) {
		const struct option *option = &options[i];

		if (strcmp(option->key, key) != 0 ||
		    sd_bus_message_enter_container(call, 'v', option->type) < 0)
			continue;
		err = read_value(call, *option->type, &attachment->arena,
				 (char *)attachment + option->offset);
		return err < 0 ? err : sd_bus_message_exit_container(call);
	}
	return err < 0 ? err :
			 sd_bus_error_setf(error, SD_BUS_ERROR_INVALID_ARGS,
					   "tracectld knows no option %s of that type", key);
}

static int read_options(sd_bus_message *call, struct attachment *attachment, sd_bus_error *error)
{
	int err = sd_bus_message_enter_container(call, 'a', "{sv}");

	while (err >= 0 && (err = sd_bus_message_enter_container(call, 'e', "sv")) > 0) {
		err = read_option(call, attachment, error);
		if (err >= 0)
			err = sd_bus_message_exit_container(call);
	}
	return err;
}

static int check_options(const struct manager *manager, struct attachment *attachment,
			 sd_bus_error *error)
{
	const char *name = attachment->name;
	struct error reason;

	if (manager->is_disabled && !attachment->options.check_only)
		return sd_bus_error_set(error, SD_BUS_ERROR_FAILED, DISABLED_REASON);
	if (trace_name_check(name, &reason))
		return sd_bus_error_set(error, SD_BUS_ERROR_INVALID_ARGS, reason.message);
	if (manager_find_trace(manager, name))
		return sd_bus_error_setf(error, BUS_ERROR_TRACE_EXISTS,
					 "there is a trace named '%s' already", name);
	if (attachment->options.ring_size > TC_RING_MAX_SIZE)
		return sd_bus_error_setf(error, SD_BUS_ERROR_INVALID_ARGS,
					 "a ring holds at most %u MiB", TC_RING_MAX_SIZE >> 20);
	if (!kernel_unwinder_from_name(attachment->kernel_unwinder,
				       &attachment->options.kernel_unwinder))
		return sd_bus_error_setf(error, SD_BUS_ERROR_INVALID_ARGS,
					 "there is no kernel unwinder '%s'",
					 attachment->kernel_unwinder);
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
	return (struct trace_origin){ arena_strdup(arena, user), uid, peer.pid, realtime_usec() };
}

/* For stap they default to its own. A background trace outlives that process, and takes init's. */
static void choose_namespaces(struct trace *trace)
{
	string_list *globals = &trace->request.globals;

	VEC_FOR_EACH(global, globals)
		if (!strncmp(*global, NAMESPACES_GLOBAL "=", strlen(NAMESPACES_GLOBAL "=")))
			return;
	VEC_PUSH_IN(&trace->arena, globals,
		    arena_printf(&trace->arena, NAMESPACES_GLOBAL "=%u",
				 trace->options.background ? 1 : trace->origin.pid));
}

int bus_attach(sd_bus_message *call, void *arg, sd_bus_error *error)
{
	AUTO(attachment_release) struct attachment attachment = { .kernel_unwinder = "auto" };
	struct trace_origin origin = origin_of(call, &attachment.arena);
	struct manager *manager = arg;
	struct translate_request request;
	struct trace_settings settings;
	struct error reason;
	const void *bytes;
	size_t size;
	int stream, err;

	if (manager->is_exiting)
		return sd_bus_error_set(error, SD_BUS_ERROR_FAILED, "tracectld is being stopped");

	attachment.name = arena_printf(&attachment.arena, "tracectl-%u", origin.pid);
	if ((err = sd_bus_message_read_array(call, 'y', &bytes, &size)) < 0 ||
	    (err = sd_bus_message_read(call, "h", &stream)) < 0 ||
	    (err = read_options(call, &attachment, error)) < 0 ||
	    (err = check_options(manager, &attachment, error)) < 0)
		return err;
	if (translate_request_parse(&attachment.arena, bytes, size, &request, &reason) ||
	    trace_settings_from_list(&attachment.properties, attachment.options.background,
				     &attachment.arena, &settings, &reason))
		return sd_bus_error_set(error, SD_BUS_ERROR_INVALID_ARGS, reason.message);

	struct trace *trace = trace_new(manager, &attachment.arena, attachment.name);
	trace_set_request(trace, &request);
	trace->options = attachment.options;
	trace->settings = settings;
	trace->origin = origin;
	trace->pids.differ = !process_shares_namespace((pid_t)origin.pid, "pid");
	if (trace->pids.differ)
		trace->request.client_pid = origin.pid;
	if (request.called_as_stap)
		choose_namespaces(trace);

	err = trace_attach(trace, stream);
	if (err) {
		trace_free(trace);
		return sd_bus_error_set_errnof(error, err, "cannot use the stream: %m");
	}
	return sd_bus_reply_method_return(call, "s", trace->name);
}
