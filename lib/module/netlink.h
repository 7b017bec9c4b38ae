/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The transport under module.h: one request at a time, answered before the call returns. */
#pragma once

#include <netlink/genl/genl.h>

#include "lib/module/module.h"

/* Starts a request. A failure to build it is reported by netlink_send(). */
void netlink_begin(struct module *module, enum tc_command command);
void netlink_put(struct module *module, enum tc_attribute type, const void *data, size_t size);
int netlink_send(struct module *module);

static inline void netlink_put_u32(struct module *module, enum tc_attribute type, u32 value)
{
	netlink_put(module, type, &value, sizeof(value));
}

static inline void netlink_put_text(struct module *module, enum tc_attribute type, const char *text)
{
	netlink_put(module, type, text, strlen(text) + 1);
}

/* An attribute of the last reply, valid until the next request; or NULL. */
const struct nlattr *netlink_reply(const struct module *module, enum tc_attribute type);
/* Copies at most size bytes of one, and returns how many. The rest is zeroed. */
size_t netlink_get(const struct module *module, enum tc_attribute type, void *to, size_t size);
