// SPDX-License-Identifier: GPL-2.0-or-later
/* Built-ins on strings. */
#include "runtime/builtins/core.h"
#include "runtime/exec/run.h"
#include "runtime/exec/string.h"

s64 tc_builtin_strlen(struct tc_context *context, const char *string)
{
	return strlen(string);
}

void tc_builtin_substr(struct tc_context *context, char *result, const char *string, s64 start,
		       s64 length)
{
	struct tc_sink sink = TC_SINK(result, context->string_size);
	s64 whole = strlen(string);

	if (start >= 0 && start < whole && length > 0)
		tc_sink_add(&sink, string + start, min_t(s64, length, whole - start));
	tc_sink_end(&sink);
}

s64 tc_builtin_stringat(struct tc_context *context, const char *string, s64 position)
{
	if ((u64)position < strlen(string))
		return (u8)string[position];
	tc_raise(context, "stringat: position %lld is out of bounds", position);
	return 0;
}

/* strstr(), whose time can be the product of the lengths. NULL too if the lane fails. */
static const char *find(struct tc_context *context, const char *string, const char *part)
{
	for (;; string++) {
		size_t same = 0;

		while (part[same] && string[same] == part[same])
			same++;
		if (!part[same])
			return string;
		if (!string[same] || !tc_spend(tc_lane_of(context), 14 + 7 * same))
			return NULL;
	}
}

s64 tc_builtin_strpos(struct tc_context *context, const char *string, const char *part)
{
	const char *found = find(context, string, part);

	return found ? found - string : -1;
}

void tc_builtin_str_replace(struct tc_context *context, char *result, const char *string,
			    const char *part, const char *replacement)
{
	struct tc_sink sink = TC_SINK(result, context->string_size);
	size_t part_length = strlen(part), replacement_length = strlen(replacement);
	const char *found;

	while (*part && tc_sink_room(&sink) && (found = find(context, string, part)) &&
	       tc_spend(tc_lane_of(context), 120 + 12 * part_length + replacement_length)) {
		tc_sink_add(&sink, string, found - string);
		tc_sink_add(&sink, replacement, replacement_length);
		string = found + part_length;
	}
	tc_sink_add(&sink, string, strlen(string));
	tc_sink_end(&sink);
}

/* 36 for what is no digit in any base. */
static int digit_value(char digit)
{
	if (digit >= '0' && digit <= '9')
		return digit - '0';
	digit |= 'a' - 'A';
	return digit >= 'a' && digit <= 'z' ? digit - 'a' + 10 : 36;
}

/* Wraps rather than saturates, so that kernel addresses can be read. */
s64 tc_builtin_strtol(struct tc_context *context, const char *string, s64 base)
{
	bool negative = *string == '-';
	u64 value = 0;

	string += negative;
	if ((base == 0 || base == 16) && string[0] == '0' &&
	    (string[1] == 'x' || string[1] == 'X')) {
		string += 2;
		base = 16;
	}
	if (!base)
		base = *string == '0' ? 8 : 10;
	for (; base <= 36 && digit_value(*string) < base; string++)
		value = value * base + digit_value(*string);
	return negative ? -value : value;
}

/* The length of the text's start whose bytes are all in the set, or all not in it. */
static size_t span(const char *text, const u64 set[4], bool is_in)
{
	const u8 *at = (const u8 *)text;

	while (*at && (set[*at / 64] >> *at % 64 & 1) == is_in)
		at++;
	return at - (const u8 *)text;
}

void tc_builtin_tokenize(struct tc_context *context, char *result, const char *input,
			 const char *delimiters)
{
	struct tc_lane *lane = tc_lane_of(context);
	size_t length = 0, skipped;
	u64 set[4] = {};

	for (const u8 *at = (const u8 *)delimiters; *at; at++)
		set[*at / 64] |= 1ULL << *at % 64;
	if (*input) {
		tc_string_put(lane->tokens, input);
		lane->next_token = lane->tokens;
	}
	if (lane->next_token) {
		skipped = span(lane->next_token, set, true);
		tc_charge(lane, 12 * skipped);
		lane->next_token += skipped;
		length = span(lane->next_token, set, false);
		memcpy(result, lane->next_token, length);
		/* The delimiter is consumed, though the next call may name others. */
		lane->next_token += length + !!lane->next_token[length];
	}
	result[length] = 0;
}
