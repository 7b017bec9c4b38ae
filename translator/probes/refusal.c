// SPDX-License-Identifier: GPL-2.0-or-later
/* The places that must not be probed. Arming is all or nothing, so one of them would fail all. */
#include "runtime/stack/arm64.h"
#include "translator/probes/abi.h"
#include "translator/probes/instruction.h"
#include "translator/probes/place.h"

/* Lists of instructions that kprobes refuses. The blacklist is one of whole functions. */
static const struct reserved_list {
	const char *section, *first_label, *last_label; /* in a module; in vmlinux */
	u32 entry_size;
	bool is_relative; /* an entry starts with a 32-bit offset from itself, not an address */
	const char *reason;
	bool is_for_arm64;
} reserved_lists[] = {
	{ "__jump_table", "__start___jump_table", "__stop___jump_table", 16, true,
	  "the kernel rewrites that instruction, a static branch", false },
	{ ".static_call_sites", "__start_static_call_sites", "__stop_static_call_sites", 8, true,
	  "the kernel rewrites that instruction, a static call", false },
	{ ".smp_locks", "__smp_locks", "__smp_locks_end", 4, true,
	  "the kernel rewrites that instruction's lock prefix", false },
	{ "__bug_table", "__start___bug_table", "__stop___bug_table", 12, true,
	  "that instruction is a BUG() or a WARN()", false },
	{ "_kprobe_blacklist", "__start_kprobe_blacklist", "__stop_kprobe_blacklist", 8, false,
	  "the function is on the blacklist of kprobes", false },
	{ "__ex_table", "__start___ex_table", "__stop___ex_table", 12, true,
	  "that instruction may fault", true },
};

static void read_reserved(struct binary *binary, const struct reserved_list *list)
{
	struct kernel_table table =
		kernel_table(binary, list->section, list->first_label, list->last_label);

	if (list->is_for_arm64 && binary_abi(binary)->machine != TC_MACHINE_ARM64)
		return;
	for (size_t at = 0; at + list->entry_size <= table.size; at += list->entry_size) {
		u64 address = table.address.value + at;
		s32 offset;

		memcpy(&offset, table.data + at, sizeof(offset));
		if (list->is_relative)
			address += offset;
		else
			memcpy(&address, table.data + at, sizeof(address));

		/* The key's second half tells a function from its first instruction. */
		const u32 key[] = { address - binary->file->link_base.value, !list->is_relative };
		table_put(&binary->reserved, key, sizeof(key), (void *)list->reason);
	}
}

static const char *kprobe_refusal(struct binary *binary, struct object_address address,
				  const struct symbol *function)
{
	const u32 instruction_key[] = { address.value, false };
	const u32 function_key[] = { function->address.value, true };

	for (size_t i = 0; !binary->has_read_reserved && i < ARRAY_SIZE(reserved_lists); i++)
		read_reserved(binary, &reserved_lists[i]);
	binary->has_read_reserved = true;
	if (!instruction_takes_probe(binary, address))
		return "kprobes do not support that instruction";
	if (binary_abi(binary)->machine == TC_MACHINE_ARM64 &&
	    address.value == function->address.value + TC_ARM64_INSTRUCTION_SIZE)
		return "the kernel rewrites that instruction, the function's ftrace site";
	return table_get(&binary->reserved, function_key, sizeof(function_key)) ?:
		       table_get(&binary->reserved, instruction_key, sizeof(instruction_key));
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
	if (symbol->flags & SYMBOL_HAS_NO_FTRACE)
		return "it has no ftrace site, which is how the kernel marks code that is unsafe to trace";
	if (is_return && !strcmp(name, "__switch_to"))
		return "it returns on another task's stack";
	return kind == TC_SITE_KERNEL_ADDRESS ? kprobe_refusal(binary, address, symbol) : NULL;
}
