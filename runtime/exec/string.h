/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A script's strings. Each is 8-aligned, shorter than the context's string_size, and lies in a
 * buffer of whole words, so it can be read and copied a word at a time. What follows the NUL in
 * its word means nothing.
 */
#pragma once

#include "runtime/exec/context.h"

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a word's first byte must be its lowest");

typedef u64 __attribute__((may_alias)) tc_word;

/* Nonzero if the word holds a NUL; the lowest bit that is set lies in the first. */
static inline u64 tc_word_nuls(u64 word)
{
	return (word - 0x0101010101010101ULL) & ~word & 0x8080808080808080ULL;
}

/* The last word of a string, with zeros after its NUL. */
static inline u64 tc_word_trim(u64 word, u64 nuls)
{
	return word & (nuls ^ (nuls - 1));
}

/* How many words a string takes, with its NUL. */
static inline u32 tc_string_words(const void *string)
{
	const tc_word *word = string;
	u32 count = 1;

	while (!tc_word_nuls(*word++))
		count++;
	return count;
}

/* Returns the end of the words that were written. */
static inline void *tc_string_put(void *to, const void *string)
{
	const tc_word *from = string;
	tc_word *at = to;

	while (!tc_word_nuls(*at++ = *from++))
		;
	return at;
}

/* For lowered code. Only tc_string_copy() lets its result be one of its operands. */
void *tc_string_copy(char *to, const char *from); /* as tc_string_put() */
s64 tc_string_compare(const char *a, const char *b);
void tc_string_concat(struct tc_context *context, char *to, const char *a, const char *b);
void tc_string_append(struct tc_context *context, char *to, const char *tail);
