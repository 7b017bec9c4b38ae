// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/trace/client_pids.h"

#include <sys/eventfd.h>

#include "base/pids.h"
#include "daemon/trace/trace.h"
#include "lib/bus_api.h"

static void wire_pair(struct wire *wire, struct pid_pair *pair)
{
	wire_u32(wire, &pair->client);
	wire_u32(wire, &pair->host);
}

void wire_client_pids(struct wire *wire, struct client_pids *pids)
{
	wire_bool(wire, &pids->differ);
	WIRE_VEC(wire, &pids->pairs, wire_pair);
}

u32 client_pids_to_host(const struct client_pids *pids, u32 pid)
{
	VEC_FOR_EACH(pair, &pids->pairs)
		if (pair->client == pid)
			return pair->host;
	return pids->differ ? 0 : pid;
}

u32 client_pids_ask(const struct client_pids *pids, struct worker *worker, u32 pid)
{
	if (!pid || client_pids_to_host(pids, pid))
		return client_pids_to_host(pids, pid);

	AUTO(freep) char *name = xasprintf(STREAM_PIDFD "%u", pid);
	AUTO(closep) int fd = worker_open(worker, name);
	eventfd_t host;
	return fd < 0 || eventfd_read(fd, &host) < 0 ? 0 : (u32)host;
}

bool trace_note_pidfd(struct trace *trace, const char *name, int *fd)
{
	if (strncmp(name, STREAM_PIDFD, strlen(STREAM_PIDFD)) != 0)
		return false;

	struct pid_pair pair = { strtoul(name + strlen(STREAM_PIDFD), NULL, 10),
				 pid_of_pidfd(*fd) };
	if (pair.host && !client_pids_to_host(&trace->pids, pair.client))
		VEC_PUSH_IN(&trace->arena, &trace->pids.pairs, pair);

	/* Before Linux 5.14, a worker that has given up root may not read its own fdinfo. */
	closep(fd);
	*fd = eventfd(pair.host, EFD_CLOEXEC | EFD_NONBLOCK);
	if (*fd < 0)
		*fd = -errno;
	return true;
}
