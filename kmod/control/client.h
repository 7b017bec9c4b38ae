/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the module keeps for one netlink socket, until it closes. */
#pragma once

#include <linux/kref.h>
#include <linux/mutex.h>
#include <linux/xarray.h>

#include "kmod/base/blob.h"
#include "kmod/base/reason.h"

struct client {
	struct kref kref;
	u32 port;
	struct mutex lock; /* held throughout a request */
	struct xarray uploads;
	u32 last_upload;
	/* The extended ack points here after the request has returned. */
	struct reason why;
};

/* Finds or makes the client, and locks it. NULL if there is no memory. */
struct client *client_enter(u32 port);
void client_leave(struct client *client);
/* Returns whether the socket was a client. */
bool client_closed(u32 port);
void clients_exit(void);

int upload_begin(struct client *client, u32 size, u32 *ret_id);
int upload_add(struct client *client, u32 id, u32 offset, const void *data, u32 size);
/* Hands a whole upload to the caller. It is forgotten also if it is not whole. */
int upload_take(struct client *client, u32 id, struct blob *ret);
