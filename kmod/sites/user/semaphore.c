// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/sites/user/semaphore.h"

#include <linux/mm.h>
#include <linux/uaccess.h>

#include "kmod/compat/vmas.h"

static bool is_private_copy(unsigned long address, const struct inode *inode, loff_t offset)
{
	struct vm_area_struct *vma;
	bool result;

	mmap_read_lock(current->mm);
	vma = vma_lookup(current->mm, address);
	result = vma && vma->vm_file && file_inode(vma->vm_file) == inode &&
		 !(vma->vm_flags & VM_SHARED) &&
		 ((loff_t)vma->vm_pgoff << PAGE_SHIFT) + (address - vma->vm_start) == offset;
	mmap_read_unlock(current->mm);
	return result;
}

/* The kernel counts each trap once, however many traces share it. */
void semaphore_raise(const struct uprobe_site *self, struct pt_regs *regs)
{
	const struct uprobe_hook *hook = &self->breakpoint->hook;
	const struct tc_instruction_settings *settings = &self->instruction;
	unsigned long address = instruction_pointer(regs) + settings->semaphore_distance;
	u16 __user *semaphore = (u16 __user *)address;
	u16 value, wanted;

	might_sleep();
	if (!settings->semaphore_offset || address % sizeof(value) ||
	    !is_private_copy(address, hook->inode, settings->semaphore_offset))
		return;
	wanted = breakpoints_count_markers(hook->inode, settings->semaphore_offset);
	if (!get_user(value, semaphore) && value < wanted)
		put_user(wanted, semaphore);
}
