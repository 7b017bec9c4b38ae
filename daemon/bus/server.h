/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Serves bus_api.h on the socket that systemd passes. */
#pragma once

#include <systemd/sd-bus.h>

#include "daemon/manager.h"

int bus_server_new(struct manager *manager, struct bus_server **ret, struct error *error);
/* Until then, clients wait. */
void bus_server_listen(struct bus_server *server);
/* New clients then wait for the next daemon. */
void bus_server_stop_listening(struct bus_server *server);
/* Accepts NULL. */
void bus_server_free(struct bus_server *server);

/* For a daemon that cannot start: its clients would wait, and have it started again and again. */
void bus_refuse_waiting_clients(const char *reason);

/* Answers the calls of Detach() that have nothing else to wait for. */
void bus_trace_detached(struct bus_server *server, const struct trace *trace);

/* The methods in other files. Their user data is the manager. */
int bus_attach(sd_bus_message *call, void *arg, sd_bus_error *error);
int bus_prepare_swap(sd_bus_message *call, void *arg, sd_bus_error *error);
int bus_list_traces(sd_bus_message *call, void *arg, sd_bus_error *error);
int bus_list_objects(sd_bus_message *call, void *arg, sd_bus_error *error);
int bus_dump(sd_bus_message *message, void *arg, sd_bus_error *error);
int bus_get_status(sd_bus_message *call, void *arg, sd_bus_error *error);

int bus_no_such_trace(sd_bus_error *error, const char *name);
