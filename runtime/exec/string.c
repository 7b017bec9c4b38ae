// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtime/exec/string.h"

void *tc_string_copy(char *to, const char *from)
{
	return tc_string_put(to, from);
}

s64 tc_string_compare(const char *a, const char *b)
{
	const tc_word *x = (const tc_word *)a, *y = (const tc_word *)b;
	u64 nuls, left, right;

	for (;; x++, y++) {
		nuls = tc_word_nuls(*x);
		if (nuls || *x != *y)
			break;
	}
	/* Swapping makes the first byte the most significant. */
	left = __builtin_bswap64(tc_word_trim(*x, nuls));
	right = __builtin_bswap64(tc_word_trim(*y, nuls));
	return (left > right) - (left < right);
}

void tc_string_append(struct tc_context *context, char *to, const char *tail)
{
	size_t length = strlen(to);
	size_t added = strnlen(tail, context->string_size - 1 - length);

	memcpy(to + length, tail, added);
	to[length + added] = 0;
}

void tc_string_concat(struct tc_context *context, char *to, const char *a, const char *b)
{
	tc_string_put(to, a);
	tc_string_append(context, to, b);
}
