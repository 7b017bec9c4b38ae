/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The arguments of unmap_vmas() in its three forms. assumption_table.h has them checked. */
#pragma once

#include <linux/mm.h>
#include <linux/ptrace.h>

#include "kmod/compat/features.h"

struct unmapping {
	struct mm_struct *mm; /* only a key */
	unsigned long start, end;
};

#if HAVE_UNMAP_VMAS_RANGE

struct maple_tree;
struct ma_state;

#define UNMAP_VMAS_TAKES(...) __same_type(unmap_vmas, void(struct mmu_gather *, __VA_ARGS__))
#define UNMAP_RANGE struct vm_area_struct *, unsigned long, unsigned long

/* Linux 6.1 put the tree of mappings before the range. */
#define UNMAP_VMAS_HAS_TREE (!UNMAP_VMAS_TAKES(UNMAP_RANGE))

#define UNMAP_VMAS_IS_DECLARED                                                                  \
	(UNMAP_VMAS_TAKES(UNMAP_RANGE) || UNMAP_VMAS_TAKES(struct maple_tree *, UNMAP_RANGE) || \
	 UNMAP_VMAS_TAKES(struct maple_tree *, UNMAP_RANGE, bool) ||                            \
	 UNMAP_VMAS_TAKES(struct ma_state *, UNMAP_RANGE, unsigned long, bool))

#define UNMAP_RANGE_NAMED \
	"struct vm_area_struct *vma, unsigned long start_addr, unsigned long end_addr"
#define UNMAP_VMAS_PARAMETERS                                                \
	(UNMAP_VMAS_HAS_TREE ? "void *tlb, void *tree, " UNMAP_RANGE_NAMED : \
			       "void *tlb, " UNMAP_RANGE_NAMED)

/* regs are those at the entry of unmap_vmas(). */
static inline struct unmapping unmapping_of(struct pt_regs *regs)
{
	const u32 first = UNMAP_VMAS_HAS_TREE ? 2 : 1;
	const struct vm_area_struct *vma = (void *)regs_get_kernel_argument(regs, first);

	return (struct unmapping){ vma->vm_mm, regs_get_kernel_argument(regs, first + 1),
				   regs_get_kernel_argument(regs, first + 2) };
}

#else

/* How two structures start that modules do not get. */
struct mmu_gather_start {
	struct mm_struct *mm;
};

struct unmap_desc_start {
	void *mas, *first;
	unsigned long pg_start, pg_end, vma_start, vma_end;
};

static inline struct unmapping unmapping_of(struct pt_regs *regs)
{
	const struct mmu_gather_start *tlb = (void *)regs_get_kernel_argument(regs, 0);
	const struct unmap_desc_start *unmap = (void *)regs_get_kernel_argument(regs, 1);

	return (struct unmapping){ tlb->mm, unmap->vma_start, unmap->vma_end };
}

#endif
