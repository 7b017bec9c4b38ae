// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/config/folders.h"

#include "base/cleanup.h"
#include "base/files.h"
#include "base/table.h"
#include "base/transient.h"

#define MAX_FILES_IN_FOLDER 16384

string_list config_folders(struct arena *arena)
{
	static const char *const tops[] = { "/etc", "/run", "/usr/local/lib", "/usr/lib" };
	string_list folders = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(tops); i++)
		VEC_PUSH_IN(arena, &folders, arena_printf(arena, "%s/tracectl/traces.d", tops[i]));
	return folders;
}

static int compare_file_names(const void *a, const void *b)
{
	return strcmp(basename(*(const char *const *)a), basename(*(const char *const *)b));
}

static void sort_by_file_name(string_list *paths, size_t from)
{
	if (paths->count > from)
		qsort(paths->items + from, paths->count - from, sizeof(*paths->items),
		      compare_file_names);
}

int config_list_folder(int root, const char *folder, struct arena *arena, string_list *paths,
		       struct error *error)
{
	/* Each file is judged when it is opened, so that the refusal names it. */
	AUTO(closep)
	int fd = trusted_open(&(struct trust){ .root = root, .trusts_anyone = true }, folder, NULL);
	AUTO(closedirp) DIR *listing = fd < 0 ? NULL : fdopendir(fd);
	int err = fd < 0 ? fd : listing ? 0 : -errno;
	size_t first = paths->count;

	if (listing)
		fd = -1;
	while (listing && !err) {
		errno = 0;

		const struct dirent *entry = readdir(listing);
		err = paths->count - first > MAX_FILES_IN_FOLDER ? -E2BIG : -errno;
		if (!entry)
			break;
		if (entry->d_name[0] != '.')
			VEC_PUSH_IN(arena, paths,
				    arena_printf(arena, "%s/%s", folder, entry->d_name));
	}
	if (err == -E2BIG)
		return error_set(error, err, "%s has more than %d files", folder,
				 MAX_FILES_IN_FOLDER);
	if (err && err != -ENOENT)
		return error_set(error, transient_error_note(err), "cannot list %s: %s", folder,
				 strerror(-err));
	sort_by_file_name(paths, first);
	return 0;
}

int config_list_files(int root, const string_list *folders, const char *subfolder,
		      struct arena *arena, string_list *ret, struct error *error)
{
	string_list all = { 0 }, chosen = { 0 };
	struct table names = { 0 };

	VEC_FOR_EACH(folder, folders) {
		AUTO(freep)
		char *path = xasprintf("%s%s%s", *folder, *subfolder ? "/" : "", subfolder);
		int err = config_list_folder(root, path, arena, &all, error);

		if (err)
			return err;
	}
	VEC_FOR_EACH(path, &all)
		if (has_suffix(*path, CONFIG_SUFFIX) &&
		    !table_put_name(&names, basename(*path), &names))
			VEC_PUSH_IN(arena, &chosen, *path);
	table_release(&names, NULL);
	sort_by_file_name(&chosen, 0);
	*ret = chosen;
	return 0;
}
