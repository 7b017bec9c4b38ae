// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/translation/companion_service.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "base/wire.h"

#define PROTOCOL_VERSION 1
#define MAX_MESSAGE_SIZE (512U << 20)

static void wire_request(struct wire *wire, struct companion_request *request)
{
	if (!wire_constant(wire, PROTOCOL_VERSION))
		return;
	wire_below(wire, &request->task, COMPANION_UNLOAD_UNUSED + 1);
	wire_bytes(wire, &request->code, &request->code_size);
	wire_text(wire, &request->name);
	WIRE_VEC(wire, &request->defines, wire_text);
	WIRE_VEC(wire, &request->options.variables, wire_text);
	wire_bool(wire, &request->options.keep_folder);
	wire_bool(wire, &request->options.poison_cache);
	wire_bool(wire, &request->options.disable_cache);
}

static void wire_reply(struct wire *wire, struct companion_reply *reply)
{
	wire_text(wire, &reply->name);
	wire_text(wire, &reply->diagnostics);
}

static int send_all(int fd, const struct buffer *bytes)
{
	for (size_t done = 0; done < bytes->size;) {
		ssize_t sent = send(fd, bytes->data + done, bytes->size - done, MSG_NOSIGNAL);

		if (sent < 0 && errno != EINTR)
			return -errno;
		done += sent < 0 ? 0 : sent;
	}
	return shutdown(fd, SHUT_WR) ? -errno : 0;
}

int companion_service_ask(const struct companion_request *request, struct buffer *reply,
			  struct error *error)
{
	const struct sockaddr_un address = { AF_UNIX, COMPANION_SOCKET_PATH };
	AUTO(closep) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	AUTO(buffer_release) struct buffer bytes = {};
	struct wire wire = wire_writer(&bytes);

	if (fd < 0 || connect(fd, (const struct sockaddr *)&address, sizeof(address)))
		return error_set(error, -errno, "cannot reach tracectl-companion.socket: %m");
	wire_request(&wire, (struct companion_request *)request);

	int err = send_all(fd, &bytes) ?: buffer_read_fd(reply, fd, MAX_MESSAGE_SIZE);
	if (err || !reply->size)
		return error_set(error, err ?: -EPIPE,
				 "there was no answer; see journalctl -u 'tracectl-companion@*'");
	return 0;
}

int companion_reply_parse(struct arena *arena, const void *data, size_t size,
			  struct companion_reply *ret, struct error *error)
{
	struct wire wire = wire_reader(arena, data, size);

	wire_reply(&wire, ret);
	return wire_finish(&wire) ? 0 : error_set(error, -EBADMSG, "the answer is damaged");
}

static void unload(const char *name)
{
	/* The kernel refuses while a slot uses it. */
	syscall(SYS_delete_module, name, O_NONBLOCK);
}

static void unload_unused(void)
{
	AUTO(closep) int fd = open("/proc/modules", O_RDONLY | O_CLOEXEC);
	AUTO(buffer_release) struct buffer list = {};

	buffer_read_fd(&list, fd, MAX_MESSAGE_SIZE);
	for (char *rest = list.data, *line; (line = strsep(&rest, "\n"));) {
		const char *name = strsep(&line, " ");

		if (is_companion_name(name))
			unload(name);
	}
}

static const char *explain_refusal(int code)
{
	switch (code) {
	case EKEYREJECTED:
	case ENOKEY:
		return "it takes signed modules only";
	case EPERM:
		return "it is locked down, or loads no more modules";
	case ENOEXEC:
	case EINVAL:
		return "they were built for another kernel; dmesg says more";
	case ENOENT:
		return "they use a function of a module that is not loaded; dmesg names it";
	default:
		return strerror(code);
	}
}

/* A module of that name has the same code, so traces share it. */
static int load(const void *module, size_t size, struct buffer *diagnostics)
{
	if (!syscall(SYS_init_module, module, size, "") || errno == EEXIST)
		return 0;

	int code = errno;
	buffer_printf(diagnostics, "error: the kernel refuses the script's C functions: %s\n",
		      explain_refusal(code));
	return -code;
}

static int build(const struct companion_request *request, struct arena *arena,
		 struct companion *ret, struct buffer *diagnostics)
{
	const char *folder = getenv("CACHE_DIRECTORY");
	AUTO(target_system_freep) struct target_system *system = NULL;
	struct companion_spec order = {
		.defines = request->defines,
		.options = request->options,
		.cache_folder = folder,
		.work_folder = request->options.keep_folder && folder ? folder : "/tmp",
		.needs_root_only_headers = true,
	};
	struct error error;
	int err = embedded_c_parse(arena, request->code, request->code_size, &order.c, &error) ?:
			  target_system_new(NULL, NULL, NULL, &system, &error);

	if (err) {
		buffer_printf(diagnostics, "error: %s\n", error.message);
		return err;
	}
	order.system = system;
	return companion_build(&order, ret, diagnostics);
}

/* Returns the name of the module that is now loaded, or "". */
static const char *serve(const struct companion_request *request, struct arena *arena,
			 struct buffer *diagnostics)
{
	AUTO(companion_release) struct companion companion = {};

	if (request->task == COMPANION_UNLOAD_UNUSED) {
		unload_unused();
		return "";
	}
	if (request->task == COMPANION_LOAD)
		return load(request->code, request->code_size, diagnostics) ? "" : request->name;
	if (build(request, arena, &companion, diagnostics) ||
	    load(companion.module.data, companion.module.size, diagnostics))
		return "";
	return arena_strdup(arena, companion.name);
}

static bool peer_is_root(void)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	return !getsockopt(STDIN_FILENO, SOL_SOCKET, SO_PEERCRED, &peer, &size) && !peer.uid;
}

int companion_service_main(void)
{
	AUTO(arena_release) struct arena arena = {};
	AUTO(buffer_release) struct buffer bytes = {};
	AUTO(buffer_release) struct buffer diagnostics = {};
	struct companion_request request = {};
	struct companion_reply reply = {
		"", "error: restart tracectld, which is of another version\n"
	};

	if (!peer_is_root() || buffer_read_fd(&bytes, STDIN_FILENO, MAX_MESSAGE_SIZE)) {
		fputs("This is to be started by tracectl-companion.socket, for root.\n", stderr);
		return EXIT_FAILURE;
	}

	struct wire wire = wire_reader(&arena, bytes.data, bytes.size);
	wire_request(&wire, &request);
	if (wire_finish(&wire)) {
		reply.name = serve(&request, &arena, &diagnostics);
		reply.diagnostics = buffer_text(&diagnostics);
	}

	buffer_truncate(&bytes, 0);
	wire = wire_writer(&bytes);
	wire_reply(&wire, &reply);
	/* The trace was stopped meanwhile. */
	if (send_all(STDIN_FILENO, &bytes) && is_companion_name(reply.name))
		unload(reply.name);
	return EXIT_SUCCESS;
}
