/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Stands in for the kernel module, below lib/module/requests.c. It keeps slots and mapped objects,
 * refuses requests in the wrong state as uapi/tracectl.h says, and runs nothing.
 */
#pragma once

#include "lib/module/module.h"

#define FAKE_MAX_SLOTS 16
#define FAKE_MAX_SITES 8 /* in a slot; one in each file */
#define FAKE_MAX_OBJECTS 8
#define FAKE_MODULE_SYMBOL "traced_function" /* every kernel module has it */

struct fake_slot {
	struct tc_slot_info info; /* the id is 0 once it has been removed */
	char name[TC_MAX_NAME];
	char scope[64];
	const char *message;
	struct buffer metadata;
	u64 site_inodes[FAKE_MAX_SITES];
	int rings;
	bool has_begun, has_ended; /* its begin probes have run; its end probes */
};

struct fake_object {
	struct tc_mapped_object_info info; /* the id is 0 if there is none */
	const char *name;
	u8 build_id;
};

struct module {
	struct fake_slot slots[FAKE_MAX_SLOTS]; /* by id; none is used twice */
	u32 last_slot;
	struct fake_object objects[FAKE_MAX_OBJECTS];

	/* A bit for each enum tc_slot_state that a slot enters only by fake_slot_enter(). */
	u32 slow_states;
	bool fails_arming;
	u32 requests;	     /* so far, of either transport */
	u32 failing_request; /* the one with this number gets ENOMEM; 0 for none */
	enum tc_command failed_command;
	enum tc_command refused_command; /* always gets EINVAL */

	int events; /* the pipe's writing end; or 0 */
};

extern struct module fake_module;

/* As when the module is unloaded and loaded again. */
void fake_module_reset(void);
/* The newest slot of that name that has not been removed; or NULL. */
struct fake_slot *fake_slot(const char *name);
u32 fake_slot_count(void);
void fake_slot_enter(struct fake_slot *slot, enum tc_slot_state state);
/* As the module does by itself, or for the emergency stop. */
void fake_slot_stop(struct fake_slot *slot, enum tc_stop_cause cause);
void fake_slot_remove(struct fake_slot *slot);
/* A kernel module is being loaded, and waits for the daemon. */
struct fake_object *fake_insmod(const char *name, u8 build_id);
