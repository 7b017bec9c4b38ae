/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Stacks in records: waiting until they can be named, and naming them. */
#pragma once

#include "base/table.h"
#include "lib/output/output.h"
#include "runtime/stack/text.h"

#define RECENT_STACKS 64

/* Zeroed but for config, it is ready for use. */
struct symbolizer {
	const struct output_config *config;
	struct table finished;	    /* of the current hit: serial to struct buffer */
	struct buffer text, frames; /* of the stack that is being named */
	/* A busy probe prints the same few stacks, so each is named once in a drain. */
	struct table named;			   /* its style and data to struct named_stack */
	struct named_stack *recent[RECENT_STACKS]; /* some of those, by a cheaper hash */
	struct buffer key;
	struct arena arena;
};

/* The size of the stack at data, or 0 if size bytes do not hold a valid one. */
size_t stack_data_check(const void *data, size_t size);

/* Asks the host for all that the checked stack needs. Returns false if some is yet to come. */
bool symbolizer_is_ready(struct symbolizer *symbolizer, const struct tc_stack_data *stack,
			 enum tc_stack_style style);

/*
 * Names a stack that was found ready; the result lasts until the drain ends. A stack that is a
 * string to the script has no remarks, so that it reads the same whoever names it.
 */
struct sink_stack symbolizer_name(struct symbolizer *symbolizer, const struct tc_stack_data *stack,
				  enum tc_stack_style style, bool with_remarks);

/* Why a stack that was found ready has ended, with that reason's explanation. */
enum tc_stack_end symbolizer_end(struct symbolizer *symbolizer, const struct tc_stack_data *stack,
				 const char **ret_explanation);

/* One frame's symbol and object, for a stack that was found ready. */
struct tc_frame_name symbolizer_frame(const struct symbolizer *symbolizer,
				      const struct tc_stack_data *stack, u32 index);

void symbolizer_end_hit(struct symbolizer *symbolizer);
/* What the host said about places may no longer hold. */
void symbolizer_end_drain(struct symbolizer *symbolizer);
void symbolizer_release(struct symbolizer *symbolizer);
