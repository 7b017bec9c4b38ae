// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/arch/vdso.h"

#include <linux/elf.h>
#include <linux/mm.h>

static struct vdso_bytes images[ELFCLASSNUM];

void vdso_note_image(const struct mm_struct *mm)
{
}

/* Its pages are a stretch of the kernel's image, and its mapping cannot be split. */
u32 vdso_note_mapping(const struct vm_area_struct *vma)
{
	const struct vm_special_mapping *mapping = vma->vm_private_data;
	const u8 *data = page_address(mapping->pages[0]);
	struct vdso_bytes *image = &images[data[EI_CLASS]];

	WRITE_ONCE(image->size, vma->vm_end - vma->vm_start);
	smp_store_release(&image->data, data);
	return data[EI_CLASS];
}

struct vdso_bytes vdso_of_class(u32 elf_class)
{
	const void *data = smp_load_acquire(&images[elf_class].data);

	return (struct vdso_bytes){ data, READ_ONCE(images[elf_class].size) };
}
