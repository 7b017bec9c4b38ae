// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/config/value.h"

#include <ctype.h>
#include <strings.h>

#include "base/cleanup.h"

#define BLANKS " \t"
#define FRACTION_SCALE 1000000

bool value_parse_boolean(const char *text, bool *ret)
{
	static const char *const words[] = { "no", "yes", "false", "true", "off", "on",
					     "0",  "1",	  "n",	   "y",	   "f",	  "t" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (!strcasecmp(text, words[i])) {
			*ret = i % 2;
			return true;
		}
	}
	return false;
}

/* Returns what follows the digits, or NULL. */
static const char *read_whole(const char *text, u64 *ret)
{
	char *end;

	errno = 0;
	*ret = strtoull(text, &end, 10);
	return isdigit((unsigned char)*text) && !errno ? end : NULL;
}

bool value_parse_count(const char *text, u64 *ret)
{
	u64 count;
	const char *end = read_whole(text, &count);

	if (!end || *end)
		return false;
	*ret = count;
	return true;
}

struct decimal {
	u64 whole, millionths;
};

/* Returns the suffix that follows, or NULL. */
static const char *read_decimal(const char *text, struct decimal *ret)
{
	u64 location = FRACTION_SCALE;

	ret->millionths = 0;
	text = read_whole(text, &ret->whole);
	if (!text)
		return NULL;
	if (*text == '.' && isdigit((unsigned char)text[1])) {
		for (text++; isdigit((unsigned char)*text); text++) {
			location /= 10;
			if (!location)
				return NULL;
			ret->millionths += (*text - '0') * location;
		}
	}
	return text + strspn(text, BLANKS);
}

/* Rounds up, so that a small amount does not become none. */
static bool scale(const struct decimal *number, u64 unit, u64 *ret)
{
	u64 part = (number->millionths * unit + FRACTION_SCALE - 1) / FRACTION_SCALE, total;

	if (__builtin_mul_overflow(number->whole, unit, &total) ||
	    __builtin_add_overflow(total, part, &total))
		return false;
	*ret = total;
	return true;
}

bool value_parse_size(const char *text, u64 *ret)
{
	static const char units[] = "BKMGT";
	struct decimal number;
	const char *suffix = read_decimal(text, &number);
	const char *unit = suffix ? strchr(units, *suffix ?: 'B') : NULL;

	return unit && (!*suffix || !suffix[1]) && scale(&number, 1ULL << 10 * (unit - units), ret);
}

bool value_parse_percent(const char *text, u64 *ret)
{
	struct decimal number;
	const char *suffix = read_decimal(text, &number);

	return suffix && !strcmp(suffix, "%") && scale(&number, PPM_PER_PERCENT, ret);
}

/* Returns the character that a backslash and this one stand for, or 0. */
static char unescape(char letter)
{
	static const char letters[] = "abfnrstv\\\"' ", meanings[] = "\a\b\f\n\r \t\v\\\"' ";
	const char *found = strchr(letters, letter);

	return found ? meanings[found - letters] : '\0';
}

static int read_word(const char **text, struct buffer *word, struct error *error)
{
	const char *at = *text;
	char quote = '\0';

	for (; *at && (quote || !strchr(BLANKS, *at)); at++) {
		char next = *at;

		if (next == quote || (!quote && (next == '"' || next == '\''))) {
			quote = quote ? '\0' : next;
			continue;
		}
		if (next == '\\')
			next = unescape(*++at);
		if (!next)
			return error_set(error, -EINVAL,
					 "unknown escape; write \\\\ for a backslash");
		buffer_add(word, &next, 1);
	}
	if (quote)
		return error_set(error, -EINVAL, "the closing %c is missing", quote);
	*text = at;
	return 0;
}

int value_split_words(const char *text, struct arena *arena, string_list *words,
		      struct error *error)
{
	while (*(text += strspn(text, BLANKS))) {
		AUTO(buffer_release) struct buffer word = { 0 };
		int err = read_word(&text, &word, error);

		if (err)
			return err;
		VEC_PUSH_IN(arena, words, arena_strdup(arena, buffer_text(&word)));
	}
	return 0;
}

/* No name has a space in it, so quotes join nothing. */
int value_split_patterns(const char *text, struct arena *arena, string_list *patterns,
			 struct error *error)
{
	char *rest = arena_strdup(arena, text);

	for (const char *word; (word = strsep(&rest, BLANKS "\"'"));) {
		if (!strcmp(word, "!") || strpbrk(word, ",;"))
			return error_set(
				error, -EINVAL,
				"'%s' is no name; put spaces between names, and none after a !",
				word);
		if (*word)
			VEC_PUSH_IN(arena, patterns, word);
	}
	return 0;
}
