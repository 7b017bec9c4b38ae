// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/probes/code/arm64.h"

#define SIZE TC_ARM64_INSTRUCTION_SIZE
#define PAGE 4096
#define NO_PAGE U64_MAX
/* How far after an exclusive load the kernel takes its store to be. */
#define LONGEST_ATOMIC_SEQUENCE (32 * SIZE)
#define IS_LOAD (1U << 22) /* of an exclusive or ordered access */

struct encoding {
	u32 mask, bits;
};

static const struct encoding adr = { 0x9f000000, 0x10000000 }, adrp = { 0x9f000000, 0x90000000 },
			     add_immediate = { 0xffc00000, 0x91000000 },
			     load_x17_from_x16 = { 0xffc003ff, 0xf9400211 },
			     load_literal = { 0x3b000000, 0x18000000 },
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

static u32 instruction_in(const u8 *code)
{
	u32 instruction;

	memcpy(&instruction, code, sizeof(instruction));
	return instruction;
}

/* 0, which is undefined, if the file has none. */
static u32 instruction_at(struct binary *binary, u32 address)
{
	const u8 *code = binary_bytes_at(binary, OBJECT_ADDRESS(address), SIZE);

	return code ? instruction_in(code) : 0;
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
		u32 instruction = instruction_at(binary, address - back);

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
	u32 instruction = binary->file ? instruction_at(binary, address.value) : 0;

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

u64 arm64_address_computed(u32 instruction, u64 address)
{
	u32 bits = (instruction >> 5 & 0x7ffff) << 2 | (instruction >> 29 & 3);
	s64 offset = (s32)(bits << 11) >> 11;

	return is(instruction, adrp) ? address / PAGE * PAGE + offset * PAGE : address + offset;
}

static u32 immediate_of(u32 instruction)
{
	return instruction >> 10 & 0xfff;
}

/* Most come in two halves: adrp gives the page, and add the rest. */
address_list arm64_addresses_taken(struct binary *binary, struct object_address start, u32 size)
{
	u64 pc = address_to_link(binary->file->link_base, start).value, pages[32];
	address_list taken = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(pages); i++)
		pages[i] = NO_PAGE;
	for (u32 at = 0; at + SIZE <= size; at += SIZE) {
		u32 instruction = instruction_at(binary, start.value + at);
		u64 page = pages[instruction >> 5 & 31], target = 0;
		struct object_address address;

		if (is(instruction, adrp))
			pages[instruction & 31] = arm64_address_computed(instruction, pc + at);
		else if (is(instruction, adr))
			target = arm64_address_computed(instruction, pc + at);
		else if (is(instruction, add_immediate) && page != NO_PAGE)
			target = page + immediate_of(instruction);
		if (target && elf_file_relative(binary->file, LINK_ADDRESS(target), &address))
			VEC_PUSH_IN(&binary->probes->arena, &taken, address);
	}
	return taken;
}

/* adrp x16, PAGE; ldr x17, [x16, OFFSET]. A landing pad before them changes nothing. */
u64 arm64_slot_of_stub(const u8 *code, size_t size, u64 address)
{
	if (size < 2UL * SIZE || !is(instruction_in(code), adrp) ||
	    !is(instruction_in(code + SIZE), load_x17_from_x16))
		return 0;
	return arm64_address_computed(instruction_in(code), address) +
	       immediate_of(instruction_in(code + SIZE)) * sizeof(u64);
}
