/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The stack walker. It knows unwind tables and frame pointers, and learns everything about the
 * program from callbacks, so the same code walks a live stack, a snapshot, and a test's array.
 * It believes nothing that it reads, and always ends with a reason.
 */
#pragma once

#include "runtime/stack/arm64.h"
#include "runtime/stack/step_cache.h"

enum tc_code_state {
	TC_CODE_KNOWN,	     /* table is all the CFI that there is, and may be NULL */
	TC_CODE_PENDING,     /* a table may yet come */
	TC_CODE_UNAVAILABLE, /* none will */
};

/* A stretch of executable memory. */
struct tc_code {
	u64 start, size;
	u64 offset_bias; /* an address less this is a frame's offset */
	u64 table_bias;	 /* an address less this is object-relative */
	const struct tc_unwind_table *table;
	u32 id; /* of its frames */
	enum tc_frame_kind kind;
	enum tc_code_state state;
};

/* Code in which a frame's key, less tc_key_bits(), is its address plus key_bias. */
struct tc_code_span {
	u64 start, size;
	u64 key_bias;
};

struct tc_walk;

struct tc_walk_ops {
	/* Reads a word of the machine's size. */
	bool (*read)(struct tc_walk *walk, u64 address, u64 *ret);
	/* Returns false if address is not in executable memory. */
	bool (*locate)(struct tc_walk *walk, u64 address, struct tc_code *ret);
	/* A register of the innermost frame, by DWARF number. */
	bool (*read_register)(struct tc_walk *walk, u32 number, u64 *ret);
	/* Whether a call may end at address. Without it, frame pointers are not followed. */
	bool (*follows_call)(struct tc_walk *walk, u64 address);
	/*
	 * What address, found at slot, was before a probe diverted it. Only if is_diverted. An
	 * arm64 call has no slot, so it gives the CFA, or else an address in the frame that
	 * returns.
	 */
	u64 (*recover_address)(struct tc_walk *walk, u64 slot, u64 address);
	/* Calls tc_walk_cached(), for 64-bit code. Without it, walk->steps is not used. */
	const struct tc_step *(*walk_cached)(struct tc_walk *walk);
};

/* Most saved registers are never needed, so the walk notes where they are and reads on demand. */
struct tc_saved {
	enum { TC_SAVED_LOST, TC_SAVED_VALUE, TC_SAVED_IN_MEMORY } kind;
	u64 word;
};

static __always_inline struct tc_saved tc_saved_in_memory(u64 address)
{
	return (struct tc_saved){ .kind = TC_SAVED_IN_MEMORY, .word = address };
}

/* Where a walk starts. */
struct tc_walk_start {
	enum tc_machine machine;
	u64 pc, sp;
	u64 stack_base;	 /* the stack pointer with which the process began; 0 if none */
	u8 address_bits; /* on arm64: those below a return address's authentication code */
	bool in_system_call;
	bool is_sample; /* an interrupt has stopped the code, at any instruction */
	bool is_return; /* pc is a return address, and only sp, fp and aux mean anything */
	enum tc_found_by found_by;
};

struct tc_walk {
	const struct tc_walk_ops *ops;
	struct tc_step_cache *steps;
	bool is_diverted;
	struct tc_frame *frames; /* the walk appends to these */
	u32 depth, max_depth;

	/* The last frame, when the walk ends. */
	u64 pc, sp;
	struct tc_saved fp, aux;
	struct tc_code code;

	/* The walker's own. */
	struct tc_machine_registers registers;
	enum tc_machine machine;
	u8 address_bits;
	bool is_interrupted;	   /* all registers are known: at first, and after a signal frame */
	enum tc_found_by found_by; /* of the frame at pc */
	u64 sigcontext_pc;	   /* the address of the saved pc in that signal frame, or 0 */
	/* The cached walk's. As local variables they would crowd its loop out of the registers. */
	struct tc_code_span returns, earlier_returns;
};

/* The address to which a word that a call has saved leads. */
static __always_inline u64 tc_walk_strip(const struct tc_walk *walk, u64 word)
{
	return tc_is_arm64(walk->machine) ? tc_arm64_strip(word, walk->address_bits) : word;
}

/* The caller sets the fields of walk up to max_depth. Safe in any context in which ops are. */
enum tc_stack_end tc_walk(struct tc_walk *walk, const struct tc_walk_start *start);

/* The last frame's frame pointer. */
bool tc_walk_frame_pointer(struct tc_walk *walk, u64 *ret);

#define TC_CALL_MAX_SIZE 8

/* Whether these bytes, the ones just before some address, can end in a call instruction. */
bool tc_ends_in_call(enum tc_machine machine, const u8 bytes[TC_CALL_MAX_SIZE]);
