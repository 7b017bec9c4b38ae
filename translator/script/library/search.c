// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The tapsets that applications install for SystemTap. They can be large, and SystemTap's own may
 * lie among them. So they are looked at only for a name that is otherwise unknown, and never
 * replace ours.
 */
#include "base/cleanup.h"
#include "translator/script/library/library.h"

static const char *const search_path[] = { "/usr/local/share/systemtap/tapset",
					   "/usr/share/systemtap/tapset" };

static void list_installed(struct translation *t)
{
	for (size_t i = 0; i < ARRAY_SIZE(search_path); i++) {
		string_list paths = library_list_folder(t, search_path[i]);

		/* That subfolder has the bulk of SystemTap's own, which is written in C. */
		VEC_FOR_EACH(path, &paths) {
			if (strncmp(*path + strlen(search_path[i]), "/linux/", 7) != 0)
				T_PUSH(t, &t->library->installed, *path);
		}
	}
}

/* Whether "function WORD" or "probe WORD... =" occurs. The parser has the last word. */
static bool seems_to_define(const char *text, const char *word, enum definition_kind kind)
{
	const char *keyword = kind == DEFINES_ALIAS ? "probe" : "function";
	size_t length = strlen(word);

	for (const char *at = text; (at = strstr(at, keyword));) {
		at += strlen(keyword);
		at += strspn(at, " \t\n");
		if (!strncmp(at, word, length) && !is_word_character(at[length]) &&
		    (kind != DEFINES_ALIAS || at[strcspn(at, "={(")] == '='))
			return true;
	}
	return false;
}

static bool load_if_defining(struct translation *t, const char *path, const char *word,
			     enum definition_kind kind)
{
	AUTO(buffer_release) struct buffer text = {};

	if (library_read_file(t, path, &text) || !seems_to_define(buffer_text(&text), word, kind))
		return false;
	library_add_file(t, path, &text, false);
	return true;
}

/* Each search reads every file, so a script with many unknown names gets only so many. */
static bool note_search(struct translation *t, const char *word, enum definition_kind kind)
{
	enum { MAX_SEARCHES = 64 };
	string_list *searched = &t->library->searched;

	if (searched->count == MAX_SEARCHES)
		return false;

	const char *key = arena_printf(&t->arena, "%d %s", kind, word);
	VEC_FOR_EACH(earlier, searched) {
		if (!strcmp(*earlier, key))
			return false;
	}
	T_PUSH(t, searched, key);
	return true;
}

/* Optional points below these often have no match, and that is no reason to search. */
static bool is_never_alias(const char *word)
{
	return strchr(word, '(') || !strcmp(word, "kernel");
}

bool library_search(struct translation *t, const char *word, enum definition_kind kind)
{
	struct library *library = t->library;
	size_t before, left = 0;

	if ((kind == DEFINES_ALIAS && is_never_alias(word)) || !note_search(t, word, kind))
		return false;
	if (library->searched.count == 1)
		list_installed(t);

	before = library->installed.count;
	VEC_FOR_EACH(path, &library->installed) {
		if (!load_if_defining(t, *path, word, kind))
			library->installed.items[left++] = *path;
	}
	library->installed.count = left;
	return left != before;
}
