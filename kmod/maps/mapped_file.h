/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The places of user space: versions of files, and the vDSOs. */
#pragma once

#include <linux/fs.h>
#include <linux/mm_types.h>

#include "kmod/maps/mapped_object.h"

/*
 * Neither sleeps. Both find or make the place and return it with a reference, or NULL if there is
 * no room. A new place keeps the file open until it is bound, so that it outlives its process.
 */
struct place *file_place_get(struct file *file, pid_t mapped_by);
struct place *vdso_place_get(const struct vm_area_struct *vma);

/* Process context; does not sleep. False too if the first page is not in memory. */
bool starts_as_elf(struct address_space *mapping);

/*
 * Process context; does not sleep. A JIT may keep its code in a file that it maps twice. That
 * changes at each write and has no tables, so it gets no place and counts as anonymous memory.
 */
bool file_holds_generated_code(struct file *file);

/* Process context; does not sleep. Tells the daemon that a stack waits for the place. */
void file_place_want(struct place *place);

/* These may sleep. */
struct file *file_place_open(struct place *place);
int file_place_bind(struct place *place, const struct object_key *key, const void *segments,
		    u32 count, struct reason *why);
void file_place_describe(const struct place *place, struct tc_place_info *info);
