/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The table of slots, and what is kept under its lock. All of these may sleep. */
#pragma once

#include "kmod/slot/slot.h"

/* Gives the slot its id. */
int slot_table_enter(struct slot *slot, struct reason *why);
/* Frees the held modules and the metadata of a slot that nothing refers to. */
void slot_table_release(struct slot *slot);
/* With a reference, or NULL. */
struct slot *slot_find(u32 id, bool or_next);
/* Takes it out of the table at once, and winds it down in the background. */
void slot_remove(struct slot *slot);

int slot_hold_module(struct slot *slot, const char *pattern, struct reason *why);
/* Swaps the slot's metadata with the caller's. */
void slot_swap_metadata(struct slot *slot, struct blob *metadata);
/* Calls reader under the lock that guards the metadata. */
int slot_read_metadata(struct slot *slot, int (*reader)(const struct blob *metadata, void *arg),
		       void *arg);

/* From now on slots can block the loading of a module, and lose their sites in one that goes. */
int slots_follow_modules(void);
void slots_remove_foreground(u32 creator);
void slots_finish_stacks(void);
void slots_announce_all(void);
u32 slots_count(void);
