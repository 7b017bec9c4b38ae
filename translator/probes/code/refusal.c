// SPDX-License-Identifier: GPL-2.0-or-later
/* In the kernel, this predicts what kmod/sites/safety.c says. */
#include "translator/probes/code/refusal.h"

#include "runtime/abi/unhookable.h"
#include "runtime/stack/arm64.h"
#include "translator/object/elf/go.h"
#include "translator/probes/binary/machine.h"
#include "translator/probes/code/code.h"

/* Lists of instructions that kprobes refuses. An entry starts with an offset from itself. */
static const struct reserved_list {
	const char *section, *first_label, *last_label; /* in a module; in vmlinux */
	u32 entry_size;
	const char *reason;
	bool is_for_arm64;
} reserved_lists[] = {
	{ "__jump_table", "__start___jump_table", "__stop___jump_table", 16,
	  "the kernel rewrites that instruction, a static branch", false },
	{ ".static_call_sites", "__start_static_call_sites", "__stop_static_call_sites", 8,
	  "the kernel rewrites that instruction, a static call", false },
	{ ".smp_locks", "__smp_locks", "__smp_locks_end", 4,
	  "the kernel rewrites that instruction's lock prefix", false },
	{ "__bug_table", "__start___bug_table", "__stop___bug_table", 12,
	  "that instruction is a BUG() or a WARN()", false },
	{ "__ex_table", "__start___ex_table", "__stop___ex_table", 12, "that instruction may fault",
	  true },
};

static void read_reserved(struct binary *binary, const struct reserved_list *list)
{
	struct kernel_table table =
		kernel_table(binary, list->section, list->first_label, list->last_label);

	if (list->is_for_arm64 && binary_abi(binary)->machine != TC_MACHINE_ARM64)
		return;
	for (size_t at = 0; at + list->entry_size <= table.size; at += list->entry_size) {
		s32 offset;

		memcpy(&offset, table.data + at, sizeof(offset));

		u32 key = table.address.value + at + offset - binary->file->link_base.value;
		table_put(&binary->reserved, &key, sizeof(key), (void *)list->reason);
	}
}

static const char *kprobe_refusal(struct binary *binary, struct object_address address,
				  const struct symbol *function)
{
	u32 key = address.value;

	for (size_t i = 0; !binary->has_read_reserved && i < ARRAY_SIZE(reserved_lists); i++)
		read_reserved(binary, &reserved_lists[i]);
	binary->has_read_reserved = true;
	if (!instruction_takes_probe(binary, address))
		return "kprobes do not support that instruction";
	if (binary_abi(binary)->machine == TC_MACHINE_ARM64 &&
	    address.value == function->address.value + TC_ARM64_INSTRUCTION_SIZE)
		return "the kernel rewrites that instruction, the function's ftrace site";
	return table_get(&binary->reserved, &key, sizeof(key));
}

/* Before Linux 5.11, return hooks are in a table with spin locks. */
static bool locks_return_hooks(struct binary *binary, const char *name)
{
	return (!strcmp(name, "_raw_spin_lock") || !strcmp(name, "_raw_spin_lock_irqsave") ||
		!strcmp(name, "_raw_spin_unlock_irqrestore")) &&
	       symbols_named(&binary->symbols, "kretprobe_hash_lock").count;
}

static const char *return_refusal(struct binary *binary, const char *name)
{
	/* The module finds out which apply to its kernel. The last two are lockdep's. */
	static const char *const called_by_hook[] = { "kprobe_busy_begin", "kprobe_busy_end",
						      "arch_kretprobe_fixup_return",
						      "rcu_read_lock_any_held",
						      "rcu_lockdep_current_cpu_online" };

	for (size_t i = 0; i < ARRAY_SIZE(called_by_hook); i++)
		if (!strcmp(name, called_by_hook[i]))
			return TC_CALLED_BY_RETURN_HOOK;
	return locks_return_hooks(binary, name) ? TC_CALLED_BY_RETURN_HOOK :
						  tc_return_refusal(name);
}

const char *user_site_refusal(struct binary *binary, enum tc_site_kind kind,
			      struct object_address address)
{
	if (!binary_bytes_at(binary, address, 1))
		return "the file has no code at its address";
	if (!instruction_takes_probe(binary, address))
		return "it starts with an instruction that uprobes do not support";
	if (kind == TC_SITE_USER_RETURN && binary->file->machine == TC_MACHINE_I386 &&
	    is_built_by_go(binary->file))
		return "the calls of a 32-bit Go program cannot be followed when their stack moves";
	return NULL;
}

const char *site_refusal(struct binary *binary, enum tc_site_kind kind,
			 struct object_address address, const struct symbol *symbol)
{
	const char *name = symbol ? symbol_name(&binary->symbols, symbol) : "";
	bool is_return = kind == TC_SITE_KERNEL_RETURN || kind == TC_SITE_USER_RETURN;
	size_t length;

	if (is_return && symbol_variant(name, &length) == VARIANT_COLD)
		return "it is a part of a function, and is never called";
	if (binary_is_user(binary))
		return user_site_refusal(binary, kind, address);
	if (!symbol)
		return "it lies in no function that the kernel lists";
	if (symbol->flags & SYMBOL_IS_FREED)
		return "its code was freed after boot";
	if (symbol->flags & SYMBOL_HAS_NO_FTRACE &&
	    !(kind == TC_SITE_KERNEL_ADDRESS && tc_takes_kprobes_without_ftrace(name)))
		return "it has no ftrace site, which is how the kernel marks code that is unsafe to trace";
	if (symbol->flags & SYMBOL_IS_BLACKLISTED)
		return "the function is on the blacklist of kprobes";
	if (is_return)
		return return_refusal(binary, name);
	return kind == TC_SITE_KERNEL_ADDRESS ? kprobe_refusal(binary, address, symbol) : NULL;
}
