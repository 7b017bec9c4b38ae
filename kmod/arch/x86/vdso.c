// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/arch/vdso.h"

#include <linux/elf.h>
#include <asm/vdso.h>

static const struct vdso_image *images[ELFCLASSNUM];

static u32 class_of(const struct vdso_image *image)
{
	return ((const u8 *)image->data)[EI_CLASS];
}

void vdso_note_image(const struct mm_struct *mm)
{
	const struct vdso_image *image = mm->context.vdso_image;

	if (image)
		WRITE_ONCE(images[class_of(image)], image);
}

u32 vdso_note_mapping(const struct vm_area_struct *vma)
{
	const struct vdso_image *image = vma->vm_mm->context.vdso_image;

	/* During exec the mm does not yet say which image it gets. */
	if (!image)
		return vma->vm_start > U32_MAX ? ELFCLASS64 : ELFCLASS32;
	vdso_note_image(vma->vm_mm);
	return class_of(image);
}

struct vdso_bytes vdso_of_class(u32 elf_class)
{
	const struct vdso_image *image = READ_ONCE(images[elf_class]);

	return image ? (struct vdso_bytes){ image->data, image->size } : (struct vdso_bytes){};
}
