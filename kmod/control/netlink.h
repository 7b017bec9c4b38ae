/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The generic netlink family, and what its commands have to work with. */
#pragma once

#include <net/genetlink.h>

#include "kmod/control/client.h"
#include "uapi/tracectl.h"

int netlink_init(void);
void netlink_exit(void);

/*
 * One command, in the sender's task. Its required attributes are present, and what they name has
 * been looked up. All is released afterwards; a command keeps a blob by setting its data to NULL.
 */
struct request {
	struct client *client;
	struct reason *why;
	struct nlattr **attrs;
	struct sk_buff *reply;
	struct slot *slot;
	struct mapped_object *mapped;
	struct blob upload, metadata;
};

static inline u32 request_u32(const struct request *request, enum tc_attribute attribute)
{
	return nla_get_u32(request->attrs[attribute]);
}

#define METADATA_CHUNK (16U << 10)

/* object_requests.c */
int request_object_get(struct request *request);
int request_object_set_table(struct request *request);
int request_mapped_object_get(struct request *request);
int request_mapped_object_bind(struct request *request);
int request_mapped_object_release(struct request *request);
int request_mapped_object_add(struct request *request);

/* slot_requests.c */
int request_slot_create(struct request *request);
int request_slot_add_sites(struct request *request);
int request_slot_drop_sites(struct request *request);
int request_slot_hold_module(struct request *request);
int request_slot_has_sites_in(struct request *request);
int request_slot_watch_paths(struct request *request);
int request_slot_release_process(struct request *request);
int request_slot_confine(struct request *request);
int request_slot_probe_stats(struct request *request);
int request_slot_set_companion(struct request *request);
int request_slot_prepare(struct request *request);
int request_slot_start(struct request *request);
int request_slot_stop(struct request *request);
int request_slot_remove(struct request *request);
int request_slot_get(struct request *request);
int request_slot_metadata(struct request *request);
int request_slot_set_metadata(struct request *request);
int request_stack_get(struct request *request);
