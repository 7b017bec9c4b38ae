/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Calls to the daemon. Failures are explained in words that a user can act on. */
#pragma once

#include <json.h>
#include <systemd/sd-bus.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "lib/bus_api.h"

DEFINE_CLEANUP(json_object *, json_object_put)

/* Release the connection with sd_bus_flush_close_unrefp(). */
int bus_connect(sd_bus **ret, struct error *error);
/* For a caller that must not wait for ever on a daemon that hangs. */
int bus_wait_until_ready(sd_bus *bus, uint64_t patience_usec, struct error *error);
int bus_new_call(sd_bus *bus, const char *method, sd_bus_message **ret, struct error *error);
/* Waits for the reply as long as it takes. ret may be NULL. -ESRCH: no such trace. */
int bus_send_call(sd_bus *bus, sd_bus_message *call, sd_bus_message **ret, struct error *error);

/*
 * A whole call, with arguments as for sd_bus_message_append(). Unless ret is NULL, it receives the
 * reply's first value as JSON: dictionaries become objects.
 */
int bus_call(sd_bus *bus, const char *method, json_object **ret, struct error *error,
	     const char *types, ...);

/* A missing member reads as "", 0 or false. */
const char *member_text(json_object *object, const char *name);
unsigned long long member_number(json_object *object, const char *name);

/* Declares `item`, each element of an array in turn. The array may be NULL. */
#define JSON_FOR_EACH(item, array)                                                             \
	for (size_t item##_index = 0;                                                          \
	     item##_index < ((array) ? json_object_array_length(array) : 0); item##_index++)   \
		for (json_object *item = json_object_array_get_idx(array, item##_index); item; \
		     item = NULL)
