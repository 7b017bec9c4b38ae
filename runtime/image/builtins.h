/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The numbers and descriptions of the built-in functions that host.def and core.def list. */
#pragma once

#include "runtime/abi/limits.h"

enum tc_builtin_flag {
	TC_PURE = 1 << 0,
	TC_MAY_FAIL = 1 << 1,
	TC_HIT_STATE = 1 << 2,	/* uses what earlier instructions of this hit left behind */
	TC_SPECULATES = 1 << 3, /* uses the speculation buffers, which are locked like a global */
	TC_PRINTS = 1 << 4,	/* writes a record */
	/* Describes the current task, so kmod/builtins/task.c answers it for a visited one too. */
	TC_CURRENT_TASK = 1 << 5,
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

/* An entry's list of arguments, such as (l, s), follows each of these two. */
#define TC_ARGUMENT_LETTERS(...) TC_FOUR_LETTERS(__VA_ARGS__, , , , )
#define TC_ARGUMENT_C_TYPES(...) TC_FOUR_C_TYPES(__VA_ARGS__, , , , )
#define TC_FOUR_LETTERS(a, b, c, d, ...) #a #b #c #d
#define TC_FOUR_C_TYPES(a, b, c, d, ...) TC_TAKES_##a TC_TAKES_##b TC_TAKES_##c TC_TAKES_##d

struct tc_context;
struct tc_stack;

#define TC_TAKES_
#define TC_TAKES_l , s64
#define TC_TAKES_s , const char *
#define TC_TAKES_k , struct tc_stack *
#define TC_GIVES_v(function, ...) void function(struct tc_context *__VA_ARGS__)
#define TC_GIVES_l(function, ...) s64 function(struct tc_context *__VA_ARGS__)
#define TC_GIVES_s(function, ...) void function(struct tc_context *, char *__VA_ARGS__)
#define TC_GIVES_k(function, ...) struct tc_stack *function(struct tc_context *__VA_ARGS__)

/* Declares an entry's C function, so that the compiler holds its definition against the table. */
#define TC_BUILTIN_PROTOTYPE(name, result, arguments, flags, needs) \
	TC_GIVES_##result(tc_builtin_##name, TC_ARGUMENT_C_TYPES arguments);
