/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reading an image (bytecode.h) that nobody vouches for. */
#pragma once

#include "runtime/image/bytecode.h"

/* A view of an image's bytes, which must outlive it. */
struct tc_image {
	const struct tc_function *functions;
	const struct tc_insn *insns;
	const u32 *operands;
	const s64 *longs;
	const u32 *strings;
	const struct tc_global *globals;
	const struct tc_format *formats;
	const struct tc_regex *regexes;
	const union tc_regex_step *regex_steps;
	const char *text;
	u32 counts[TC_SECTION_COUNT];
};

/* Checks only that the sections lie within the data, which is 8-aligned. Returns 0 or -EINVAL. */
int tc_image_open(const void *data, size_t size, struct tc_image *ret);

/* Checks everything else, in one pass. Returns 0, or -EINVAL and says why. */
int tc_image_verify(const struct tc_image *image, char *why, size_t why_size);

/* The enum tc_need of a verified image. */
u32 tc_image_needs(const struct tc_image *image);

/* NULL if the offset lies outside the text. */
static inline const char *tc_image_text(const struct tc_image *image, u32 offset)
{
	return offset < image->counts[TC_SECTION_TEXT] ? image->text + offset : NULL;
}

static inline const u32 *tc_insn_operands(const struct tc_image *image, const struct tc_insn *insn)
{
	return image->operands + insn->first_operand;
}

u32 tc_section_entry_size(enum tc_section_kind kind);

/* The kind of slot that holds a value of type l, s or k. */
static inline enum tc_operand_kind tc_slot_kind(char type)
{
	return type == 'l' ? TC_LONG_SLOT : type == 's' ? TC_STRING_SLOT : TC_STACK_SLOT;
}

/* An operand's type: l, s or k, i for an iterator, * for TC_ANY, and v for anything else. */
static inline char tc_operand_type(u32 operand)
{
	return "lskilsk*vvvvvvvv"[TC_OPERAND_KIND(operand)];
}

/* Whether it goes through an array's elements. Deleting all of them does not. */
bool tc_insn_scans(const struct tc_image *image, const struct tc_insn *insn);

static inline bool tc_op_falls_through(u8 op)
{
	return op != TC_OP_JUMP && op != TC_OP_RETURN && op != TC_OP_DECLINE;
}

/* Whether the instruction's index is a global. */
static inline bool tc_op_names_global(u8 op)
{
	return op >= TC_OP_GET && op <= TC_OP_FOREACH_GET;
}
