// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/bus/reply.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/printable.h"

static void note(struct reply *reply, int result)
{
	if (result < 0 && !reply->err)
		reply->err = result;
}

struct reply reply_begin(sd_bus_message *call, const char *element)
{
	struct reply reply = { 0 };

	/* This fails if the client has gone, and so does all that follows. */
	note(&reply, sd_bus_message_new_method_return(call, &reply.message));
	note(&reply, sd_bus_message_open_container(reply.message, 'a', element));
	return reply;
}

int reply_send(struct reply *reply)
{
	note(reply, sd_bus_message_close_container(reply->message));
	if (!reply->err)
		note(reply, sd_bus_send(NULL, reply->message, NULL));
	sd_bus_message_unref(reply->message);
	return reply->err ?: 1;
}

void reply_number(struct reply *reply, const char *key, u64 value)
{
	note(reply, sd_bus_message_append(reply->message, "{sv}", key, "t", (uint64_t)value));
}

void reply_flag(struct reply *reply, const char *key, bool value)
{
	note(reply, sd_bus_message_append(reply->message, "{sv}", key, "b", value));
}

/* A path can hold any bytes, and D-Bus only UTF-8. */
void reply_text(struct reply *reply, const char *key, const char *value)
{
	AUTO(buffer_release) struct buffer escaped = { 0 };

	if (value)
		buffer_add_printable(&escaped, value, strlen(value), "\n\t");
	note(reply, sd_bus_message_append(reply->message, "{sv}", key, "s", buffer_text(&escaped)));
}

void reply_open_dictionary(struct reply *reply)
{
	note(reply, sd_bus_message_open_container(reply->message, 'a', "{sv}"));
}

void reply_close_dictionary(struct reply *reply)
{
	note(reply, sd_bus_message_close_container(reply->message));
}

void reply_open_list(struct reply *reply, const char *key)
{
	note(reply, sd_bus_message_open_container(reply->message, 'e', "sv"));
	note(reply, sd_bus_message_append(reply->message, "s", key));
	note(reply, sd_bus_message_open_container(reply->message, 'v', "aa{sv}"));
	note(reply, sd_bus_message_open_container(reply->message, 'a', "a{sv}"));
}

void reply_close_list(struct reply *reply)
{
	for (int depth = 0; depth < 3; depth++)
		note(reply, sd_bus_message_close_container(reply->message));
}
