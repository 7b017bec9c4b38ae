/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Frames and stacks, as the module stores them and as it writes them to rings and dumps. */
#pragma once

#include "runtime/platform.h"

#define TC_DEFAULT_DEPTH 128
#define TC_MAX_DEPTH 2048

#define TC_FRAME_ID_BITS 25

/*
 * A mapped object is one appearance of an object: the kernel, one insertion of a module, one
 * version of one file, a vDSO. Its id is not reused while anything refers to it.
 */
#define TC_MAPPED_OBJECT_NONE 0
#define TC_MAPPED_OBJECT_KERNEL 1
#define TC_MAPPED_OBJECT_MAX ((1U << TC_FRAME_ID_BITS) - 1)

/* What a frame's id and offset mean. A reader takes a kind that it does not know for UNKNOWN. */
enum tc_frame_kind {
	/* In no code that we know of. The id is 0. */
	TC_FRAME_UNKNOWN,
	/* The mapped object of the kernel or of a module, and an address in that object. */
	TC_FRAME_KERNEL,
	/* The mapped object of a file or of a vDSO, and an offset in that file. */
	TC_FRAME_USER,
	/*
	 * Code that a process has generated: a generation, and the low half of pc. A generation is
	 * the code of one process between two execs. A child has its parent's for what it inherits.
	 */
	TC_FRAME_GENERATED,
	/*
	 * A function of a language runtime, and a position in it. pc is that of the native frame
	 * that runs it. No walker makes these yet.
	 */
	TC_FRAME_RUNTIME,
};

/* How a frame's address was found. */
enum tc_found_by {
	TC_FOUND_BY_REGISTERS, /* the innermost frame */
	TC_FOUND_BY_TABLE,
	TC_FOUND_BY_FRAME_POINTER,
	TC_FOUND_BY_KERNEL, /* the kernel's own unwinder */
	TC_FOUND_BY_SCRIPT, /* parsed from a string */
};

struct tc_frame {
	u64 pc;
	union {
		struct {
			u32 offset;
			u32 id : TC_FRAME_ID_BITS;
			u32 kind : 3; /* enum tc_frame_kind */
			u32 found_by : 3;
			u32 is_return : 1; /* a return address, to be looked up one byte back */
		};
		/* All of those, with the offset lowest. It is the same wherever a file is loaded.
		 */
		u64 key;
	};
};

static_assert(sizeof(struct tc_frame) == 16, "fixed format");

/* TC_MAPPED_OBJECT_NONE unless the frame is in compiled code. */
static inline u32 tc_frame_mapped_object(const struct tc_frame *frame)
{
	return frame->kind == TC_FRAME_KERNEL || frame->kind == TC_FRAME_USER ?
		       frame->id :
		       TC_MAPPED_OBJECT_NONE;
}

/* Whether frames with the same key can have different addresses. */
static inline bool tc_frame_is_movable(const struct tc_frame *frame)
{
	return frame->kind != TC_FRAME_GENERATED;
}

/* Why a stack ends where it does: X(name, word for the journal, explanation). */
#define TC_STACK_ENDS(X)                                                                       \
	X(COMPLETE, "complete", "the entry point was reached")                                 \
	X(PENDING, "pending", "a table that it needs is still being loaded")                   \
	X(DEPTH, "depth-limit", "it is deeper than MAXBACKTRACE")                              \
	X(NO_CFI, "no-cfi", "this code has no unwind information and no frame pointer")        \
	X(UNSUPPORTED, "unsupported-rule", "this code's unwind rule cannot be expressed")      \
	X(LOST_REGISTER, "lost-register", "the rule needs a register that is no longer known") \
	X(UNREADABLE, "unreadable", "the stack is unmapped or swapped out")                    \
	X(BAD_RETURN, "bad-return", "the next return address points at no code")               \
	X(STUCK, "stuck", "the next frame does not lie further up the stack")                  \
	X(NO_TABLE, "no-table", "this file could not be read, or not in time")                 \
	X(COPY_LIMIT, "copy-limit", "it is longer than the copy kept while a table loads")     \
	X(NO_MEMORY, "no-memory", "the trace had no memory to keep it while a table loads")    \
	X(NO_MAPPINGS, "no-mappings", "the process's mappings were not known")                 \
	X(NO_USER, "no-user-stack", "the task has no user stack at this point")                \
	X(NO_KERNEL, "no-kernel-stack", "the task was running in user space")                  \
	X(KERNEL_UNWINDER, "kernel-unwinder", "the kernel's own unwinder gave up")             \
	X(RUNNING, "task-running", "the task is running on another CPU")                       \
	X(FROM_TEXT, "from-text", "it was parsed from a string")

enum tc_stack_end {
#define X(name, word, explanation) TC_END_##name,
	TC_STACK_ENDS(X)
#undef X
		TC_END_COUNT
};

/* How a frame is written as text. */
enum tc_stack_style {
	TC_STYLE_HEX,	   /* backtrace(): "0x4005d4 0x400610 " */
	TC_STYLE_FULL,	   /* print_backtrace(): " 0x4005d4 : b+0xc/0x14 [/usr/bin/prog]" */
	TC_STYLE_BRIEF,	   /* print_ubacktrace_brief(): " b+0xc" */
	TC_STYLE_SIMPLE,   /* sprint_backtrace(): "b+0xc [prog]" */
	TC_STYLE_FILELINE, /* print_backtrace_fileline(): FULL, with " at prog.c:12" too */
	TC_STYLE_NAME,	   /* symname(): "b" */
	TC_STYLE_DATA,	   /* symdata(): "b+0xc/0x14 [/usr/bin/prog]" */
	TC_STYLE_OBJECT,   /* modname(): "/usr/bin/prog" */
	TC_STYLE_FILE,	   /* symfile(): "prog.c" */
	TC_STYLE_LINE,	   /* symline(): "12" */
	TC_STYLE_SOURCE,   /* symfileline(): "prog.c:12" */
	TC_STYLE_COUNT
};

enum tc_stack_flag {
	TC_STACK_USER = 1 << 0,
	/* It is identified by its frames' keys alone, so it stands for that path in every process.
	 */
	TC_STACK_NORMALIZED = 1 << 1,
};

/* A stack inside a record. The empty stack, which is the script's "", is all zero. */
struct tc_stack_data {
	u64 serial; /* with TC_END_PENDING: what TC_CMD_STACK_GET takes to give the whole */
	u16 depth;
	u8 end;	  /* enum tc_stack_end */
	u8 flags; /* enum tc_stack_flag */
	/*
	 * A normalized stack has been seen at different addresses, so none of them is shown.
	 * Compiled code gets its address in its object, and in a record pc is only the frame's
	 * offset.
	 */
	u8 is_relative;
	u8 reserved[3];
	struct tc_frame frames[];
};
