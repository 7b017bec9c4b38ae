// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/config/match.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include "base/cleanup.h"
#include "lib/config/value.h"

#define OPERATOR_CHARACTERS "<>=!$"
#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* systemd's name first, then those of the kernel and of Debian. */
static const char *const architectures[][3] = {
	{ "x86-64", "x86_64", "amd64" },
	{ "arm64", "aarch64", "arm64" },
	{ "x86", "i686", "i386" },
	{ "arm", "armv7l", "armhf" },
	{ "ppc64-le", "ppc64le", "ppc64el" },
	{ "s390x", "s390x", "s390x" },
	{ "riscv64", "riscv64", "riscv64" },
	{ "loongarch64", "loongarch64", "loong64" },
};

static const char *architecture_called(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(architectures); i++)
		for (size_t j = 0; j < ARRAY_SIZE(*architectures); j++)
			if (!strcmp(architectures[i][j], name))
				return architectures[i][0];
	return NULL;
}

int match_add_architectures(const char *value, struct arena *arena, string_list *list,
			    struct error *error)
{
	string_list words = { 0 };
	int err = value_split_patterns(value, arena, &words, error);

	if (err)
		return err;
	VEC_FOR_EACH(word, &words) {
		bool is_negated = **word == '!';
		const char *name = architecture_called(*word + is_negated);

		if (!name)
			return error_set(error, -EINVAL,
					 "'%s' is no architecture, such as x86-64 or arm64", *word);
		VEC_PUSH_IN(arena, list, arena_printf(arena, "%s%s", is_negated ? "!" : "", name));
	}
	return 0;
}

/* Compares the numbers or words at the front, and steps over them. A number is above a word. */
static int compare_parts(const char **a, const char **b)
{
	bool is_number = isdigit((unsigned char)**a);

	if (is_number != !!isdigit((unsigned char)**b))
		return is_number ? 1 : -1;

	const char *left = *a + (is_number ? strspn(*a, "0") : 0);
	const char *right = *b + (is_number ? strspn(*b, "0") : 0);
	int left_length = (int)strspn(left, is_number ? DIGITS : LETTERS);
	int right_length = (int)strspn(right, is_number ? DIGITS : LETTERS);
	int order = strncmp(left, right, min_t(int, left_length, right_length));

	*a = left + left_length;
	*b = right + right_length;
	return is_number ? (left_length - right_length) ?: order :
	       order	 ?:
			   left_length - right_length;
}

static int compare_versions(const char *a, const char *b)
{
	int order = 0;

	while (!order) {
		a += strcspn(a, DIGITS LETTERS);
		b += strcspn(b, DIGITS LETTERS);
		if (!*a || !*b)
			return !!*a - !!*b;
		order = compare_parts(&a, &b);
	}
	return order;
}

static int compare_with_glob(const char *text, const char *pattern)
{
	return fnmatch(pattern, text, 0) != 0;
}

static const struct comparison {
	const char *symbol;
	int (*compare)(const char *actual, const char *wanted);
	bool if_below, if_equal, if_above;
} comparisons[] = {
	{ "<", compare_versions, true, false, false },
	{ "<=", compare_versions, true, true, false },
	{ "==", compare_versions, false, true, false },
	{ "<>", compare_versions, true, false, true },
	{ ">=", compare_versions, false, true, true },
	{ ">", compare_versions, false, false, true },
	{ "=", strcmp, false, true, false },
	{ "!=", strcmp, true, false, true },
	{ "$=", compare_with_glob, false, true, false },
	{ "!$=", compare_with_glob, true, false, true },
	{ "", compare_with_glob, false, true, false },
};

/* NULL unless the expression is an operator, or none, followed by something. */
static const struct comparison *comparison_in(const char *expression)
{
	size_t length = strspn(expression, OPERATOR_CHARACTERS);

	for (size_t i = 0; i < ARRAY_SIZE(comparisons) && expression[length]; i++)
		if (strlen(comparisons[i].symbol) == length &&
		    !strncmp(comparisons[i].symbol, expression, length))
			return &comparisons[i];
	return NULL;
}

static bool satisfies(const char *actual, const char *expression)
{
	const struct comparison *how = comparison_in(expression);
	int order = how->compare(actual, expression + strlen(how->symbol));

	return order < 0 ? how->if_below : order ? how->if_above : how->if_equal;
}

static bool is_operator_character(char character)
{
	return character && strchr(OPERATOR_CHARACTERS, character);
}

/* Joins an operator that stands apart to what follows it, and if has_names to what precedes it. */
static int split_expressions(const char *value, bool has_names, struct arena *arena,
			     string_list *expressions, struct error *error)
{
	string_list words = { 0 };
	int err = value_split_words(value, arena, &words, error);

	for (size_t i = 0; !err && i < words.count; i++) {
		const char *text = words.items[i];

		for (int joined = 0; joined < 2 && *text && i + 1 < words.count; joined++)
			if (is_operator_character(text[strlen(text) - 1]) ||
			    (has_names && is_operator_character(*words.items[i + 1])))
				text = arena_printf(arena, "%s%s", text, words.items[++i]);
		VEC_PUSH_IN(arena, expressions, text);
	}
	return err;
}

int match_add_versions(const char *value, struct arena *arena, string_list *list,
		       struct error *error)
{
	string_list expressions = { 0 };
	int err = split_expressions(value, false, arena, &expressions, error);

	if (err)
		return err;
	VEC_FOR_EACH(expression, &expressions) {
		if (!comparison_in(*expression) || strpbrk(*expression, ",# "))
			return error_set(error, -EINVAL,
					 "'%s' is no test of a version, such as >=6.1 or 6.12.*",
					 *expression);
		VEC_PUSH_IN(arena, list, *expression);
	}
	return 0;
}

static size_t name_length(const char *expression)
{
	return strspn(expression, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS);
}

int match_add_os_releases(const char *value, struct arena *arena, string_list *list,
			  struct error *error)
{
	string_list expressions = { 0 };
	int err = split_expressions(value, true, arena, &expressions, error);

	if (err)
		return err;
	VEC_FOR_EACH(expression, &expressions) {
		const char *test = *expression + name_length(*expression);

		if (test == *expression || !is_operator_character(*test) || !comparison_in(test))
			return error_set(error, -EINVAL,
					 "'%s' is no test of os-release, such as ID=debian or "
					 "VERSION_ID>=12",
					 *expression);
		VEC_PUSH_IN(arena, list, *expression);
	}
	return 0;
}

/* A field that is missing is empty. */
static bool os_release_satisfies(const char *text, const char *expression)
{
	AUTO(arena_release) struct arena arena = { 0 };
	size_t length = name_length(expression);
	char *rest = arena_strdup(&arena, text);
	string_list words = { 0 };

	for (const char *line; (line = strsep(&rest, "\n"));)
		if (!strncmp(line, expression, length) && line[length] == '=')
			value_split_words(line + length + 1, &arena, &words, NULL);
	return satisfies(words.count ? words.items[words.count - 1] : "", expression + length);
}

/* No negated pattern may fit either name, and of the others, if there are any, one must. */
static bool is_selected(const string_list *patterns, const char *name, const char *other_name)
{
	bool is_asked = false, is_named = false;

	VEC_FOR_EACH(pattern, patterns) {
		bool is_negated = **pattern == '!';
		bool fits = !fnmatch(*pattern + is_negated, name, FNM_CASEFOLD) ||
			    !strcasecmp(*pattern + is_negated, other_name);

		if (is_negated && fits)
			return false;
		is_asked |= !is_negated;
		is_named |= fits;
	}
	return is_named || !is_asked;
}

const char *match_exclusion(const struct match *match, const struct host_facts *host)
{
	const char *architecture = architecture_called(host->machine) ?: host->machine;

	if (!is_selected(&match->hosts, host->hostname, host->machine_id))
		return "Host";
	if (!is_selected(&match->architectures, architecture, architecture))
		return "Architecture";
	VEC_FOR_EACH(expression, &match->kernel_versions)
		if (!satisfies(host->kernel_version, *expression))
			return "KernelVersion";
	VEC_FOR_EACH(expression, &match->os_releases)
		if (!os_release_satisfies(host->os_release, *expression))
			return "OSRelease";
	return NULL;
}
