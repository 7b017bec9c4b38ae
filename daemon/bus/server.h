/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Serves lib/bus_api.h on the socket that systemd passes. */
#pragma once

#include "base/error.h"

#define EXITING_REASON "tracectld is being stopped"

struct bus_server;
struct dumps;
struct reconciler;
struct trace_set;

/* Fails unless systemd has passed the socket. */
int bus_take_socket(struct error *error);
/* For a daemon that cannot start: its clients would wait, and have it started again and again. */
void bus_refuse_waiting_clients(const char *reason);

struct bus_server *bus_server_new(struct trace_set *traces, struct reconciler *reconciler,
				  struct dumps *dumps);
/* Until then, clients wait. */
void bus_server_listen(struct bus_server *server);
/* New clients then wait for the next daemon, and no more traces are attached. */
void bus_server_stop_listening(struct bus_server *server);
/* All traces have been freed. Accepts NULL. */
void bus_server_free(struct bus_server *server);
