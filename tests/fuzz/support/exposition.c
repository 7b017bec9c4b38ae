// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/fuzz/support/exposition.h"

#include <locale.h>
#include <wchar.h>

#include "base/table.h"
#include "base/vec.h"
#include "tests/fuzz/support/fuzz.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
#define DIGITS "0123456789"

struct checker {
	struct arena arena;
	struct table families, series;
	const char *family, *type;
	const char *line, *at;
};

void require_printable(const char *text, size_t size, const char *allowed)
{
	mbstate_t state = {};
	wchar_t character;

	require(setlocale(LC_CTYPE, "C.UTF-8"));
	for (size_t at = 0, length; at < size; at += length) {
		length = mbrtowc(&character, text + at, size - at, &state);
		require(length && length <= 4 && character <= 0x10ffff, "at byte %zu", at);
		require((character >= ' ' && (character < 0x7f || character >= 0xa0)) ||
				(length == 1 && strchr(allowed, text[at])),
			"at byte %zu", at);
	}
}

static bool skip(struct checker *checker, const char *text)
{
	bool is_there = !strncmp(checker->at, text, strlen(text));

	checker->at += is_there ? strlen(text) : 0;
	return is_there;
}

static const char *take_name(struct checker *checker, const char *characters)
{
	size_t length = strspn(checker->at, characters);

	require(length && !strchr(DIGITS, *checker->at), "%s", checker->line);
	checker->at += length;
	return arena_strndup(&checker->arena, checker->at - length, length);
}

static void require_number(const struct checker *checker, const char *text)
{
	char *end;

	strtod(text, &end);
	require(*text && !*end && !strpbrk(text, "xX "), "%s", checker->line);
}

static const char *take_label_value(struct checker *checker)
{
	require(skip(checker, "=\""), "%s", checker->line);

	const char *start = checker->at;
	for (; *checker->at != '"'; checker->at++) {
		require(*checker->at, "%s", checker->line);
		if (*checker->at == '\\')
			require(*++checker->at && strchr("\\\"n", *checker->at), "%s",
				checker->line);
	}
	return arena_strndup(&checker->arena, start, checker->at++ - start);
}

static int compare_texts(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* The label that a sample of this name must have a number in; or NULL. */
static const char *bound_of(const struct checker *checker, const char *name)
{
	const char *suffix = name + strlen(checker->family);
	bool is_histogram = !strcmp(checker->type, "histogram");

	require(!strncmp(name, checker->family, strlen(checker->family)), "%s", checker->line);
	if (!is_histogram && strcmp(checker->type, "summary") != 0) {
		require(!*suffix, "%s", checker->line);
		return NULL;
	}
	if (!strcmp(suffix, "_sum") || !strcmp(suffix, "_count") || !strcmp(suffix, "_created"))
		return NULL;
	require(!strcmp(suffix, is_histogram ? "_bucket" : ""), "%s", checker->line);
	return is_histogram ? "le" : "quantile";
}

/* A series is known by its labels in any order, and an empty label is the same as none. */
static void check_sample(struct checker *checker)
{
	const char *name = take_name(checker, LETTERS DIGITS ":"), *bound = bound_of(checker, name);
	AUTO(buffer_release) struct buffer identity = {};
	VEC(const char *) labels = {};
	struct table names = {};

	for (bool has_more = skip(checker, "{"); has_more; has_more = !skip(checker, "}")) {
		require(!names.count || skip(checker, ","), "%s", checker->line);

		const char *label = take_name(checker, LETTERS DIGITS);
		const char *value = take_label_value(checker);
		require(strncmp(label, "__", 2) != 0 && !table_put_name(&names, label, checker),
			"%s", checker->line);
		if (bound && !strcmp(label, bound)) {
			require_number(checker, value);
			value = arena_printf(&checker->arena, "%a", strtod(value, NULL) + 0.0);
		}
		if (*value)
			VEC_PUSH_IN(&checker->arena, &labels,
				    arena_printf(&checker->arena, "%s=\"%s\"", label, value));
	}
	require(skip(checker, " ") && (!bound || table_get_name(&names, bound)), "%s",
		checker->line);
	require_number(checker, checker->at);
	table_release(&names, NULL);

	if (labels.count)
		qsort(labels.items, labels.count, sizeof(*labels.items), compare_texts);
	buffer_add_text(&identity, name);
	VEC_FOR_EACH(label, &labels)
		buffer_printf(&identity, " %s", *label);
	require(!table_put_name(&checker->series, identity.data, checker), "%s", checker->line);
}

static void check_help(struct checker *checker)
{
	checker->family = take_name(checker, LETTERS DIGITS ":");
	checker->type = "";
	require(!table_put_name(&checker->families, checker->family, checker) &&
			skip(checker, " ") && !strchr(checker->at, '\\'),
		"%s", checker->line);
}

static void check_type(struct checker *checker)
{
	require(!*checker->type && skip(checker, checker->family) && skip(checker, " "), "%s",
		checker->line);
	checker->type = checker->at;
	require((skip(checker, "counter") || skip(checker, "gauge") || skip(checker, "summary") ||
		 skip(checker, "histogram")) &&
			!*checker->at,
		"%s", checker->line);
}

size_t require_valid_exposition(const struct buffer *text)
{
	struct checker checker = { .family = "", .type = "" };
	char *rest = arena_strdup(&checker.arena, buffer_text(text));
	size_t samples = 0;

	require_printable(text->data, text->size, "\n");
	while (checker.line = checker.at = strsep(&rest, "\n"),
	       strcmp(checker.line, "# EOF") != 0) {
		require(rest);
		if (skip(&checker, "# HELP ")) {
			check_help(&checker);
		} else if (skip(&checker, "# TYPE ")) {
			check_type(&checker);
		} else {
			check_sample(&checker);
			samples++;
		}
	}
	require(rest && !*rest);
	table_release(&checker.families, NULL);
	table_release(&checker.series, NULL);
	arena_release(&checker.arena);
	return samples;
}
