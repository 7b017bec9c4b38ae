// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/bus/server.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <systemd/sd-daemon.h>
#include <systemd/sd-id128.h>

#include "daemon/bus/methods.h"
#include "daemon/host/users.h"
#include "daemon/loop/log.h"

#define MAX_CONNECTIONS 4096
#define IDLE_TIMEOUT_USEC 2000000

struct connection {
	LIST_ENTRY(connection) link;
	struct bus_server *server;
	sd_bus *bus;
};

static const sd_bus_vtable methods[] = {
	SD_BUS_VTABLE_START(0),
	SD_BUS_METHOD(BUS_ATTACH, "ayha{sv}", "s", bus_attach, 0),
	SD_BUS_METHOD(BUS_START, "s", "", bus_start, 0),
	SD_BUS_METHOD(BUS_STOP, "sb", "", bus_stop, 0),
	SD_BUS_METHOD(BUS_DETACH, "sb", "", bus_stop, 0),
	SD_BUS_METHOD(BUS_RELOAD, "", "aa{sv}", bus_reload, 0),
	SD_BUS_METHOD(BUS_RELEASE, "s", "aa{sv}", bus_release, 0),
	SD_BUS_METHOD(BUS_PREPARE_SWAP, "", "", bus_prepare_swap, 0),
	SD_BUS_METHOD(BUS_LIST_TRACES, "s", "aa{sv}", bus_list_traces, 0),
	SD_BUS_METHOD(BUS_LIST_OBJECTS, "t", "aa{sv}", bus_list_objects, 0),
	SD_BUS_METHOD(BUS_GET_STATUS, "", "a{sv}", bus_get_status, 0),
	SD_BUS_METHOD(BUS_DUMP, "ssss", "hs", bus_dump, 0),
	SD_BUS_VTABLE_END,
};

static void connection_free(struct connection *connection)
{
	LIST_REMOVE(connection, link);
	connection->server->connection_count--;
	sd_bus_close_unref(connection->bus);
	free(connection);
}

static int on_disconnected(sd_bus_message *message, void *connection, sd_bus_error *error)
{
	connection_free(connection);
	return 0;
}

/*
 * Accepts a waiting client, whose bus is left to be started. The socket's mode keeps all but root
 * out already, unless somebody has loosened it.
 */
static int accept_root(sd_bus **ret)
{
	int fd = accept4(SD_LISTEN_FDS_START, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	struct ucred peer = { .uid = -1 };
	socklen_t size = sizeof(peer);
	sd_id128_t id;

	if (fd < 0)
		return -errno;
	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0 || peer.uid ||
	    !process_may_trace(peer.pid)) {
		log_warning(
			"Refused process %d of user %u: only root with CAP_SYS_ADMIN may trace.",
			peer.pid, peer.uid);
		close(fd);
		return -EPERM;
	}
	must_succeed(sd_id128_randomize(&id));
	must_succeed(sd_bus_new(ret));
	must_succeed(sd_bus_set_fd(*ret, fd, fd));
	must_succeed(sd_bus_set_server(*ret, true, id));
	must_succeed(sd_bus_set_trusted(*ret, true));
	return 0;
}

static int on_connection(sd_event_source *source, int listener, uint32_t events, void *arg)
{
	AUTO(sd_bus_close_unrefp) sd_bus *bus = NULL;
	struct bus_server *server = arg;

	if (accept_root(&bus) || server->connection_count >= MAX_CONNECTIONS ||
	    sd_bus_start(bus) < 0 || sd_bus_attach_event(bus, server->traces->event, 0) < 0)
		return 0;

	struct connection *connection = NEW(struct connection);
	must_succeed(
		sd_bus_add_object_vtable(bus, NULL, BUS_OBJECT, BUS_INTERFACE, methods, server));
	must_succeed(sd_bus_match_signal_async(bus, NULL, "org.freedesktop.DBus.Local", NULL,
					       "org.freedesktop.DBus.Local", "Disconnected",
					       on_disconnected, NULL, connection));
	connection->server = server;
	connection->bus = MOVE(bus);
	LIST_INSERT_HEAD(&server->connections, connection, link);
	server->connection_count++;
	return 0;
}

static bool take_socket(void)
{
	return sd_listen_fds(false) == 1 &&
	       sd_is_socket_unix(SD_LISTEN_FDS_START, SOCK_STREAM, 1, NULL, 0) > 0 &&
	       !fcntl(SD_LISTEN_FDS_START, F_SETFL, O_NONBLOCK);
}

static int refuse_call(sd_bus_message *call, void *reason, sd_bus_error *error)
{
	return sd_bus_error_setf(error, SD_BUS_ERROR_FAILED, "tracectld cannot start: %s",
				 (const char *)reason);
}

void bus_refuse_waiting_clients(const char *reason)
{
	for (int served = 0; served < MAX_CONNECTIONS && take_socket(); served++) {
		AUTO(sd_bus_flush_close_unrefp) sd_bus *bus = NULL;
		int err = accept_root(&bus);

		if (err && err != -EPERM)
			return;
		if (err ||
		    sd_bus_add_object(bus, NULL, BUS_OBJECT, refuse_call, (void *)reason) < 0)
			continue;
		/* Until the client hangs up, or falls silent. */
		for (err = sd_bus_start(bus); err >= 0;)
			err = sd_bus_process(bus, NULL)			  ?:
				      sd_bus_wait(bus, IDLE_TIMEOUT_USEC) ?:
									    -ETIME;
	}
}

int bus_take_socket(struct error *error)
{
	if (!take_socket())
		return error_set(error, -EINVAL, "tracectld.socket has not passed its socket");
	return 0;
}

struct bus_server *bus_server_new(struct trace_set *traces, struct reconciler *reconciler,
				  struct dumps *dumps)
{
	static const struct trace_listener_ops ops = { .trace_detached = bus_trace_detached };
	struct bus_server *server = NEW(struct bus_server);

	server->traces = traces;
	server->reconciler = reconciler;
	server->dumps = dumps;
	trace_set_listen(traces, &server->listener, &ops, server);
	return server;
}

void bus_server_listen(struct bus_server *server)
{
	must_succeed(sd_event_add_io(server->traces->event, &server->socket, SD_LISTEN_FDS_START,
				     EPOLLIN, on_connection, server));
}

void bus_server_stop_listening(struct bus_server *server)
{
	server->is_exiting = true;
	server->socket = sd_event_source_disable_unref(server->socket);
}

void bus_server_free(struct bus_server *server)
{
	if (!server)
		return;
	trace_set_unlisten(&server->listener);
	bus_drop_detach_calls(server);
	stream_list_release(&server->streams);
	for (struct connection *connection = LIST_FIRST(&server->connections), *next; connection;
	     connection = next) {
		next = LIST_NEXT(connection, link);
		connection_free(connection);
	}
	bus_server_stop_listening(server);
	free(server);
}
