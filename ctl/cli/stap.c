// SPDX-License-Identifier: GPL-2.0-or-later
#include "ctl/cli/stap.h"

#include <elfutils/libdwfl.h>
#include <fts.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "translator/request/request.h"

#define MAX_RC_SIZE (1U << 20)

/* Under sudo, HOME may be that of a user whom root must not trust. */
static void read_rc_file(struct buffer *to)
{
	const char *folder = getenv("SYSTEMTAP_DIR");
	AUTO(freep)
	char *path = folder ? xasprintf("%s/rc", folder) :
			      xasprintf("%s/.systemtap/rc", getenv("HOME") ?: "/nonexistent");
	AUTO(closep) int fd = opener_open(&direct_opener, path);
	struct stat status;

	if (fd >= 0 && !fstat(fd, &status) && (!status.st_uid || status.st_uid == geteuid()))
		buffer_read_fd(to, fd, MAX_RC_SIZE);
}

void stap_add_rc_options(struct arena *arena, int *argc, char ***argv)
{
	AUTO(buffer_release) struct buffer text = {};
	VEC(char *) words = {};

	read_rc_file(&text);
	if (!text.size)
		return;

	char *rest = arena_strdup(arena, buffer_text(&text));
	VEC_PUSH_IN(arena, &words, **argv);
	for (char *word; (word = strsep(&rest, " \t\r\n"));)
		if (*word)
			VEC_PUSH_IN(arena, &words, word);
	for (int i = 1; i <= *argc; i++)
		VEC_PUSH_IN(arena, &words, (*argv)[i]);
	*argc = (int)words.count - 1;
	*argv = words.items;
}

/* The name may have leading folders. */
static bool is_example(const char *path, const char *name)
{
	size_t length = strlen(path), name_length = strlen(name);

	return length > name_length && path[length - name_length - 1] == '/' &&
	       !strcmp(path + length - name_length, name);
}

int stap_find_example(struct attach_options *options, struct error *error)
{
	char *folders[] = { "/usr/share/systemtap/examples",
			    TRACECTL_DATADIR "/../doc/tracectl/examples", NULL };
	const char *name = options->script_path, *found = NULL;
	FTS *walk = name ? fts_open(folders, FTS_LOGICAL | FTS_NOCHDIR, NULL) : NULL;

	if (!name)
		return error_set(error, -EINVAL, "--example needs the name of a file");
	for (const FTSENT *entry; walk && !found && (entry = fts_read(walk));)
		if (entry->fts_info == FTS_F && is_example(entry->fts_path, name))
			found = arena_strdup(&options->arena, entry->fts_path);
	if (walk)
		fts_close(walk);
	if (!found)
		return error_set(error, -ENOENT, "there is no example '%s' under %s or %s", name,
				 folders[0], folders[1]);
	options->script_path = found;
	return 0;
}

/* Wrappers read the language's version and elfutils' from the first line, and look for features. */
void stap_print_version(void)
{
	printf("Systemtap translator/driver (version " SYSTEMTAP_VERSION "/%s, "
	       "tracectl " TRACECTL_VERSION ")\n"
	       "Copyright (C) 2026 The tracectl project\n"
	       "This is tracectl, under the GNU General Public License, version 2 or later.\n"
	       "tested kernel versions: 6.1 ... 6.12\n"
	       "enabled features: LIBDEBUGINFOD\n",
	       dwfl_version(NULL));
}
