/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A location as symbolic bytes, in which form two can be compared and merged. */
#pragma once

#include "translator/instruction/registers.h"
#include "translator/probes/values/value.h"

/* The byte at base + offset in memory, or the byte of that number in base's value. */
struct symbolic_byte {
	const struct fetch *base; /* NULL if it is not known */
	s32 offset;
	u32 is_in_memory;
};

static inline bool byte_equal(struct symbolic_byte a, struct symbolic_byte b)
{
	return a.base == b.base && a.offset == b.offset && a.is_in_memory == b.is_in_memory;
}

static inline struct symbolic_byte byte_plus(struct symbolic_byte byte, s32 bytes)
{
	byte.offset = byte.base ? (s32)((u32)byte.offset + bytes) : 0;
	return byte;
}

static inline bool byte_is_constant(struct symbolic_byte byte)
{
	return byte.base && !byte.is_in_memory && byte.base->kind == FETCH_CONSTANT;
}

/* address may be NULL. */
struct symbolic_byte byte_in_memory(const struct fetch *address);
/* A register's number is as in registers.h. */
struct symbolic_byte byte_in_register(struct probes *probes, u32 number, u32 byte);
/* The number of the register that fetch reads, and is no more than; or TC_NO_REGISTER. */
u32 register_of_fetch(const struct fetch *fetch);
/* The value of up to eight bytes; NULL unless they are constant or follow each other. */
const struct fetch *bytes_as_word(const struct binary *binary, const struct symbolic_byte *bytes,
				  u32 count);

/* Without the masks and shifts that leave this byte unchanged, or move it within a structure. */
struct symbolic_byte byte_without_casts(struct symbolic_byte byte, bool is_aggregate);

void bytes_of_location(const struct location *location, struct symbolic_byte *ret, u32 count);
struct location location_of_bytes(struct probes *probes, const struct symbolic_byte *bytes,
				  u32 count);

/* Whether it lies below the caller's part of the stack, given as at a function's entry. */
bool byte_is_in_own_frame(const struct binary *binary, struct symbolic_byte byte);
