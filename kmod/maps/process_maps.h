/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A copy of every process's executable mappings that a handler can read with no lock.
 * It exists only while a slot needs user stacks. A process's copy is whole or absent.
 */
#pragma once

#include <linux/mm_types.h>

#include "kmod/maps/ranges.h"

/* May sleep. Every process whose mmap lock was free has been copied when this returns. */
int process_maps_start(struct reason *why);
/* May sleep. No handler that reads a copy is running. */
void process_maps_stop(void);
void process_maps_exit(void);

/* Any context, under RCU, between the start and the stop. NULL if mm has no copy. */
struct ranges *process_maps_ranges(const struct mm_struct *mm);
/* Not from a handler: copies, in the background, the processes that have no copy. */
void process_maps_repair(void);
/* May sleep. The file of some mapping of the mapped object, with a reference; or NULL. */
struct file *process_maps_find_mapped_file(const struct mapped_object *mapped);

/* For the hooks. None sleeps, and all but the last are called with the mm's mmap lock held. */
void process_maps_mapped(struct vm_area_struct *vma, u64 start, u64 end, u64 page_offset);
void process_maps_unmapped(struct mm_struct *mm, u64 start, u64 end);
void process_maps_forked(struct mm_struct *parent, struct mm_struct *child);
void process_maps_forget(struct mm_struct *mm);

/* process_maps_replay.c. For a hook that may not spin_lock(). False if it cannot be arranged. */
bool process_maps_replay_later(struct mm_struct *mm, u64 start, u64 end);
/* If so, the copy may lack a change that the mm has. */
bool process_maps_may_await_replay(const struct mm_struct *mm);
void process_maps_replays_exit(void);

/* process_maps_hooks.c. Under RCU: if so, the functions for the hooks may be called. */
bool process_maps_hooks_are_enabled(void);
/* These may sleep. */
int process_maps_hooks_locate(const unsigned long *addresses, struct reason *why);
int process_maps_hooks_enable(struct reason *why);
/* No hook is running when this returns. */
void process_maps_hooks_disable(void);
void process_maps_hooks_exit(void);
