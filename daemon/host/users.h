/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Local accounts, from the files in /etc alone: a name service could block the event loop. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct user_ids {
	uid_t uid;
	gid_t gid;
};

bool user_by_name(const char *name, struct user_ids *ret);
/* name may be a number too. */
bool group_by_name(const char *name, gid_t *ret);
/* The name, or else the number; to be freed. */
char *user_name(uid_t uid);
/* Whether the process has CAP_SYS_ADMIN in our own user namespace, as the module demands. */
bool process_may_trace(pid_t pid);
/* Who logged in to start the process, which sudo does not change; or else uid. */
uid_t user_behind_process(pid_t pid, uid_t uid);
/* kind is a name in /proc/PID/ns. */
bool process_shares_namespace(pid_t pid, const char *kind);
