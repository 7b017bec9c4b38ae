// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Code that Go may run twice, so that a probe has to go past it.
 *
 * Most Go functions begin by comparing the stack pointer, less their frame, with the goroutine's
 * guard. If that fails they call runtime.morestack, which grows the stack or yields, and then start
 * again from their first instruction.
 *
 * On arm64 the assembler builds large constants and addresses in x27. A goroutine that is preempted
 * before the instruction that uses x27 starts that sequence again.
 */
#include "runtime/stack/arm64.h"
#include "translator/object/elf/go.h"
#include "translator/probes/binary/machine.h"
#include "translator/probes/code/code.h"

#define MAX_INSTRUCTIONS 10

/* The goroutine has a guard at each of these offsets. The second is for the system stack. */
enum { GO_GUARD = 16, GO_SYSTEM_GUARD = 24 };
enum { ARM64_GO_TEMPORARY = 27, ARM64_GOROUTINE };

static const struct stack_check {
	u8 goroutine;
	u64 temporaries; /* all that the check may write */
	u32 condition_mask;
	u32 on_wrap, on_overflow; /* the conditions of its two branches */
} x86_64_check = {
	.goroutine = DWARF_R14,
	.temporaries = 1U << DWARF_R12 | 1U << DWARF_R14,
	.condition_mask = 0xff,
	.on_wrap = 0x72, /* jb */
	.on_overflow = 0x76, /* jbe */
}, arm64_check = {
	.goroutine = ARM64_GOROUTINE,
	.temporaries = 1U << ARM64_IP0 | 1U << ARM64_IP1 | 1U << ARM64_GO_TEMPORARY,
	.condition_mask = 0xff00001f,
	.on_wrap = 0x54000003, /* b.lo */
	.on_overflow = 0x54000009, /* b.ls */
};

static bool may_be_in_check(const struct stack_check *check, const struct semantics *semantics)
{
	const struct instruction *instruction = &semantics->instruction;

	if (instruction->flow == FLOW_JUMP)
		return (instruction->condition & check->condition_mask) == check->on_wrap;
	for (u32 i = 0; i < semantics->transfer_count; i++) {
		if (semantics->transfers[i].to.kind == OPERAND_MEMORY)
			return false;
	}
	return instruction->flow <= FLOW_NOP && !(semantics->written & ~check->temporaries);
}

static bool reads_guard(const struct stack_check *check, const struct operand *operand)
{
	return operand->memory_size && operand->base == check->goroutine &&
	       (operand->displacement == GO_GUARD || operand->displacement == GO_SYSTEM_GUARD);
}

struct object_address go_skip_stack_check(struct binary *binary, struct object_address entry)
{
	enum tc_machine machine = binary_abi(binary)->machine;
	const struct stack_check *check =
		machine == TC_MACHINE_ARM64 ? &arm64_check : &x86_64_check;
	struct object_address address = entry;
	bool has_read_guard = false;
	struct semantics each;

	for (u32 i = 0; i < MAX_INSTRUCTIONS && semantics_at(binary, address.value, &each); i++) {
		address.value += each.instruction.size;
		if ((each.instruction.condition & check->condition_mask) == check->on_overflow)
			return has_read_guard && is_built_by_go(binary->file) ? address : entry;
		if (!may_be_in_check(check, &each))
			break;
		has_read_guard |= reads_guard(check, &each.instruction.operand);
	}
	return entry;
}

static bool only_sets_x27(struct binary *binary, struct object_address address)
{
	const u8 *code = binary_bytes_at(binary, address, TC_ARM64_INSTRUCTION_SIZE);
	u32 word = 0;

	if (code)
		memcpy(&word, code, sizeof(word));

	bool has_immediate = (word & 0x1c000000) == 0x10000000; /* adrp, add, orr, movz, movk... */
	bool loads_literal = (word & 0x3f000000) == 0x18000000;
	return (word & 0x1f) == ARM64_GO_TEMPORARY && (has_immediate || loads_literal);
}

struct object_address go_skip_restartable(struct binary *binary, struct object_address address)
{
	if (binary_abi(binary)->machine != TC_MACHINE_ARM64 || !is_built_by_go(binary->file))
		return address;
	for (u32 i = 0; i < MAX_INSTRUCTIONS && only_sets_x27(binary, address); i++)
		address.value += TC_ARM64_INSTRUCTION_SIZE;
	return address;
}
