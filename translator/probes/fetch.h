/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Builders of fetch trees. They fold constants, and return one pointer for equal trees. */
#pragma once

#include "translator/probes/probes.h"

const struct fetch *fetch_call(struct probes *probes, const char *builtin, const struct fetch *left,
			       const struct fetch *right);
const struct fetch *fetch_binary(struct probes *probes, enum fetch_op op, const struct fetch *left,
				 const struct fetch *right);
const struct fetch *fetch_with(struct probes *probes, enum fetch_op op, const struct fetch *left,
			       s64 right);
/* first && second. One that is NULL is left out. */
const struct fetch *fetch_both(struct probes *probes, const struct fetch *first,
			       const struct fetch *second);
const struct fetch *fetch_entry_value(struct probes *probes, const struct fetch *frame, s64 saver);
const struct fetch *fetch_register(struct probes *probes, u32 number);
/* Word 0 or 1 of a program's vector register. */
const struct fetch *fetch_vector(struct probes *probes, u32 number, u32 word);
/* size is 1 to 8. The result is zero-extended. */
const struct fetch *fetch_memory(struct probes *probes, bool is_user, const struct fetch *address,
				 u32 size);
/* The width bits from bit first upwards, extended to 64. */
const struct fetch *fetch_bits(struct probes *probes, const struct fetch *word, u32 first,
			       u32 width, bool is_signed);

bool fetch_is_call_of(const struct fetch *fetch, const char *builtin);
/* Its left is then the address, and its right the size. */
bool fetch_reads_memory(const struct fetch *fetch);
/* Whether there is one anywhere in a tree, which may be NULL. */
bool fetch_has_operand(const struct fetch *fetch);
bool fetch_has_register(const struct fetch *fetch);
