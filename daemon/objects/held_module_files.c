// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/objects/held_module_files.h"

#include <fcntl.h>

#include "translator/object/locate/kernel_files.h"

static int open_loading_file(void *arg, const char *path)
{
	const struct loading_opener *self = arg;

	VEC_FOR_EACH(file, &self->files)
		if (!strcmp(file->name, path))
			return fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
	return is_loading_module_name(path) ? -ENOENT : opener_open(self->next, path);
}

const struct opener *loading_opener(struct loading_opener *self, const struct opener *next,
				    const struct places *places)
{
	const struct place *place;

	*self = (struct loading_opener){ .opener = { open_loading_file, self }, .next = next };
	TAILQ_FOREACH(place, &places->modules, link) {
		int fd = place->info.flags & TC_PLACE_HELD ?
				 module_open_module_file(place->info.id) :
				 -1;

		if (fd >= 0)
			VEC_PUSH(&self->files,
				 (struct loading_file){ xasprintf(LOADING_MODULE_NAME, place->path),
							fd });
	}
	return &self->opener;
}
