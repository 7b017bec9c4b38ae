// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/script/library/syscall_families.h"

#include "translator/script/library/library.h"

#define ORIGINAL "syscall."

static const char *const prefixes[] = { "nd_", "nd2_", "tp_" };

static struct point point_named(struct translation *t, const char *name, struct location at)
{
	struct point point = { .at = at };
	char *rest = arena_strdup(&t->arena, name);

	for (char *word; (word = strsep(&rest, "."));)
		T_PUSH(t, &point.components, ((struct point_component){ .name = word }));
	return point;
}

static void define(struct translation *t, const char *prefix, const struct name *original)
{
	if (!original || !original->in_tapset ||
	    strncmp(original->text, ORIGINAL, strlen(ORIGINAL)) != 0)
		return;

	const char *text = arena_printf(&t->arena, "%s%s", prefix, original->text);
	struct name *name = name_intern(t, text, strlen(text));
	for (const struct definition *old = name->definitions; old; old = old->next) {
		if (old->file->origin == SOURCE_TAPSET)
			return;
	}

	const struct location *at = library_excerpt(t, original->in_tapset->entry);
	if (!at)
		return;

	struct definition *alias = T_NEW(t, struct definition);
	definition_list list = {};
	*alias = (struct definition){
		.kind = DEFINES_ALIAS, .name = name, .file = at->source, .at = at
	};
	T_PUSH(t, &alias->points, point_named(t, original->text, *at));
	T_PUSH(t, &list, alias);
	library_add(t, &list);
}

static void define_matching(struct translation *t, const char *prefix, const char *pattern)
{
	const char *first = arena_printf(&t->arena, "%.*s", (int)strcspn(pattern, "."), pattern);

	if (!point_name_matches(first, arena_printf(&t->arena, "%ssyscall", prefix)))
		return;
	/* The list grows meanwhile. */
	for (size_t i = 0, count = library_aliases(t)->count; i < count; i++)
		define(t, prefix, t->library->aliases.items[i]);
}

void syscall_families_define(struct translation *t, const char *pattern)
{
	bool has_wildcard = strchr(pattern, '*');

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		size_t length = strlen(prefixes[i]);

		if (has_wildcard)
			define_matching(t, prefixes[i], pattern);
		else if (!strncmp(pattern, prefixes[i], length))
			define(t, prefixes[i], library_find_alias(t, pattern + length));
	}
}
