// SPDX-License-Identifier: GPL-2.0-or-later
/* Where arm64's kprobes and uprobes can be, and the addresses that its code computes. */
#include "runtime/stack/arm64.h"
#include "translator/probes/code/code.h"

#define SIZE TC_ARM64_INSTRUCTION_SIZE
/* How far after an exclusive load the kernel takes its store to be. */
#define LONGEST_ATOMIC_SEQUENCE (32 * SIZE)
#define IS_LOAD (1U << 22) /* of an exclusive or ordered access */

struct encoding {
	u32 mask, bits;
};

static const struct encoding load_literal = { 0x3b000000, 0x18000000 },
			     integer_load_literal = { 0x3f000000, 0x18000000 },
			     exclusive = { 0x3f800000, 0x08000000 },
			     exclusive_or_ordered = { 0x3f000000, 0x08000000 },
			     hint = { 0xfffff01f, 0xd503201f };

/* The kernel can neither single-step nor simulate these. */
static const struct encoding refused[] = {
	{ 0xff000000, 0xd4000000 }, /* svc, brk and the other exceptions */
	{ 0xfff8f01f, 0xd500401f }, /* msr with an immediate */
	{ 0xfff00000, 0xd5100000 }, /* msr */
	{ 0xffffffe0, 0xd53b4220 }, /* mrs from daif */
	{ 0xfe1ff800, 0xd61f0800 }, /* branches and returns that authenticate */
	{ 0xffffffff, 0xd69f03e0 }, /* eret */
};

static bool is(u32 instruction, struct encoding encoding)
{
	return (instruction & encoding.mask) == encoding.bits;
}

/* 0, which is undefined, if the file has none. */
static u32 word_at(struct binary *binary, u32 address)
{
	const u8 *code = binary_bytes_at(binary, OBJECT_ADDRESS(address), SIZE);
	u32 word = 0;

	if (code)
		memcpy(&word, code, sizeof(word));
	return word;
}

/* nop, bti, and those that sign or strip an address; but none that may wait or trap. */
static bool is_steppable_hint(u32 instruction)
{
	static const u8 numbers[] = { 0, 7, 8, 10, 24, 25, 26, 27, 32, 34, 36, 38 };

	return memchr(numbers, (int)(instruction >> 5 & 0x7f), sizeof(numbers));
}

static bool follows_load(struct binary *binary, u32 address, struct encoding access, u32 reach)
{
	for (u32 back = SIZE; back <= reach; back += SIZE) {
		u32 instruction = word_at(binary, address - back);

		if (is(instruction, access))
			return instruction & IS_LOAD;
	}
	return false;
}

/*
 * A trap between an exclusive load and its store fails the store, again and again. kprobes also
 * take an acquiring load or compare-and-swap in the same function for the start of such a sequence.
 */
static bool is_in_atomic_sequence(struct binary *binary, struct object_address address)
{
	const struct symbol *function =
		binary_is_user(binary) ? NULL : symbols_function_at(&binary->symbols, address);

	if (!function)
		return follows_load(binary, address.value, exclusive, LONGEST_ATOMIC_SEQUENCE);
	return follows_load(
		binary, address.value, exclusive_or_ordered,
		min_t(u32, address.value - function->address.value, LONGEST_ATOMIC_SEQUENCE));
}

bool arm64_takes_probe(struct binary *binary, struct object_address address)
{
	u32 instruction = binary->file ? word_at(binary, address.value) : 0;

	if (address.value % SIZE)
		return false;
	if (!instruction)
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(refused); i++) {
		if (is(instruction, refused[i]))
			return false;
	}
	if (is(instruction, hint) && !is_steppable_hint(instruction))
		return false;
	if (is(instruction, load_literal) &&
	    (binary_is_user(binary) || !is(instruction, integer_load_literal)))
		return false;
	return !is(instruction, exclusive) && !is_in_atomic_sequence(binary, address);
}

/* Most come in two halves: adrp gives the page, and add the rest. */
address_list arm64_addresses_taken(struct binary *binary, struct object_address start, u32 size)
{
	u32 pages[REGISTER_COUNT], with_page = 0;
	address_list taken = { 0 };
	struct semantics semantics;
	const struct instruction *each = &semantics.instruction;
	const struct operand *operand = &each->operand;

	for (u32 at = 0; at + SIZE <= size && semantics_at(binary, start.value + at, &semantics);
	     at += SIZE) {
		if (each->destination == TC_NO_REGISTER || operand->memory_size)
			continue;
		if (operand->is_page) {
			pages[each->destination] = instruction_pc_relative(each);
			with_page |= 1U << each->destination;
		} else if (operand->is_pc_relative) {
			VEC_PUSH_IN(&binary->probes->arena, &taken,
				    { instruction_pc_relative(each) });
		} else if (semantics.transfers[0].op == TRANSFER_ADD &&
			   with_page & 1U << operand->base) {
			VEC_PUSH_IN(&binary->probes->arena, &taken,
				    { pages[operand->base] + operand->displacement });
		}
	}
	return taken;
}
