/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The shadow: a copy of every process's executable mappings that a handler can read with no lock.
 * It exists only while a slot needs user stacks. A process's copy is whole or absent.
 */
#pragma once

#include <linux/mm_types.h>

#include "kmod/maps/ranges.h"

/* May sleep. Every process whose mmap lock was free has been copied when this returns. */
int shadow_start(struct reason *why);
/* May sleep. No handler that reads the shadow is running. */
void shadow_stop(void);
void shadow_exit(void);

/* Any context, under RCU, while the shadow is on. NULL if mm has no copy. */
struct ranges *shadow_ranges(const struct mm_struct *mm);
/* Not from a handler: copies, in the background, the processes that have no copy. */
void shadow_repair(void);
/* May sleep. The file of some mapping of the place, with a reference; or NULL. */
struct file *shadow_find_mapped_file(const struct place *place);

/* For the hooks. None sleeps, and all but the last are called with the mm's mmap lock held. */
void shadow_mapped(struct vm_area_struct *vma, u64 start, u64 end, u64 page_offset);
void shadow_unmapped(struct mm_struct *mm, u64 start, u64 end);
void shadow_forked(struct mm_struct *parent, struct mm_struct *child);
void shadow_forget(struct mm_struct *mm);

/* shadow_hooks.c. All may sleep. */
int shadow_hooks_locate(const unsigned long *addresses, struct reason *why);
int shadow_hooks_enable(struct reason *why);
/* No hook is running when this returns. */
void shadow_hooks_disable(void);
void shadow_hooks_exit(void);
