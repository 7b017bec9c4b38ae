// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/probes/values/symbolic_byte.h"

#include "translator/probes/binary/machine.h"

#define WORD 8

struct symbolic_byte byte_in_memory(const struct fetch *address)
{
	if (!address)
		return (struct symbolic_byte){ 0 };
	if (address->kind == FETCH_BINARY && address->op == FETCH_ADD &&
	    address->right->kind == FETCH_CONSTANT &&
	    address->right->number == (s32)address->right->number)
		return (struct symbolic_byte){ address->left, (s32)address->right->number, true };
	return (struct symbolic_byte){ address, 0, true };
}

struct symbolic_byte byte_in_register(struct probes *probes, u32 number, u32 byte)
{
	if (number >= FIRST_VECTOR)
		return (struct symbolic_byte){ .base = fetch_vector(probes, number - FIRST_VECTOR,
								    byte / WORD),
					       .offset = (s32)(byte % WORD) };
	if (byte >= WORD)
		return (struct symbolic_byte){ 0 };
	return (struct symbolic_byte){ .base = fetch_register(probes, number),
				       .offset = (s32)byte };
}

u32 register_of_fetch(const struct fetch *fetch)
{
	if (fetch && fetch_is_call_of(fetch, "register") && fetch->left->number < FIRST_VECTOR)
		return fetch->left->number;
	if (fetch && fetch_is_call_of(fetch, "vector_register"))
		return FIRST_VECTOR + fetch->left->number;
	return TC_NO_REGISTER;
}

const struct fetch *bytes_as_word(const struct binary *binary, const struct symbolic_byte *bytes,
				  u32 count)
{
	struct probes *probes = binary->probes;
	bool is_constant = true, is_run = bytes->base;
	u64 number = 0;

	for (u32 i = 0; i < count; i++) {
		is_constant &= byte_is_constant(bytes[i]);
		is_run &= byte_equal(bytes[i], byte_plus(*bytes, (s32)i));
		if (is_constant)
			number |= ((u64)bytes[i].base->number >> 8 * bytes[i].offset & 0xff)
				  << 8 * i;
	}
	if (is_constant)
		return fetch_constant(probes, (s64)number);
	if (is_run && bytes->is_in_memory)
		return fetch_memory(probes, binary_is_user(binary),
				    fetch_with(probes, FETCH_ADD, bytes->base, bytes->offset),
				    count);
	return is_run && !bytes->offset && count >= binary_abi(binary)->word_size ? bytes->base :
										    NULL;
}

void bytes_of_location(const struct location *location, struct symbolic_byte *ret, u32 count)
{
	for (u32 i = 0; i < count; i++) {
		struct probe_value byte = { .location = *location, .bit_offset = 8ULL * i };
		u64 bit;
		const struct location_part *part = value_find_part(&byte, 8, &bit);

		if (!part || bit % 8 || part->kind == PART_IMPLICIT_POINTER)
			ret[i] = (struct symbolic_byte){ 0 };
		else if (part->kind == PART_IN_MEMORY)
			ret[i] = byte_plus(byte_in_memory(part->fetch), (s32)(bit / 8));
		else
			ret[i] = (struct symbolic_byte){ .base = part->fetch,
							 .offset = (s32)(bit / 8) };
	}
}

struct location location_of_bytes(struct probes *probes, const struct symbolic_byte *bytes,
				  u32 count)
{
	struct location location = { 0 };

	for (u32 start = 0, end = 0; start < count; start = end) {
		struct symbolic_byte first = bytes[start];
		struct location_part part = { .kind = PART_MISSING };

		while (end < count && byte_equal(bytes[end], byte_plus(first, (s32)(end - start))))
			end++;
		if (first.base && first.is_in_memory)
			part = (struct location_part){
				.kind = PART_IN_MEMORY,
				.fetch = fetch_with(probes, FETCH_ADD, first.base, first.offset)
			};
		else if (first.base)
			part = (struct location_part){ .kind = PART_COMPUTED,
						       .fetch = first.base,
						       .first_bit = 8 * first.offset };
		part.width = 8ULL * (end - start);
		VEC_PUSH_IN(&probes->arena, &location.parts, part);
	}
	return location;
}

/* An address is worked out from its left operands, as in `(sp - 8) & -32`. */
bool byte_is_in_own_frame(const struct binary *binary, struct symbolic_byte byte)
{
	const struct abi *abi = binary_abi(binary);
	const struct fetch *root = byte.is_in_memory ? byte.base : NULL;

	while (root && root->kind == FETCH_BINARY)
		root = root->left;
	return register_of_fetch(root) == abi->sp &&
	       (root != byte.base || byte.offset < abi->return_address_size);
}

struct symbolic_byte byte_without_casts(struct symbolic_byte byte, bool is_aggregate)
{
	while (byte.base && !byte.is_in_memory && byte.base->kind == FETCH_BINARY &&
	       byte.base->right->kind == FETCH_CONSTANT) {
		const struct fetch *cast = byte.base, *inner = cast->left;
		u64 number = cast->right->number;
		bool is_shift =
			cast->op == FETCH_SHIFT_RIGHT || cast->op == FETCH_SHIFT_RIGHT_UNSIGNED;
		bool is_within = is_shift && number + 8ULL * byte.offset <= 56;

		if (cast->op == FETCH_AND && (number >> 8 * byte.offset & 0xff) == 0xff)
			byte.base = inner;
		else if (is_within && inner->kind == FETCH_BINARY &&
			 inner->op == FETCH_SHIFT_LEFT && inner->right == cast->right)
			byte.base = inner->left;
		else if (is_within && is_aggregate && number % 8 == 0)
			byte = (struct symbolic_byte){ .base = inner,
						       .offset = byte.offset + (s32)number / 8 };
		else
			break;
	}
	return byte;
}
