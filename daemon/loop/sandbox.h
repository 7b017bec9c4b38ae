/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a worker does to itself before it parses anything. */
#pragma once

#include "base/error.h"
#include "daemon/host/users.h"

enum sandbox_kind {
	SANDBOX_OFFLINE,
	SANDBOX_ONLINE, /* may make sockets and threads, as far as the unit allows */
};

/*
 * Becomes the account, with no capability, under a cap on memory, and unable to start, signal or
 * inspect a process or to make a socket. Descriptors stay open.
 */
int sandbox_enter(const struct account *account, enum sandbox_kind kind, size_t max_memory,
		  struct error *error);

/* After sandbox_enter(): no file can be opened for writing, made or removed. Needs Landlock. */
bool sandbox_forbid_writing(void);
