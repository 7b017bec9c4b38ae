// SPDX-License-Identifier: GPL-2.0-or-later
/* Our own tapset: its index, and its files, each of which is read when it is first needed. */
#include <fcntl.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/files.h"
#include "translator/files/cache.h"
#include "translator/request/architecture.h"
#include "translator/script/library/library.h"

enum { INDEX_VERSION = 1 };

/* Our own files are clean as they are, and are read with no further copy. */
static int read_text(struct translation *t, struct source *file)
{
	AUTO(closep) int fd = open(file->name, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return -errno;

	char *text = arena_alloc(&t->arena, file->size + 1);
	ssize_t size = read(fd, text, file->size + 1);
	if (size != file->size)
		return size < 0 ? -errno : -ESTALE;
	file->text = text;
	return 0;
}

bool tapset_read(struct translation *t, struct source *file)
{
	int err = file->text ? 0 : read_text(t, file);

	if (err)
		report_error(t, NULL, "cannot read %s: %s", file->name, strerror(-err));
	return !err;
}

static u64 mix(u64 digest, u64 value)
{
	digest = (digest ^ value) * 0x9e3779b97f4a7c15;
	return digest ^ digest >> 32;
}

/* Returns a digest of the files, which changes when any of them does. */
static u64 add_files(struct translation *t, const string_list *paths)
{
	u64 digest = INDEX_VERSION;

	VEC_FOR_EACH(path, paths) {
		struct stat status;
		int err = stat(*path, &status) ? errno : 0;

		if (err || status.st_size > MAX_SOURCE_SIZE) {
			report_error(t, NULL, "cannot read %s: %s", *path, strerror(err ?: EFBIG));
			continue;
		}

		struct source *file = T_NEW(t, struct source);
		*file = (struct source){ .name = *path,
					 .size = status.st_size,
					 .origin = SOURCE_TAPSET,
					 .exports_macros = has_suffix(*path, ".stpm") };
		T_PUSH(t, &t->library->files, file);
		digest = mix(mix(digest, status.st_ino), status.st_size);
		digest = mix(mix(digest, status.st_ctim.tv_sec), status.st_ctim.tv_nsec);
	}
	return digest;
}

/* Returns whether it covers every file. */
static bool build_index(struct translation *t, struct buffer *to)
{
	struct index_builder builder = {};
	bool is_whole = true;

	for (size_t i = 0; i < t->library->files.count; i++) {
		struct source *file = t->library->files.items[i];

		if (tapset_read(t, file))
			tapset_index_skim(&builder, i, file->text, file->size);
		else
			is_whole = false;
	}
	tapset_index_finish(&builder, to);
	return is_whole;
}

void tapset_open(struct translation *t, const string_list *paths)
{
	AUTO(cache_entry_unmap) struct cache_entry cache_entry = {};
	AUTO(buffer_release) struct buffer built = {};
	const char *folder = t->host->cache_folder;
	const char *path = folder ? arena_printf(&t->arena, "%s/tapset-%s.index", folder,
						 request_architecture(t->request)) :
				    NULL;
	u64 digest = add_files(t, paths);

	if (cache_entry_map(AT_FDCWD, path, digest, &cache_entry)) {
		t->library->index = arena_memdup(&t->arena, cache_entry.data, cache_entry.size);
		return;
	}
	if (build_index(t, &built))
		cache_entry_save(AT_FDCWD, path, digest, &built);
	t->library->index = arena_memdup(&t->arena, built.data, built.size);
}
