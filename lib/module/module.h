/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A client of the kernel module: a function for each request of uapi/tracectl.h, which says what
 * they mean. It needs no daemon. All return 0 or a negative errno; module_reason() then says why.
 */
#pragma once

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/error.h"
#include "uapi/tracectl.h"

struct module;

/* -ENOENT if the module is not loaded. */
int module_connect(struct module **ret, struct error *error);
/* Whatever its protocol. Another one's slots can only be listed, stopped, saved and removed. */
int module_connect_any(struct module **ret, u32 *ret_protocol, struct error *error);
void module_free(struct module *module);
DEFINE_CLEANUP(struct module *, module_free)

/* Why the last request failed, in the module's words if it gave any. */
const char *module_reason(const struct module *module);

/* Opens the device and issues one of the TC_IOC_* that give it a role. Returns the descriptor. */
int module_open_device(unsigned long role, u32 argument);
/* The two TC_IOC_OPEN_*, which may hang. They return the descriptor. */
int module_open_mapped_object(u32 mapped_object_id);
int module_open_module_file(u32 mapped_object_id);
/* TC_IOC_DUMP, which may take long. Returns the descriptor. */
int module_open_dump(const struct tc_dump_request *request);

int module_info(struct module *module, struct tc_info *ret);
int module_assumptions_set(struct module *module, const char *verdicts);

struct module_key {
	u32 size; /* 0 for none */
	u8 bytes[TC_MAX_KEY];
};

int module_object_get(struct module *module, const struct module_key *key,
		      struct tc_object_info *ret);
int module_object_set_table(struct module *module, const struct module_key *key,
			    enum tc_table_kind kind, const void *data, size_t size);

struct module_mapped_object {
	struct tc_mapped_object_info info;
	char path[PATH_MAX];
	struct module_key key;
	u8 build_id[TC_MAX_BUILD_ID];
	u32 build_id_size;
};

/* All of it is optional. */
struct module_binding {
	const struct module_key *key;
	const struct tc_segment *segments;
	u32 segment_count;
	const u32 *hooks; /* TC_HOOK_COUNT of them */
};

int module_mapped_object_get(struct module *module, u32 mapped_object_id,
			     struct module_mapped_object *ret);
int module_mapped_object_bind(struct module *module, u32 mapped_object_id,
			      const struct module_binding *binding);
int module_mapped_object_release(struct module *module, u32 mapped_object_id);
int module_mapped_object_add(struct module *module, int fd, u32 *ret);

struct module_slot {
	struct tc_slot_info info;
	char name[TC_MAX_NAME];
	char message[512];
};

/* metadata may be empty. */
int module_slot_create(struct module *module, const char *name, const struct tc_slot_config *config,
		       const void *image, size_t image_size, const struct buffer *metadata,
		       u32 *ret);
int module_slot_add_sites(struct module *module, u32 slot, const struct buffer *specs);
int module_slot_drop_sites(struct module *module, u32 slot, int fd);
int module_slot_has_sites_in(struct module *module, u32 slot, int fd);
int module_slot_watch_paths(struct module *module, u32 slot, const struct buffer *paths);
int module_slot_release_process(struct module *module, u32 slot, u32 pid);
int module_slot_hold_module(struct module *module, u32 slot, const char *glob);
/* scope may be NULL. */
int module_slot_confine(struct module *module, u32 slot, u32 budget_ppm, const char *scope);
int module_slot_set_companion(struct module *module, u32 slot, const char *name);
int module_slot_prepare(struct module *module, u32 slot);
int module_slot_start(struct module *module, u32 slot);
int module_slot_stop(struct module *module, u32 slot, bool force);
int module_slot_remove(struct module *module, u32 slot);
int module_slot_get(struct module *module, u32 slot, struct module_slot *ret);
/* The first slot whose id is from or more; -ENOENT if there is none. */
int module_slot_next(struct module *module, u32 from, struct module_slot *ret);
int module_slot_set_metadata(struct module *module, u32 slot, const struct buffer *metadata);
/* These append to the buffer. */
int module_slot_accounts(struct module *module, u32 slot, struct buffer *to);
int module_slot_metadata(struct module *module, u32 slot, struct buffer *to);
int module_stack_get(struct module *module, u32 slot, u64 serial, struct buffer *to);
