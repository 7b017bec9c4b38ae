/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Collects rows in ascending order, and lays them out as runtime/tables/unwind.h describes. */
#pragma once

#include "base/vec.h"
#include "runtime/tables/unwind.h"
#include "translator/object/elf/interner.h"

#define UNWIND_NO_RULE 0
#define UNWIND_OVERFLOW_RULE 1 /* unsupported: stands in once rule numbers have run out */

struct unwind_row {
	u32 start;
	u16 rule;
};

struct unwind_writer {
	struct interner rules;
	VEC(struct unwind_row) rows;
};

void unwind_writer_init(struct unwind_writer *writer);
void unwind_writer_release(struct unwind_writer *writer);

u16 unwind_writer_rule(struct unwind_writer *writer, const struct tc_rule *rule);
/* The rule holds from start on, which lies after all earlier starts. False if it held already. */
bool unwind_writer_add(struct unwind_writer *writer, u32 start, u16 rule);
/* There is at least one row, and the last has UNWIND_NO_RULE. */
void unwind_writer_finish(const struct unwind_writer *writer, enum tc_machine machine,
			  struct buffer *table);
