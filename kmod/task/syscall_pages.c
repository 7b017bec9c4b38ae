// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A handler cannot wait for a page. So before one runs at a system call's entry, the task faults in
 * what the call is about to read, as it would a moment later.
 */
#include <linux/compat.h>
#include <linux/pagemap.h>
#include <linux/sched/task_stack.h>
#include <linux/uaccess.h>
#include <linux/userfaultfd_k.h>

#include "kmod/base/lane.h"
#include "kmod/compat/vmas.h"
#include "kmod/task/syscall.h"

#define MAX_STRINGS 32 /* of a vector: as many as argstr shows */
#define MAX_BUFFER 512

/* With page faults off, each of these only says whether the memory is there. */

static bool touch_string(u64 address)
{
	return strnlen_user(u64_to_user_ptr(address), PATH_MAX);
}

static bool touch_strings(u64 address)
{
	void __user *vector = u64_to_user_ptr(address);

	for (u32 i = 0; i < MAX_STRINGS; i++) {
		u64 string = 0;

		if (in_compat_syscall() ? get_user(string, (u32 __user *)vector + i) :
					  get_user(string, (u64 __user *)vector + i))
			return false;
		if (!string)
			break;
		if (!touch_string(string))
			return false;
	}
	return true;
}

/* Its owner would be asked for the page, even by a call that does not read its buffer after all. */
static bool is_in_userfaultfd(u64 address)
{
	struct vm_area_struct *vma;
	bool result;

	if (mmap_read_lock_killable(current->mm))
		return true;
	vma = vma_lookup(current->mm, untagged_addr(address));
	result = vma && userfaultfd_armed(vma);
	mmap_read_unlock(current->mm);
	return result;
}

static bool touch_byte(u64 address)
{
	u8 byte __always_unused;

	return (pagefault_disabled() || !is_in_userfaultfd(address)) &&
	       !get_user(byte, (u8 __user *)u64_to_user_ptr(address));
}

static bool touch(const struct absent_pages *absent, u32 index)
{
	u64 address = absent->values[index];
	u64 size = min_t(u64, absent->values[index + 1], MAX_BUFFER);

	switch (address ? absent->pointees[index] : TC_POINTEE_NONE) {
	case TC_POINTEE_STRING:
		return touch_string(address);
	case TC_POINTEE_STRINGS:
		return touch_strings(address);
	case TC_POINTEE_STRUCT:
		return touch_byte(address);
	case TC_POINTEE_BUFFER:
		return !size || (touch_byte(address) && touch_byte(address + size - 1));
	default:
		return true;
	}
}

bool syscall_find_absent_pages(const struct site *site, struct absent_pages *ret)
{
	struct pt_regs *regs = task_pt_regs(current);
	bool is_any_absent = false;

	assert_on_lane();
	*ret = (struct absent_pages){};
	pagefault_disable();
	for (u32 i = 0; i < TC_SYSCALL_ARGUMENTS; i++) {
		u8 pointee = site->syscall.arguments[i].pointee;

		if (!pointee)
			continue;
		ret->values[i] = syscall_argument(site, regs, i, false);
		if (pointee == TC_POINTEE_BUFFER && i + 1 < TC_SYSCALL_ARGUMENTS)
			ret->values[i + 1] = syscall_argument(site, regs, i + 1, false);
		ret->pointees[i] = pointee;
		is_any_absent |= !touch(ret, i);
	}
	pagefault_enable();
	return is_any_absent;
}

void syscall_fault_in(const struct absent_pages *absent)
{
	might_sleep();
	for (u32 i = 0; i < TC_SYSCALL_ARGUMENTS; i++)
		touch(absent, i);
}
