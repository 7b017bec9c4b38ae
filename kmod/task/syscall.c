// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/task/syscall.h"

#include <linux/ipc.h>
#include <linux/kallsyms.h>
#include <linux/sched/task_stack.h>
#include <linux/sizes.h>

#include "kmod/arch/arch.h"
#include "kmod/base/reason.h"
#include "kmod/task/page_cache.h"
#include "runtime/exec/context.h"

/* The dispatcher calls these with no lock held, and nothing else calls them. */
static bool is_syscall_function(unsigned long address)
{
	static const char *const prefixes[] = { SYSCALL_PREFIXES };
	char name[KSYM_SYMBOL_LEN];

	sprint_symbol(name, address);
	if (!strstr(name, "+0x0/") || strpbrk(name, "[."))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (str_has_prefix(name, prefixes[i]))
			return true;
	return false;
}

int syscall_site_init(struct site *site, const struct tc_syscall_layout *layout, u32 needs,
		      struct reason *why)
{
	bool has_pointees = false;

	for (u32 i = 0; i < TC_SYSCALL_ARGUMENTS; i++) {
		const struct tc_syscall_argument *argument = &layout->arguments[i];

		if ((argument->position ?: i + 1) + (argument->form == TC_ARGUMENT_PAIR) >
		    TC_SYSCALL_ARGUMENTS)
			return refuse(why, -EINVAL, "%s: no register holds its argument %u",
				      site->texts[TC_TEXT_POINT], i + 1);
		has_pointees |= argument->pointee != TC_POINTEE_NONE;
	}
	site->syscall = *layout;
	site->faults_in =
		has_pointees && needs & TC_NEED_USER_MEMORY && is_syscall_function(site->address);
	return 0;
}

static u32 position_of(const struct site *site, u32 index)
{
	return (site->syscall.arguments[index].position ?: index + 1) - 1;
}

static u32 __user *word_of(const struct tc_syscall_argument *argument, u32 array)
{
	return (u32 __user *)u64_to_user_ptr((u64)array) + argument->word;
}

static u32 read_word(const u32 __user *address)
{
	u32 word;

	return !copy_from_user_nofault(&word, address, sizeof(word)) ||
			       page_cache_read(&word, (__force unsigned long)address,
					       sizeof(word)) ?
		       word :
		       U32_MAX;
}

static u64 compat_argument(const struct site *site, struct pt_regs *regs, u32 index, bool is_signed)
{
	const struct tc_syscall_argument *argument = &site->syscall.arguments[index];
	u32 position = position_of(site, index);
	u32 word = syscall_register(regs, true, position, site->system_call == SYSTEM_CALL_EXIT);

	switch (argument->form) {
	case TC_ARGUMENT_ABSENT:
		return 0;
	case TC_ARGUMENT_PAIR:
		return syscall_register(regs, true, position + 1, false) << 32 | word;
	case TC_ARGUMENT_ID16:
		word = (u16)word == U16_MAX ? U32_MAX : (u16)word;
		break;
	case TC_ARGUMENT_PAGES:
		return (u64)word * SZ_4K;
	case TC_ARGUMENT_IPC_COMMAND:
		word &= ~IPC_64;
		break;
	case TC_ARGUMENT_INDIRECT:
		word = read_word(word_of(argument, word));
	}
	return is_signed ? (u64)(s32)word : word;
}

u64 syscall_argument(const struct site *site, struct pt_regs *regs, u32 index, bool is_signed)
{
	if (unlikely(is_compat_call(regs)))
		return compat_argument(site, regs, index, is_signed);
	return syscall_register(regs, false, index, site->system_call == SYSTEM_CALL_EXIT);
}

bool syscall_set_argument(const struct site *site, struct pt_regs *regs, u32 index, u64 value)
{
	const struct tc_syscall_argument *argument = &site->syscall.arguments[index];
	u32 position = position_of(site, index), word = value, old;

	if (!is_compat_call(regs)) {
		set_syscall_register(regs, false, index, value);
		return true;
	}
	old = syscall_register(regs, true, position, false);
	switch (argument->form) {
	case TC_ARGUMENT_ABSENT:
		return !value;
	case TC_ARGUMENT_PAIR:
		set_syscall_register(regs, true, position + 1, upper_32_bits(value));
		break;
	case TC_ARGUMENT_PAGES:
		word = value / SZ_4K;
		if ((u64)word * SZ_4K != value)
			return false;
		break;
	case TC_ARGUMENT_IPC_COMMAND:
		word |= old & IPC_64;
		break;
	case TC_ARGUMENT_INDIRECT:
		return !copy_to_user_nofault(word_of(argument, old), &word, sizeof(word));
	}
	set_syscall_register(regs, true, position, word);
	return true;
}

bool syscall_subcall_matches(const struct site *site)
{
	u32 call = syscall_register(task_pt_regs(current), true, 0, false);
	u8 versions = site->syscall.versions;

	return (u16)call == site->syscall.subcall &&
	       (versions == TC_IPC_ANY_VERSION || !(call >> 16) == (versions == TC_IPC_VERSION_0));
}
