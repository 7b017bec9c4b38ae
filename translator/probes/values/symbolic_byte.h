/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A location byte by byte, in which form two can be compared and merged. */
#pragma once

#include "translator/instruction/registers.h"
#include "translator/probes/values/value.h"

/* The byte at base + offset in memory, or the byte of that number in base's value. */
struct origin {
	const struct fetch *base; /* NULL if it is not known */
	s32 offset;
	u32 is_in_memory;
};

static inline bool origin_equal(struct origin a, struct origin b)
{
	return a.base == b.base && a.offset == b.offset && a.is_in_memory == b.is_in_memory;
}

static inline struct origin origin_plus(struct origin origin, s32 bytes)
{
	origin.offset = origin.base ? (s32)((u32)origin.offset + bytes) : 0;
	return origin;
}

static inline bool origin_is_constant(struct origin origin)
{
	return origin.base && !origin.is_in_memory && origin.base->kind == FETCH_CONSTANT;
}

/* address may be NULL. */
struct origin origin_in_memory(const struct fetch *address);
/* A register's number is as in registers.h. */
struct origin origin_in_register(struct probes *probes, u32 number, u32 byte);
/* The number of the register that fetch reads, and is no more than; or TC_NO_REGISTER. */
u32 register_of_fetch(const struct fetch *fetch);
/* The value of up to eight bytes; NULL unless they are constant or follow each other. */
const struct fetch *origins_as_word(const struct binary *binary, const struct origin *bytes,
				    u32 count);

/* Without the masks and shifts that leave this byte as it is, or that move it within a structure.
 */
struct origin origin_without_casts(struct origin byte, bool is_aggregate);

void origins_of_location(const struct location *location, struct origin *ret, u32 count);
struct location location_of_origins(struct probes *probes, const struct origin *bytes, u32 count);

/* Whether it lies below the caller's part of the stack, given as at a function's entry. */
bool origin_is_in_own_frame(const struct binary *binary, struct origin origin);
