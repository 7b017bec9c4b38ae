/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Values as systemd writes them. Each parser returns false, and leaves ret alone, on bad text. */
#pragma once

#include "translator/translate.h"

#define PPM_PER_PERCENT 10000U

bool value_parse_boolean(const char *text, bool *ret);
bool value_parse_count(const char *text, u64 *ret);
/* "4096", "16M", "1.5G": the suffixes K, M, G and T are powers of 1024. */
bool value_parse_size(const char *text, u64 *ret);
/* "1%", "0.25%", in parts per million. */
bool value_parse_percent(const char *text, u64 *ret);
/* Appends the words of text. Quotes keep spaces in a word, and a backslash escapes as in C. */
int value_split_words(const char *text, struct arena *arena, string_list *words,
		      struct error *error);
/* Likewise for names or globs, each of which a leading "!" may negate. */
int value_split_patterns(const char *text, struct arena *arena, string_list *patterns,
			 struct error *error);
