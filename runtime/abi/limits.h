/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A script's limits, and what it needs of its host. The translator and the host agree on these. */
#pragma once

#include "runtime/stack/frame.h"

/* stap's -D limits. They travel beside the image, and 0 selects the default. */
struct tc_limits {
	u64 memory_max; /* bytes in the pool */
	u32 max_action;
	u32 max_action_interruptible; /* on the control lane */
	u32 max_string_length;	      /* with the NUL */
	u32 max_map_entries;	      /* for arrays with no declared size; 0: as many as fit */
	u32 max_nesting;
	u32 max_backtrace;
	u32 max_errors;	 /* one more stops the trace; U32_MAX: no limit */
	u32 max_skipped; /* likewise */
};

/* What the image's built-ins need from the host. */
enum tc_need {
	TC_NEED_KERNEL_STACKS = 1 << 0,
	TC_NEED_USER_STACKS = 1 << 1,
	TC_NEED_KERNEL_NAMES = 1 << 2, /* symbol tables in the module */
	TC_NEED_USER_NAMES = 1 << 3,
	TC_NEED_LINES = 1 << 4, /* line tables in the module, for the names that are needed */
	TC_NEED_GURU = 1 << 5,	/* changes the system */
	TC_NEED_TARGET_SET = 1 << 9,

	/* Only from tc_handler_needs(): what it takes of the task that it runs in. */
	TC_NEED_OWN_KERNEL_STACK = 1 << 6,
	TC_NEED_OWN_USER_STACK = 1 << 7,
	TC_NEED_USER_MEMORY = 1 << 8,
};

/* What a 0 in struct tc_limits stands for. */
#define TC_DEFAULT_MEMORY (128ULL << 20)
#define TC_DEFAULT_ACTIONS 1000
#define TC_DEFAULT_STRING_SIZE 512
#define TC_DEFAULT_SKIPPED 100
#define TC_DEFAULT_WRAP_SIZE 2048

#define TC_MIN_STRING_SIZE 16
#define TC_MAX_STRING_SIZE 65535
#define TC_MAX_NESTING 65535
#define TC_MAX_GLOBALS 4096

static inline u32 tc_default_interruptible_actions(u32 max_action)
{
	return min_t(u64, 10ULL * max_action, U32_MAX);
}
