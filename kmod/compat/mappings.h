/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The arguments of the memory manager's functions that maps/process_maps_hooks.c hooks. */
#pragma once

#include <linux/mm.h>
#include <linux/ptrace.h>

#include "kmod/compat/features.h"

struct unmapping {
	struct mm_struct *mm; /* only a key */
	unsigned long start, end;
};

/* regs are those at the entry of unmap_vmas(). */
static inline struct unmapping unmapping_of(struct pt_regs *regs)
{
#if HAVE_UNMAP_VMAS_RANGE
	/* (gather, tree, first vma, start, end) */
	const struct vm_area_struct *vma = (void *)regs_get_kernel_argument(regs, 2);

	return (struct unmapping){ vma->vm_mm, regs_get_kernel_argument(regs, 3),
				   regs_get_kernel_argument(regs, 4) };
#else
	/* (gather, description). Modules get neither type, so no pointer in them is followed. */
	const struct {
		struct mm_struct *mm;
	} *gather = (void *)regs_get_kernel_argument(regs, 0);
	const struct {
		void *tree, *first_vma;
		unsigned long tables_start, tables_end, start, end;
	} *description = (void *)regs_get_kernel_argument(regs, 1);

	return (struct unmapping){ gather->mm, description->start, description->end };
#endif
}
