/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The image: a script as typed bytecode with no pointers. user/builder.h writes one, and image.h
 * reads one. It is in the machine's byte order.
 *
 * Types are letters: l (s64), s (string), k (stack), a (aggregate; globals only), v (none).
 *
 * A function works on slots of its own, numbered from 0 within each type. Every slot starts as 0,
 * "" or the empty stack on each call, which costs nothing if the slot is always written before it
 * is read with no jump target in between. Slots may be reused, and a result may be one of the
 * operands. A string slot takes MAXSTRINGLEN bytes of each lane's memory, so reuse those.
 *
 * The image says nothing of locks or of the action budget. Locks follow from the code, and an
 * action is charged for each call and each backward jump.
 */
#pragma once

#include "runtime/abi/limits.h"

#define TC_IMAGE_MAGIC 0x43425354 /* "TSBC" */
#define TC_IMAGE_VERSION 1

#define TC_NONE U32_MAX /* no result, target, position or value */

#define TC_MAX_IMAGE_SIZE (64U << 20)
#define TC_MAX_FUNCTIONS (1U << 17)
#define TC_MAX_KEYS 9
#define TC_MAX_OPERANDS 64     /* of an instruction */
#define TC_MAX_WORD_SLOTS 3000 /* a function's long and stack slots together */
#define TC_MAX_STRING_SLOTS 1024
#define TC_MAX_ITERATORS 64
#define TC_MAX_POSITION ((1U << 26) - 1) /* in an ERROR record: unknown */
#define TC_MAX_BUCKETS 4096

/* An operand is a kind and an index in one u32. */
enum tc_operand_kind {
	TC_LONG_SLOT,
	TC_STRING_SLOT,
	TC_STACK_SLOT,
	TC_ITERATOR,	 /* the state of one foreach; a slot like the others */
	TC_LONG_CONST,	 /* an entry of TC_SECTION_LONGS */
	TC_STRING_CONST, /* an entry of TC_SECTION_STRINGS; cut to MAXSTRINGLEN when loaded */
	TC_EMPTY_STACK,	 /* index 0 */
	TC_WILDCARD,	 /* index 0: a slice's "*" */
};

#define TC_SLOT_KINDS (TC_ITERATOR + 1)
#define TC_OPERAND(kind, index) ((u32)(kind) << 28 | (index))
#define TC_OPERAND_KIND(operand) ((operand) >> 28)
#define TC_OPERAND_INDEX(operand) ((operand) & ((1U << 28) - 1))
#define TC_ANY TC_OPERAND(TC_WILDCARD, 0)

/*
 * Each comment gives the operands, then after "->" the result. [Brackets] mark what may be TC_NONE
 * or absent. KEYS are as many as the global has: none for a scalar. In a PATTERN any key may be
 * TC_ANY. (!) marks what can fail, which leaves the result as it was.
 */
enum tc_op {
	TC_OP_MOVE,    /* x -> the same type */
	TC_OP_UNARY,   /* l -> l; mode is an enum tc_unary */
	TC_OP_BINARY,  /* l, l -> l; mode is an enum tc_binary. (!) dividing by zero */
	TC_OP_COMPARE, /* x, x -> l, 0 or 1; mode is an enum tc_comparison */
	TC_OP_CONCAT,  /* s, s -> s */

	TC_OP_JUMP,    /* to target */
	TC_OP_JUMP_IF, /* x, x: to target if the comparison in mode holds */
	/* arguments -> [result]; index is a function. [target] is taken if that declines. (!) */
	TC_OP_CALL,
	TC_OP_RETURN,  /* [x]; with none, 0 or "". In a handler this is `next`. */
	TC_OP_DECLINE, /* `next` in a function; an error of the CALL if that has no target */
	TC_OP_BUILTIN, /* arguments -> [result]; index is an enum tc_builtin. (!) if TC_MAY_FAIL */
	TC_OP_CAUGHT,  /* -> s: the message of the error that was caught last */

	/* index is a global. Whatever adds an element or stores a string in one can fail. */
	TC_OP_GET,	/* KEYS -> value; 0 or "" for a missing element. Not for aggregates. */
	TC_OP_SET,	/* KEYS, value. Not for aggregates. */
	TC_OP_INCREASE, /* KEYS, l -> [l]: adds to a long with one lookup, and gives the sum */
	TC_OP_SAMPLE,	/* KEYS, l: `<<<` */
	TC_OP_EXTRACT,	/* KEYS -> l; mode is an enum tc_extractor. (!) if empty, but count and sum
			 */
	TC_OP_HAS,	/* PATTERN -> l: `in`. Arrays only. */
	TC_OP_DELETE,	/* PATTERN; with no operands at all, the whole global */

	/* index is a global with a histogram. (!) if the aggregate is empty */
	TC_OP_BUCKET, /* KEYS, l -> l: one bucket's count. (!) if there is no such bucket */
	TC_OP_PRINT_HISTOGRAM, /* KEYS -> [s]: with a result, into that instead of the output */

	/*
	 * index is an array, the same in all three for one iterator. A loop may be left in any way.
	 * Removing elements while it runs makes its next instruction fail.
	 *
	 *	FOREACH_START; top: FOREACH_NEXT to end; FOREACH_GET...; body; JUMP top; end:
	 */
	TC_OP_FOREACH_START, /* PATTERN, [l: the limit] -> iterator; mode is the order. (!) */
	TC_OP_FOREACH_NEXT,  /* iterator: steps to an element, or goes forward to target. (!) */
	TC_OP_FOREACH_GET,   /* iterator -> the element's column that mode names. (!) */

	/*
	 * arguments -> [s]; index is a format. With a result this is sprintf, which takes no
	 * stacks.
	 * (!) with %m or %M, which take no stacks either.
	 */
	TC_OP_PRINT,
	TC_OP_MATCH, /* s -> l, 0 or 1; index is a regex. It sets what matched() reads. */
	TC_OP_COUNT
};

enum tc_unary { TC_NEGATE, TC_COMPLEMENT, TC_NOT, TC_UNARY_COUNT };

/* Everything wraps, S64_MIN / -1 too. Shift counts are taken modulo 64. */
enum tc_binary {
	TC_ADD,
	TC_SUBTRACT,
	TC_MULTIPLY,
	TC_DIVIDE,
	TC_MODULO,
	TC_AND,
	TC_OR,
	TC_XOR,
	TC_SHIFT_LEFT,
	TC_SHIFT_RIGHT,		 /* >> */
	TC_SHIFT_RIGHT_UNSIGNED, /* >>> */
	TC_BINARY_COUNT
};

/* Signed for longs, by bytes for strings. `comparison ^ 1` is the opposite. */
enum tc_comparison { TC_EQ, TC_NE, TC_LT, TC_GE, TC_GT, TC_LE, TC_COMPARISON_COUNT };

enum tc_extractor {
	TC_EXTRACT_COUNT,
	TC_EXTRACT_SUM,
	TC_EXTRACT_MIN,
	TC_EXTRACT_MAX,
	TC_EXTRACT_AVG,
	TC_EXTRACT_VARIANCE, /* needs TC_GLOBAL_VARIANCE */
	TC_EXTRACTORS
};

/* A column of an array. An order is a column, perhaps with TC_DESCENDING. Sorting is stable. */
#define TC_UNSORTED 0				/* as an order: that of insertion */
#define TC_COLUMN_KEY(n) (1 + (n))		/* from 0 */
#define TC_COLUMN_VALUE 10			/* not for aggregates */
#define TC_COLUMN_EXTRACT(which) (11 + (which)) /* for aggregates: an enum tc_extractor */
#define TC_DESCENDING 0x80

/* The mode of some instructions that have no other. The daemon sets these; see in_flight.h. */
enum tc_pairing_mode {
	TC_EXPECTS_ELEMENT = 1 << 0, /* GET: after a gap, finding nothing makes the hit unpaired */
	TC_NEEDS_PAIRING = 1 << 1,   /* an effect that an unpaired hit leaves out */
	TC_BEGINS_PAIRING = 1 << 2,  /* FOREACH_NEXT: the hit is no longer unpaired */
	TC_STOPS_AT_ZERO = 1 << 3,   /* INCREASE: after a gap, the global does not go negative */
};

/* Targets count instructions from the function's first. */
struct tc_insn {
	u8 op;
	u8 mode;
	u16 operand_count;
	u32 first_operand; /* in TC_SECTION_OPERANDS */
	u32 result;	   /* a slot, or TC_NONE */
	u32 index;
	u32 target; /* or TC_NONE */
	/*
	 * try/catch: where a failure of this instruction goes, always forward. With TC_NONE the
	 * caller's CALL fails, or the handler. Running out of actions cannot be caught.
	 */
	u32 on_error;
	u32 position; /* for the ERROR record. With TC_NONE, that of the CALL that led here. */
};

enum tc_function_flag {
	TC_FUNCTION_HANDLER = 1 << 0, /* has no parameters and no result, and cannot be called */
	/*
	 * A handler of begin, end or error sites alone; anywhere else it fails. It takes no locks,
	 * and a global that only such handlers write is read by the others without one.
	 */
	TC_FUNCTION_CONTROL = 1 << 1,
	/* A handler of timers or files. On the report lane it may go on for as long as it needs. */
	TC_FUNCTION_PREEMPTIBLE = 1 << 2,
	/* A handler of other sites, whether or not it is preemptible. */
	TC_FUNCTION_EVENTS = 1 << 3,
};

/*
 * A handler's number is its function's. Functions lie in TC_SECTION_INSNS in order, with no gaps,
 * and each ends with RETURN, DECLINE or JUMP. Parameters are the first slots of their types.
 */
struct tc_function {
	u32 first_insn, insn_count;
	u32 parameters;		  /* text: their types */
	u16 slots[TC_SLOT_KINDS]; /* how many, by enum tc_operand_kind */
	u8 result;		  /* a type */
	u8 flags;		  /* enum tc_function_flag */
	u16 reserved;
};

enum tc_global_flag {
	TC_GLOBAL_WRAPS = 1 << 0,    /* when full, the oldest element makes way */
	TC_GLOBAL_VARIANCE = 1 << 1, /* an aggregate whose variance is read */
	/*
	 * When stack keys turn out equal, longs add up as aggregates do; else the later write wins.
	 */
	TC_GLOBAL_COUNTER = 1 << 2,
	/* The daemon sets the rest; see in_flight.h. */
	TC_GLOBAL_IN_FLIGHT = 1 << 3,
	TC_GLOBAL_KEEPS_BEGIN = 1 << 4, /* dropping it goes back to what begin has left */
	TC_GLOBAL_BY_THREAD = 1 << 5,	/* its key is tid(), and only calls use it */
	/*
	 * A total that is set against another, so that neither may be sampled. It is not dropped.
	 */
	TC_GLOBAL_COMPARED = 1 << 6,
};

enum tc_histogram { TC_HISTOGRAM_NONE, TC_HISTOGRAM_LOG, TC_HISTOGRAM_LINEAR };

/*
 * The text that follows a global's name may be a note for dumps, which the host ignores: one of
 * these marks, and then a name or nothing for each key, with commas between.
 */
#define TC_NOTE_OF_SCRIPT '\1'
#define TC_NOTE_OF_LIBRARY '\2'

#define TC_MAX_BAR_WIDTH 200

/* -DHIST_WIDTH and -DHIST_ELISION. Zeroes select the defaults. */
struct tc_histogram_style {
	u8 bar_width;
	u8 has_elision;
	s8 elision; /* empty buckets that are shown beside one that is not; if negative, all */
	u8 reserved;
};

struct tc_global {
	u32 name; /* text */
	u32 keys; /* text: their types; "" for a scalar */
	u32 size; /* most elements. 0: MAXMAPENTRIES if set; else 2048 if it wraps, or no limit */
	u32 initial; /* a long or string scalar's constant operand, or TC_NONE */
	u8 type;
	u8 flags;	   /* enum tc_global_flag */
	u8 histogram;	   /* enum tc_histogram */
	u8 variance_shift; /* 0 to 62 */
	struct tc_histogram_style style;
	s64 low, high, step; /* TC_HISTOGRAM_LINEAR */
};

#define TC_LOG_BUCKETS 128 /* 0 falls in number 64, 1 in 65, -1 in 63 */

/* Buckets are numbered from 0. Returns 0 for no histogram, or one that is not valid. */
static inline u32 tc_histogram_buckets(const struct tc_global *global)
{
	u64 steps;

	if (global->histogram == TC_HISTOGRAM_LOG)
		return TC_LOG_BUCKETS;
	if (global->histogram != TC_HISTOGRAM_LINEAR || global->step <= 0 ||
	    global->high < global->low)
		return 0;
	/* One for each step from low to high inclusive, one below them and one above. */
	steps = ((u64)global->high - (u64)global->low) / (u64)global->step;
	return steps <= TC_MAX_BUCKETS - 3 ? steps + 3 : 0;
}

/* In a format's types, a %s may be given a stack, which the reader of the record turns to text. */
#define TC_ARGUMENT_HEX_STACK 'k'    /* TC_STYLE_HEX */
#define TC_ARGUMENT_SIMPLE_STACK 'K' /* TC_STYLE_SIMPLE */

struct tc_format {
	u32 text;  /* text: as for printf, with the script's escapes already replaced */
	u32 types; /* text: what tc_format_types() gives, with k or K for any s */
};

/* A run of TC_SECTION_REGEX_STEPS, as translator/regex/regex.h makes it. */
struct tc_regex {
	u32 first_step, step_count;
	u32 groups; /* with the whole match, which is group 0 */
};

#define TC_MAX_REGEX_STEPS 2048

enum tc_regex_op {
	TC_REGEX_BYTE,	/* consumes a byte from x to y */
	TC_REGEX_SET,	/* consumes a byte of the 256-bit set in the four steps that follow */
	TC_REGEX_SPLIT, /* goes on at x and, less preferred, at y */
	TC_REGEX_JUMP,	/* to x */
	TC_REGEX_OPEN,	/* group x starts here */
	TC_REGEX_CLOSE,
	TC_REGEX_AT_START,
	TC_REGEX_AT_END,
	TC_REGEX_ACCEPT,
};

union tc_regex_step {
	struct {
		u16 op, x, y, reserved;
	};
	u64 bits;
};

enum tc_section_kind {
	TC_SECTION_FUNCTIONS,	/* struct tc_function */
	TC_SECTION_INSNS,	/* struct tc_insn */
	TC_SECTION_OPERANDS,	/* u32 */
	TC_SECTION_LONGS,	/* s64 */
	TC_SECTION_STRINGS,	/* u32: text */
	TC_SECTION_GLOBALS,	/* struct tc_global */
	TC_SECTION_FORMATS,	/* struct tc_format */
	TC_SECTION_REGEXES,	/* struct tc_regex */
	TC_SECTION_REGEX_STEPS, /* union tc_regex_step */
	TC_SECTION_TEXT,	/* char, ending with a NUL. "text" above is an offset into it. */
	TC_SECTION_COUNT
};

struct tc_image_header {
	u32 magic, version;
	struct {
		u32 offset; /* from the header's start, a multiple of 8 */
		u32 count;
	} sections[TC_SECTION_COUNT];
};
