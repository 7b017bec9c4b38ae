/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Turns the frames that the module recorded into functions, source lines and objects. Every output
 * is made from the result: the terminal's text (stack_text.h), the journal's identity of a stack
 * (stack_id.h), JSON (stack_json.h) and flame graphs (lib/dump/profile.h).
 *
 * It only looks addresses up in compiled tables, so it reads no file and never waits.
 */
#pragma once

#include "base/arena.h"
#include "lib/symbolizer/object.h"
#include "runtime/stack/text.h"

struct symbolizer {
	/*
	 * Fills in what is known of a mapped object; that must outlast the stacks made from it.
	 * Returns -EAGAIN while its tables are loading. After any error its frames have no names.
	 * Called for most frames, so it should be cheap. May be NULL.
	 */
	int (*find_object)(void *arg, u32 id, bool needs_lines, struct symbolizer_object *ret);
	void *arg;
	bool as_stap; /* a function's size and a source path are as SystemTap has them */
};

enum symbolize_level {
	SYMBOLIZE_ADDRESSES, /* no object is looked up */
	SYMBOLIZE_FUNCTIONS,
	SYMBOLIZE_SOURCE, /* also files, lines and inlined functions */
};

/* A function that was inlined at a frame's address, and the position in it. */
struct inlined_frame {
	const char *function, *file; /* NULL if unknown */
	u32 line;		     /* 0 if unknown */
};

/* Its strings come from traced files, and may hold any byte. */
struct symbolized_frame {
	enum tc_frame_kind kind;
	/*
	 * The address, the function with the offset in it, and the object's path with the address
	 * in that. The file and line are in this function: with inlined frames, the outermost call.
	 */
	struct tc_frame_name name;
	/* NULL unless name.object_offset is an address in this object. */
	const struct symbolizer_object *object;
	const struct inlined_frame *inlined; /* innermost first */
	u32 inlined_count;
	enum tc_found_by found_by;
	bool is_return;
};

struct symbolized_stack {
	const struct symbolized_frame *frames; /* innermost first */
	u32 depth;
	enum tc_stack_end end;
	enum symbolize_level level;
	bool is_relative; /* processes had it at different addresses, so it shows none of those */

	/* Private. A busy probe prints one stack again and again, so its texts are kept. */
	struct arena *arena;
	struct stack_layout *layouts;
	const char *object_addresses;
	u64 id;
};

/* The size of the stack at data, or 0 if size bytes do not hold a valid one. */
size_t stack_data_check(const void *data, size_t size);

static inline size_t stack_data_size(const struct tc_stack_data *stack)
{
	return sizeof(*stack) + stack->depth * sizeof(struct tc_frame);
}

/* Asks for every object of a checked stack. Returns false while some are loading. */
bool symbolizer_is_ready(const struct symbolizer *symbolizer, const struct tc_stack_data *stack,
			 enum symbolize_level level);

/* The stack has been checked. The result, and all that is made from it, lives in the arena. */
struct symbolized_stack *symbolize(const struct symbolizer *symbolizer,
				   const struct tc_stack_data *stack, enum symbolize_level level,
				   struct arena *arena);

/* "complete", "depth-limit" and so on, and the same as a sentence. */
const char *stack_end_name(enum tc_stack_end end);
const char *stack_end_explanation(enum tc_stack_end end);
/* Whether callers are missing. A task that has no such stack at all is not that case. */
bool stack_end_is_truncation(enum tc_stack_end end);
