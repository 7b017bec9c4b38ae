// SPDX-License-Identifier: GPL-2.0-or-later
/* Finding and reading the .stp and .stpm files of the tapset and of the -I folders. */
#include <fcntl.h>

#include "base/cleanup.h"
#include "base/files.h"
#include "translator/request/architecture.h"
#include "translator/script/library/library.h"
#include "translator/script/library/omitted.h"
#include "translator/script/parse/parse.h"

enum { MAX_FOLDER_DEPTH = 4 };

struct folder_search {
	struct translation *t;
	const struct opener *opener;
	string_list paths;
};

/* Tapsets keep what is for one architecture or runtime in a folder of that name. */
static bool is_for_others(const struct translation *t, const char *folder)
{
	static const char *const names[] = { "arm",  "arm64",	"bpf",	 "dyninst", "i386",  "ia64",
					     "mips", "powerpc", "riscv", "s390",    "x86_64" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (!strcmp(folder, names[i]))
			return strcmp(folder, request_architecture(t->request)) != 0;
	}
	return false;
}

static int list_folder(struct folder_search *search, const char *folder, u32 depth)
{
	AUTO(closep) int fd = opener_open(search->opener, folder);

	if (fd < 0)
		return fd;

	AUTO(closedirp) DIR *dir = fdopendir(fd);
	if (!dir)
		return -errno;
	(void)MOVE_FD(fd);

	for (const struct dirent *entry; (entry = readdir(dir));) {
		if (entry->d_name[0] == '.')
			continue;

		char *path =
			arena_alloc(&search->t->arena, strlen(folder) + strlen(entry->d_name) + 2);
		stpcpy(stpcpy(stpcpy(path, folder), "/"), entry->d_name);
		if (has_suffix(path, ".stp") || has_suffix(path, ".stpm"))
			T_PUSH(search->t, &search->paths, path);
		else if ((entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN) &&
			 depth < MAX_FOLDER_DEPTH && !is_for_others(search->t, entry->d_name))
			list_folder(search, path, depth + 1);
	}
	return 0;
}

/* Macros must be known before the files that use them are parsed. */
static int compare_paths(const void *a, const void *b)
{
	const char *left = *(const char *const *)a, *right = *(const char *const *)b;

	return has_suffix(right, ".stpm") - has_suffix(left, ".stpm") ?: strcmp(left, right);
}

static void sort_paths(string_list *paths)
{
	if (paths->count)
		qsort(paths->items, paths->count, sizeof(const char *), compare_paths);
}

static void open_tapset(struct translation *t)
{
	struct folder_search search = { .t = t, .opener = &direct_opener };
	const char *folder = t->host->tapset_folder;
	int err = folder ? list_folder(&search, folder, 0) : 0;

	if (err)
		report_error(t, NULL, "cannot read the tapset in %s: %s", folder, strerror(-err));
	sort_paths(&search.paths);
	tapset_open(t, &search.paths);
	t->library->is_parsed = arena_alloc(&t->arena, t->library->index->count * sizeof(bool));
}

static const struct opener *opener_of_includes(const struct translation *t)
{
	return t->host->system ? &direct_opener : t->host->opener;
}

string_list library_list_folder(struct translation *t, const char *folder)
{
	struct folder_search search = { .t = t, .opener = opener_of_includes(t) };

	list_folder(&search, folder, 0);
	sort_paths(&search.paths);
	return search.paths;
}

int library_read_file(struct translation *t, const char *path, struct buffer *to)
{
	AUTO(closep) int fd = opener_open(opener_of_includes(t), path);

	return fd < 0 ? fd : buffer_read_fd(to, fd, MAX_SOURCE_SIZE);
}

/*
 * A folder may hold files that have nothing to do with this script, so a bad one is only skipped.
 */
void library_add_file(struct translation *t, const char *path, const struct buffer *text,
		      bool may_replace)
{
	struct source *file = source_new(&t->arena, path, SOURCE_INCLUDED, text->data, text->size);
	struct location whole = source_whole(file);
	definition_list definitions = {}, kept = {};

	file->exports_macros = has_suffix(path, ".stpm");
	t->diagnostics.errors_are_warnings = true;
	if (parse_definitions(t, &whole, &definitions)) {
		report_note(t, NULL, "%s is left out", path);
		definitions.count = 0;
	}
	VEC_FOR_EACH(each, &definitions) {
		if (may_replace || !(*each)->name || !library_is_own(t, (*each)->name))
			T_PUSH(t, &kept, *each);
	}
	library_add(t, &kept);
	t->diagnostics.errors_are_warnings = false;
}

static int read_included_file(struct translation *t, const char *path)
{
	AUTO(buffer_release) struct buffer text = {};
	int err = library_read_file(t, path, &text);

	if (err)
		return err;
	if (text.size && (text.size != t->request->script_size ||
			  memcmp(text.data, t->request->script, text.size) != 0))
		library_add_file(t, path, &text, true);
	return 0;
}

static void open_included(struct translation *t)
{
	struct folder_search search = { .t = t, .opener = opener_of_includes(t) };

	VEC_FOR_EACH(folder, &t->request->include_folders) {
		int err = list_folder(&search, *folder, 0);

		if (err)
			report_warning(t, NULL, "cannot read the -I directory %s: %s", *folder,
				       strerror(-err));
	}
	sort_paths(&search.paths);
	for (size_t i = 0; i < search.paths.count; i++) {
		const char *path = search.paths.items[i];
		bool is_repeat = i && !strcmp(path, search.paths.items[i - 1]);
		int err = is_repeat ? 0 : read_included_file(t, path);

		if (err)
			report_warning(t, NULL, "cannot read %s: %s", path, strerror(-err));
	}
}

static void load_macro(struct translation *t, struct name *name)
{
	library_load(t, name, DEFINES_MACRO);
}

static void offer_macros(struct translation *t, struct nearest *nearest)
{
	library_offer_names(t, DEFINES_MACRO, nearest);
}

static const struct macro_library macros = {
	.load = load_macro,
	.explain_omission = omitted_macro,
	.offer_names = offer_macros,
};

void library_open(struct translation *t)
{
	t->library = T_NEW(t, struct library);
	t->macros = &macros;
	open_tapset(t);
	open_included(t);
}
