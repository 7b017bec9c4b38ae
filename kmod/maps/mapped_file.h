/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The mapped objects of user space: versions of files, and the vDSOs. */
#pragma once

#include <linux/fs.h>
#include <linux/mm_types.h>

#include "kmod/maps/mapped_object.h"

/*
 * Neither sleeps. Both find or make the mapped object and return it with a reference, or NULL if
 * there is no room. A new mapped object keeps the file open until it is bound, so that it outlives
 * its process.
 */
struct mapped_object *mapped_file_get(struct file *file, pid_t mapped_by);
struct mapped_object *mapped_vdso_get(const struct vm_area_struct *vma);

/* Process context; does not sleep. False too if the first page is not in memory. */
bool starts_as_elf(struct address_space *mapping);

/*
 * Process context; does not sleep. A JIT may keep its code in a file that it maps twice. That
 * changes at each write and has no tables, so it is no mapped object and counts as anonymous
 * memory.
 */
bool file_holds_generated_code(struct file *file);

/* Process context; does not sleep. Tells the daemon that a stack waits for the mapped object. */
void mapped_file_want(struct mapped_object *mapped);

/* These may sleep. */
struct file *mapped_file_open(struct mapped_object *mapped);
int mapped_file_bind(struct mapped_object *mapped, const struct object_key *key,
		     const void *segments, u32 count, struct reason *why);
void mapped_file_describe(const struct mapped_object *mapped, struct tc_mapped_object_info *info);
