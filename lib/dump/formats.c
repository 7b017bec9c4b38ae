// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/dump/formats.h"

#include "base/cleanup.h"
#include "lib/dump/profile.h"

const struct dump_format dump_formats[] = {
#define X(name, suffix, writer, flags, help) { name, suffix, writer, flags, help },
	DUMP_FORMATS(X)
#undef X
		{},
};

static const char *const format_names[] = {
#define X(name, ...) name,
	DUMP_FORMATS(X)
#undef X
		NULL,
};

static const char *const weight_names[] = { [WEIGHT_SUM] = "sum", [WEIGHT_COUNT] = "count", NULL };

/* Returns the word's index. */
static int find_word(const char *const *words, const char *word, const char *what,
		     struct error *error)
{
	AUTO(buffer_release) struct buffer all = {};

	for (int i = 0; words[i]; i++) {
		if (!strcmp(words[i], word))
			return i;
		buffer_printf(&all, "%s%s", !i ? "" : words[i + 1] ? ", " : " or ", words[i]);
	}
	return error_set(error, -EINVAL, "'%s' is not a %s; use %s", word, what, all.data);
}

int dump_request_parse(const char *global, const char *format, const char *weight,
		       struct dump_request *ret, struct error *error)
{
	int format_index = find_word(format_names, format, "format", error);
	int weight_index =
		format_index < 0 ? format_index : find_word(weight_names, weight, "weight", error);

	if (weight_index < 0)
		return weight_index;
	*ret = (struct dump_request){ .global = *global ? global : NULL,
				      .format = &dump_formats[format_index],
				      .weight = weight_index };
	return 0;
}

static bool is_profile_of_stacks(const struct dump_global *global)
{
	return dump_is_profile(global) && dump_has_stack_keys(global);
}

static bool holds_no_stacks(const struct dump_global *global)
{
	return !dump_holds_stacks(global);
}

static int select_all(struct dump *dump, const struct dump_request *request, struct error *error)
{
	if (!(request->format->flags & DUMP_PROFILES_ONLY))
		dump_select_all(dump, request->without_stacks ? holds_no_stacks : NULL);
	else if (!dump_select_all(dump, is_profile_of_stacks) &&
		 !dump_select_all(dump, dump_is_profile))
		return error_set(error, -EINVAL,
				 "--format=%s needs an array of numbers or aggregates, such as "
				 "counts[ubacktrace()], and trace '%s' has none",
				 request->format->name, dump->info.name);
	return 0;
}

int dump_select(struct dump *dump, const struct dump_request *request, struct error *error)
{
	int err = request->global ? dump_select_named(dump, request->global, error) :
				    select_all(dump, request, error);

	dump->weight = request->weight;
	if (err || !(request->format->flags & DUMP_PROFILES_ONLY))
		return err;
	VEC_FOR_EACH(global, &dump->globals)
		if (global->is_selected && !dump_is_profile(global))
			return error_set(
				error, -EINVAL,
				"--format=%s needs an array of numbers or aggregates, and '%s' is not one",
				request->format->name, global->name);
	return 0;
}
