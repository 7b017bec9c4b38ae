// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/objects/bundled_tables.h"

#include <fcntl.h>

#include "base/cleanup.h"
#include "translator/object/tables/format.h"

#define KEPT_TABLES_MAX_BYTES (1ULL << 30)

static char *tables_name(const struct build_id *id, u32 flags)
{
	return xasprintf("object-%s%s.tables", build_id_format(id).text,
			 flags & OBJECT_WITH_LINES ? "-lines" : "");
}

bool bundled_tables_keep(int folder, const struct bundle_tables *tables)
{
	struct object_view view;

	if (object_view_init(&view, tables->blob, tables->size, NULL) || !view.build_id.size)
		return false;

	AUTO(freep) char *name = tables_name(&view.build_id, view.flags);
	AUTO(freep) char *draft = xasprintf("%s.%d", name, getpid());
	AUTO(closep) int fd = openat(folder, draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	if (fd >= 0 && write(fd, tables->blob, tables->size) == (ssize_t)tables->size &&
	    !renameat(folder, draft, folder, name))
		return true;
	unlinkat(folder, draft, 0);
	return false;
}

void bundled_tables_trim(int folder)
{
	object_cache_trim(folder, KEPT_TABLES_MAX_BYTES);
}

static bool load_tables(int folder, const struct build_id *id, u32 flags, struct buffer *blob)
{
	AUTO(freep) char *name = tables_name(id, flags);
	AUTO(closep) int fd = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
	AUTO(buffer_release) struct buffer found = {};
	struct object_view view;

	if (fd < 0 || buffer_read_fd(&found, fd, BUNDLE_FILE_MAX_SIZE) ||
	    object_view_init(&view, found.data, found.size, NULL))
		return false;
	buffer_release(blob);
	*blob = MOVE_OUT(found, (struct buffer){});
	return true;
}

void bundled_tables_improve(int folder, struct buffer *blob)
{
	const struct object_header *header = (const void *)blob->data;
	struct build_id id = header->build_id;
	u32 flags = header->flags;

	if (flags & OBJECT_WANTS_DEBUG_FILE && !load_tables(folder, &id, flags, blob))
		if (!(flags & OBJECT_WITH_LINES))
			load_tables(folder, &id, OBJECT_WITH_LINES, blob);
}
