/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The daemon may neither compile nor load a module. tracectl-companion@.service does both for it:
 * one instance for each connection to a socket that only root can reach, so no worker that has
 * given up its privileges. The request ends where the sender shuts the socket down.
 */
#pragma once

#include "translator/companion/companion.h"

#define COMPANION_SOCKET_PATH "/run/tracectl/companion"

enum companion_task {
	COMPANION_BUILD_AND_LOAD,
	COMPANION_LOAD,
	COMPANION_UNLOAD_UNUSED,
};

struct companion_request {
	enum companion_task task;
	const void *code; /* what embedded_c_serialize() makes; for COMPANION_LOAD, the module */
	size_t code_size;
	const char *name; /* for COMPANION_LOAD */
	string_list defines;
	struct kbuild_options options;
};

struct companion_reply {
	const char *name; /* of the module that is now loaded; "" on failure */
	const char *diagnostics;
};

/* Sends the request and waits. Appends the bytes of the reply. */
int companion_service_ask(const struct companion_request *request, struct buffer *reply,
			  struct error *error);
int companion_reply_parse(struct arena *arena, const void *data, size_t size,
			  struct companion_reply *ret, struct error *error);

/* The service's main(). The connection is its standard input. */
int companion_service_main(void);
