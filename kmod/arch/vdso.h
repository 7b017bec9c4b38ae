/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The vDSO's contents, which no exported symbol leads to. Each architecture implements this. */
#pragma once

#include <linux/mm_types.h>

struct vdso_bytes {
	const void *data; /* NULL until one of the calls below has found it */
	size_t size;
};

/* None of these sleeps. */

/* Returns the ELF class of the vDSO that vma maps. */
u32 vdso_note_mapping(const struct vm_area_struct *vma);
/* Any context. Makes up for a mapping that came too early to tell its contents. */
void vdso_note_image(const struct mm_struct *mm);
struct vdso_bytes vdso_of_class(u32 elf_class);
