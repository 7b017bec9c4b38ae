/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where a target variable is, and the values that are reached from it. */
#pragma once

#include "translator/probes/fetch.h"
#include "translator/probes/types/type.h"
#include "translator/probes/values/access.h"

enum part_kind {
	PART_MISSING,
	PART_IN_MEMORY,
	PART_COMPUTED,
	PART_IMPLICIT_POINTER, /* it has no value, but what it points at has a location */
};

struct location_part {
	enum part_kind kind;
	const struct fetch *fetch; /* the address, or up to eight bytes of contents */
	u64 first_bit;		   /* from that address, or in those contents */
	u64 width;		   /* in bits; U64_MAX for all that is left */
	bool is_copy;		   /* a register happens to hold the value, and does not store it */
	const char *setter; /* the built-in that changes it, if it is in no register; or NULL */

	const struct location *target; /* an implicit pointer's */
	u64 target_offset;
};

/* The parts follow each other. */
struct location {
	VEC(struct location_part) parts;
};

struct probe_value {
	const struct probe_type *type;
	struct location location;
	u64 bit_offset; /* into the location */
	u32 bit_size;	/* 0 unless it is a bit field */
	bool is_from_entry, is_member;
	bool is_cast; /* a pointer that stands for what it points at, so that & gives it back */
};

struct location location_whole(struct probes *probes, enum part_kind kind,
			       const struct fetch *fetch);
/* Appends width bits of from, starting at first_bit. Those that it lacks are missing. */
void location_append(struct probes *probes, struct location *to, const struct location *from,
		     u64 first_bit, u64 width);
/* What a pointer of that size points at, which is in one part. */
struct location location_pointed_at(struct probes *probes, const struct location *pointer,
				    bool is_user, u32 size);

struct probe_value *value_copy(const struct probe_value *value);
const struct probe_value *value_new(const struct probe_type *type, struct location location);
const struct probe_value *value_at(const struct probe_type *type, const struct fetch *address);
/* One in memory that was reached through base. */
const struct probe_value *value_reached(const struct probe_value *base,
					const struct probe_type *type, const struct fetch *address);
/* member.c. NULL for a static member, and for a virtual base of what is not in memory. */
const struct probe_value *value_of_member(const struct probe_value *value,
					  const struct type_member *member);
/* The part that holds width bits of the value, and the position of the first in it; or NULL. */
const struct location_part *value_find_part(const struct probe_value *value, u64 width,
					    u64 *ret_bit);
/* What a pointer points at. */
int value_follow(const struct probe_value *pointer, const struct probe_value **ret,
		 struct error *error);

/* go_pieces.c: moves the pieces to their members' offsets. Returns NULL, or why it cannot. */
const char *go_align_pieces(const struct probe_type *type, struct location *location);
