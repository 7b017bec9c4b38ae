/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writes an image (runtime/image/bytecode.h). It checks nothing; tc_image_verify() does. */
#pragma once

#include "base/buffer.h"
#include "runtime/image/image.h"

struct tc_builder;

struct tc_builder *tc_builder_new(void);
void tc_builder_free(struct tc_builder *builder);
/* Appends the image to an empty buffer. */
void tc_builder_finish(struct tc_builder *builder, struct buffer *to);

/* Equal texts, constants and formats are stored once. */
u32 tc_build_text(struct tc_builder *builder, const char *text); /* -> its offset */
/* The note directly follows the text. */
u32 tc_build_noted_text(struct tc_builder *builder, const char *text, const char *note);
u32 tc_build_long(struct tc_builder *builder, s64 value);	   /* -> an operand */
u32 tc_build_string(struct tc_builder *builder, const char *text); /* -> an operand */
/* These return the index. */
u32 tc_build_format(struct tc_builder *builder, const char *text, const char *types);
u32 tc_build_global(struct tc_builder *builder, const struct tc_global *global);
u32 tc_build_regex(struct tc_builder *builder, const union tc_regex_step *steps, u32 count,
		   u32 groups);

/* Declares a function, which may be called before it is written. Returns its number. */
u32 tc_build_function(struct tc_builder *builder, const char *parameters, char result, u32 flags);

/*
 * Makes it the function that the calls below write, in any order of functions. The slots of its
 * parameters exist already. A final RETURN is added where one is needed.
 */
void tc_build_select(struct tc_builder *builder, u32 function);
u32 tc_build_parameter(struct tc_builder *builder, u32 number); /* -> its slot, as an operand */
u32 tc_build_slot(struct tc_builder *builder, enum tc_operand_kind kind); /* -> a new operand */
u32 tc_build_label(struct tc_builder *builder);
void tc_build_place(struct tc_builder *builder, u32 label); /* at the next instruction */

/* As a struct tc_insn, but target and on_error are labels, and the operands come separately. */
#define TC_INSN(...)                                                   \
	({                                                             \
		_Pragma("GCC diagnostic push");                        \
		_Pragma("GCC diagnostic ignored \"-Woverride-init\""); \
		struct tc_insn built = { .result = TC_NONE,            \
					 .target = TC_NONE,            \
					 .on_error = TC_NONE,          \
					 .position = TC_NONE,          \
					 __VA_ARGS__ };                \
		_Pragma("GCC diagnostic pop");                         \
		built;                                                 \
	})

/* tc_build_insn(builder, TC_INSN(.op = TC_OP_MOVE, .result = slot), &value, 1) */
void tc_build_insn(struct tc_builder *builder, struct tc_insn insn, const u32 *operands, u32 count);
