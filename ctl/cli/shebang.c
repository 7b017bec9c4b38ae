// SPDX-License-Identifier: GPL-2.0-or-later
#include <string.h>
#include <sys/auxv.h>

#include "base/vec.h"
#include "ctl/cli/shebang.h"

void shebang_split(struct arena *arena, int *argc, char ***argv)
{
	/* This is the path that execve() was given: the script's, if we are its interpreter. */
	const char *executed = (const char *)getauxval(AT_EXECFN);
	char **given = *argv, *rest;
	VEC(char *) words = {};

	if (*argc < 3 || !executed || strcmp(executed, given[2]) != 0 ||
	    strcmp(executed, given[0]) == 0)
		return;

	VEC_PUSH_IN(arena, &words, given[0]);
	rest = arena_strdup(arena, given[1]);
	for (char *word; (word = strsep(&rest, " \t\r"));)
		if (*word)
			VEC_PUSH_IN(arena, &words, word);
	for (int i = 2; i <= *argc; i++)
		VEC_PUSH_IN(arena, &words, given[i]);

	*argc = (int)words.count - 1;
	*argv = words.items;
}
