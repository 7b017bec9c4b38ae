// SPDX-License-Identifier: GPL-2.0-or-later
/* Every privilege that any worker has is granted here. tracectld(8) repeats the table. */
#include "daemon/worker/job_kinds.h"

#include <linux/capability.h>
#include <string.h>

/* /dev/tracectl, which is root's, and netlink. */
#define MODULE (1U << CAP_SYS_ADMIN)
#define PROCESSES (1U << CAP_SYS_PTRACE)
/* The unit hides much of the host, which is therefore reached through /proc/1/root. */
#define HOST_FILES (PROCESSES | 1U << CAP_DAC_READ_SEARCH)
#define KALLSYMS (1ULL << CAP_SYSLOG)

static const struct job_kind kinds[] = {
	/* These parse what users supply. */
	{ .name = "tracectl-script",
	  .privileges = { .is_root = true, .capabilities = MODULE | HOST_FILES | KALLSYMS },
	  .confines_itself = true,
	  .may_take_all_memory = true },
	{ .name = "tracectl-object",
	  .privileges = { .is_root = true, .capabilities = MODULE | HOST_FILES | KALLSYMS },
	  .confines_itself = true,
	  .may_take_all_memory = true },
	{ .name = "tracectl-dump",
	  .privileges = { .is_root = true, .capabilities = MODULE },
	  .confines_itself = true },
	/* libdebuginfod reaches the network, and resolves names in threads. */
	{ .name = "tracectl-fetch", .privileges = { .has_sockets = true, .has_threads = true } },

	/* These read root's own files, or pass on what they open without parsing it. */
	{ .name = "tracectl-config",
	  .privileges = { .is_root = true, .capabilities = HOST_FILES } },
	{ .name = "tracectl-open", .privileges = { .is_root = true, .capabilities = HOST_FILES } },
	{ .name = "tracectl-await", .privileges = { .is_root = true, .capabilities = HOST_FILES } },
	{ .name = "tracectl-maps", .privileges = { .is_root = true, .capabilities = PROCESSES } },
	{ .name = "tracectl-look",
	  .privileges = { .is_root = true,
			  .capabilities = MODULE | HOST_FILES,
			  .has_sockets = true },
	  .persists = true },
	{ .name = "tracectl-arm",
	  .privileges = { .is_root = true,
			  .capabilities = MODULE | HOST_FILES,
			  .has_sockets = true },
	  .persists = true },

	/* /var/lib/tracectl and tracectl-companion.socket are root's. */
	{ .name = "tracectl-note", .privileges = { .is_root = true } },
	{ .name = "tracectl-c", .privileges = { .is_root = true, .has_sockets = true } },
	/* So is systemd's own socket. */
	{ .name = "tracectl-unit", .privileges = { .is_root = true, .has_sockets = true } },
};

const struct job_kind *job_kind_named(const char *name)
{
	static const struct job_kind confined;

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (!strcmp(kinds[i].name, name))
			return &kinds[i];
	return &confined;
}
