/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a 0 in struct tc_limits stands for, and the ranges. The translator must agree on them. */
#pragma once

#include "runtime/platform.h"

#define TC_DEFAULT_MEMORY (128ULL << 20)
#define TC_DEFAULT_ACTIONS 1000
#define TC_DEFAULT_STRING_SIZE 512
#define TC_DEFAULT_SKIPPED 100
#define TC_DEFAULT_WRAP_SIZE 2048

#define TC_MIN_STRING_SIZE 16
#define TC_MAX_STRING_SIZE 65535
#define TC_MAX_NESTING 65535

static inline u32 tc_default_interruptible_actions(u32 max_action)
{
	return min_t(u64, 10ULL * max_action, U32_MAX);
}
