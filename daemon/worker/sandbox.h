/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a worker does to itself before its job begins. Descriptors stay open. */
#pragma once

#include "base/error.h"
#include "daemon/host/users.h"
#include "runtime/platform.h"

struct privileges {
	bool is_root;
	u64 capabilities; /* of root: a bit for each */
	bool has_sockets; /* as far as the unit allows */
	bool has_threads;
};

/*
 * Leaves the process with no other privileges, under a cap on memory, and unable to start, signal
 * or trace a process. Unless it stays root, it becomes the account.
 */
int sandbox_enter(const struct privileges *kept, const struct user_ids *user_ids, size_t max_memory,
		  struct error *error);
/* Later, for a root that has kept CAP_SETUID and CAP_SETGID. Every capability goes. */
int sandbox_become(const struct user_ids *user_ids, struct error *error);

/* After those: no file can be opened for writing, made or removed. Needs Landlock. */
bool sandbox_forbid_writing(void);
