/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reading the current task's memory from a handler. */
#pragma once

#include <linux/jump_label.h>
#include <linux/sched.h>
#include <linux/uaccess.h>
#ifdef CONFIG_ARM64
#include "kmod/compat/ttbr.h"
#endif

/* On x86: copy_from_user_nofault() reads whatever memory is mapped, as it did before Linux 6.4. */
DECLARE_STATIC_KEY_FALSE(user_reads_are_unguarded);

int user_memory_init(void);

/*
 * In the middle of a context switch, the memory that is mapped is the next task's, and in a kernel
 * thread it is the last one's. arm64's software PAN maps the right one for each access.
 */
static inline bool user_memory_is_mapped(void)
{
#ifdef CONFIG_ARM64
	u64 tables = read_sysreg(ttbr0_el1) & ~(TTBRx_EL1_ASID_MASK | TTBRx_EL1_CnP);

	return current->mm &&
	       (system_uses_ttbr0_pan() || tables == phys_to_ttbr(virt_to_phys(current->mm->pgd)));
#else
	return !static_branch_unlikely(&user_reads_are_unguarded) ||
	       (current->mm && read_cr3_pa() == __pa(current->mm->pgd));
#endif
}

/* Any context. Returns 0 or -EFAULT. */
static inline long read_user_nofault(void *to, u64 address, size_t size)
{
	if (!user_memory_is_mapped())
		return -EFAULT;
	return copy_from_user_nofault(to, u64_to_user_ptr(address), size);
}
