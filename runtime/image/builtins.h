/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The numbers, descriptions and C prototypes of all that host.def and core.def list. */
#pragma once

#include "runtime/exec/context.h"

enum tc_builtin_flag {
	TC_PURE = 1 << 0,
	TC_MAY_FAIL = 1 << 1,
	TC_HIT_STATE = 1 << 2,	/* uses what earlier instructions of this hit left behind */
	TC_SPECULATES = 1 << 3, /* uses the speculation buffers, which are locked like a global */
	TC_PRINTS = 1 << 4,	/* writes a record */
};

#define TC_FIRST_CORE_BUILTIN 256

/* clang-format off */
enum tc_builtin {
#define TC_BUILTIN(name, result, arguments, flags, needs) TC_BUILTIN_##name,
#include "runtime/image/host.def"
	TC_HOST_BUILTIN_COUNT,
	TC_BEFORE_CORE_BUILTINS = TC_FIRST_CORE_BUILTIN - 1,
#include "runtime/image/core.def"
#undef TC_BUILTIN
	TC_BUILTIN_LIMIT
};
/* clang-format on */

struct tc_builtin_info {
	const char *name;
	const char *arguments;
	char result;
	u8 flags;  /* enum tc_builtin_flag */
	u16 needs; /* enum tc_need */
};

/* NULL if there is none of that number. */
const struct tc_builtin_info *tc_builtin_info(u32 number);
/* Returns its number, or -ENOENT. */
int tc_builtin_find(const char *name);

#include "runtime/builtins/prototypes.h"
