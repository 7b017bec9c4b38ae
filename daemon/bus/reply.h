/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Builds a reply that is an array of dictionaries, or one dictionary. */
#pragma once

#include <systemd/sd-bus.h>

#include "runtime/platform.h"

/* The first failure sticks, and reply_send() returns it. */
struct reply {
	sd_bus_message *message;
	int err;
};

/* element is "a{sv}" or "{sv}". */
struct reply reply_begin(sd_bus_message *call, const char *element);
/* Returns what a method is to return. */
int reply_send(struct reply *reply);

void reply_open_dictionary(struct reply *reply);
void reply_close_dictionary(struct reply *reply);
/* A key whose value is an array of dictionaries. */
void reply_open_list(struct reply *reply, const char *key);
void reply_close_list(struct reply *reply);

void reply_number(struct reply *reply, const char *key, u64 value);
void reply_flag(struct reply *reply, const char *key, bool value);
/* value may hold any bytes. NULL is sent as "". */
void reply_text(struct reply *reply, const char *key, const char *value);
