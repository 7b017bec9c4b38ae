/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finding and going through a process's mappings, by the newest names. */
#pragma once

#include <linux/mm.h>

#include "kmod/compat/features.h"

#if !HAVE_VMA_LOOKUP
static inline struct vm_area_struct *vma_lookup(struct mm_struct *mm, unsigned long address)
{
	struct vm_area_struct *vma = find_vma(mm, address);

	return vma && vma->vm_start <= address ? vma : NULL;
}
#endif

/* Before Linux 6.1 they were a list. As with the tree, only a step needs the mmap lock. */
#ifndef VMA_ITERATOR
struct vma_list_iterator {
	struct mm_struct *mm;
	unsigned long start;
	struct vm_area_struct *last;
};

static inline struct vm_area_struct *vma_list_next(struct vma_list_iterator *iterator,
						   unsigned long end)
{
	struct vm_area_struct *vma = iterator->last ? iterator->last->vm_next : iterator->mm->mmap;

	while (vma && vma->vm_end <= iterator->start)
		vma = vma->vm_next;
	if (!vma || vma->vm_start >= end)
		return NULL;
	iterator->last = vma;
	return vma;
}

#define VMA_ITERATOR(name, mm, start) struct vma_list_iterator name = { mm, start }
#define for_each_vma_range(iterator, vma, end) while (((vma) = vma_list_next(&(iterator), end)))
#define for_each_vma(iterator, vma) for_each_vma_range(iterator, vma, ULONG_MAX)
#endif
