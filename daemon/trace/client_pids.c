// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/trace/client_pids.h"

#include "base/pids.h"
#include "lib/bus_api.h"
#include "daemon/trace/trace.h"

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

u32 trace_host_pid(const struct trace *trace, u32 pid)
{
	VEC_FOR_EACH(pair, &trace->pids.pairs)
		if (pair->client == pid)
			return pair->host;
	return trace->pids.differ ? 0 : pid;
}

u32 trace_ask_host_pid(const struct trace *trace, struct worker *worker, u32 pid)
{
	if (!pid || trace_host_pid(trace, pid))
		return trace_host_pid(trace, pid);

	AUTO(freep) char *name = xasprintf(STREAM_PIDFD "%u", pid);
	AUTO(closep) int fd = worker_open(worker, name);
	return pid_of_pidfd(fd);
}

bool trace_note_pidfd(struct trace *trace, const char *name, int fd)
{
	if (strncmp(name, STREAM_PIDFD, strlen(STREAM_PIDFD)) != 0)
		return false;

	struct pid_pair pair = { strtoul(name + strlen(STREAM_PIDFD), NULL, 10), pid_of_pidfd(fd) };
	if (pair.host && !trace_host_pid(trace, pair.client))
		VEC_PUSH_IN(&trace->arena, &trace->pids.pairs, pair);
	return true;
}
