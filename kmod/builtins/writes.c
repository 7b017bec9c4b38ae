// SPDX-License-Identifier: GPL-2.0-or-later
/* Built-ins that change memory and registers, for -g. None pages anything in. */
#include <linux/netfilter.h>
#include <linux/uaccess.h>

#include "kmod/arch/arch.h"
#include "kmod/slot/hit.h"
#include "kmod/task/user_memory.h"
#include "kmod/unwind/user_stack.h"
#include "runtime/exec/host.h"

/* copy_to_kernel_nofault() is not exported. A field is written in one piece. */
static bool store_in_kernel(void *to, const u64 *value, size_t size)
{
	switch (size) {
	case sizeof(u8):
		__put_kernel_nofault(to, value, u8, fault);
		return true;
	case sizeof(u16):
		__put_kernel_nofault(to, value, u16, fault);
		return true;
	case sizeof(u32):
		__put_kernel_nofault(to, value, u32, fault);
		return true;
	case sizeof(u64):
		__put_kernel_nofault(to, value, u64, fault);
		return true;
	}
fault:
	return false;
}

/* The read tells whether the address belongs to that space, and whether it may be touched now. */
static bool store(bool is_user, u64 address, u64 value, size_t size)
{
	bool is_stored;
	u64 old;

	pagefault_disable();
	if (is_user)
		is_stored = !read_user_nofault(&old, address, size) &&
			    !copy_to_user_nofault(u64_to_user_ptr(address), &value, size);
	else
		is_stored = !copy_from_kernel_nofault(&old, (const void *)address, size) &&
			    store_in_kernel((void *)address, &value, size);
	pagefault_enable();
	return is_stored;
}

static bool write_integer(struct tc_context *context, bool is_user, u64 address, u64 size,
			  u64 value)
{
	if (!is_power_of_2(size) || size > sizeof(value))
		tc_raise(context, "an integer cannot have %lld bytes", size);
	else if (!store(is_user, address, value, size))
		tc_raise(context, "%s address 0x%llx cannot be written",
			 is_user ? "user" : "kernel", address);
	else
		return true;
	return false;
}

/* At most `longest` characters, and then a NUL. */
static void write_string(struct tc_context *context, bool is_user, u64 address, u64 longest,
			 const char *text)
{
	size_t length = min_t(u64, strlen(text), longest);

	for (size_t i = 0; i <= length; i++)
		if (!write_integer(context, is_user, address + i, 1, i < length ? text[i] : 0))
			break;
}

void tc_builtin_write_kernel(struct tc_context *context, s64 address, s64 size, s64 value)
{
	write_integer(context, false, address, size, value);
}

void tc_builtin_write_user(struct tc_context *context, s64 address, s64 size, s64 value)
{
	write_integer(context, true, address, size, value);
}

void tc_builtin_write_kernel_string(struct tc_context *context, s64 address, s64 longest,
				    const char *text)
{
	write_string(context, false, address, longest, text);
}

void tc_builtin_write_user_string(struct tc_context *context, s64 address, s64 longest,
				  const char *text)
{
	write_string(context, true, address, longest, text);
}

static void write_register(struct tc_context *context, struct pt_regs *regs,
			   enum tc_machine machine, u64 number, u64 value)
{
	if (!write_dwarf_register(regs, machine, number, value))
		tc_raise(context, "register %lld cannot be changed", number);
}

void tc_builtin_set_register(struct tc_context *context, s64 number, s64 value)
{
	const struct site *site = site_of(context);
	const struct hit *hit = hit_of(context);

	/* Elsewhere they are those of some code that was interrupted, or a copy. */
	if (!hit->regs || !(site->code || site->kind == TC_SITE_USER_ADDRESS ||
			    site->kind == TC_SITE_USER_RETURN))
		tc_raise(context, "this probe has no registers that can be changed");
	else if (!site->code)
		write_register(context, hit->regs, machine_of(hit->regs), number, value);
	else if (hit->is_entry && !entry_register_is_saved(number))
		tc_raise(context, "register %lld is not kept at the entry of a kernel function",
			 number);
	else
		write_register(context, hit->regs, KERNEL_MACHINE, number, value);
}

void tc_builtin_set_user_register(struct tc_context *context, s64 number, s64 value)
{
	struct pt_regs *regs = user_registers();

	if (interrupted())
		tc_raise(context, "the task has gone on, as the handler took long");
	else if (regs)
		write_register(context, regs, machine_of(regs), number, value);
	else
		tc_raise(context, "this task has no user registers");
}

void tc_builtin_set_verdict(struct tc_context *context, s64 verdict)
{
	if (site_of(context)->kind != TC_SITE_NETFILTER)
		tc_raise(context, "this probe has no $verdict");
	else if ((u64)verdict > NF_MAX_VERDICT || verdict == NF_REPEAT)
		tc_raise(context, "%lld is not a verdict that the kernel takes", verdict);
	else
		hit_of(context)->words[TC_PACKET_VERDICT] = verdict;
}
