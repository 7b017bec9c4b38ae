// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/objects/held_module_files.h"

#include <fcntl.h>

#include "translator/object/locate/kernel_files.h"

static int open_held_module_file(void *arg, const char *path)
{
	const struct held_module_opener *self = arg;

	VEC_FOR_EACH(file, &self->files)
		if (!strcmp(file->name, path))
			return fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
	return is_loading_module_name(path) ? -ENOENT : opener_open(self->next, path);
}

const struct opener *held_module_opener(struct held_module_opener *self, const struct opener *next,
					const struct mapped_objects *set)
{
	const struct mapped_object *mapped;

	*self = (struct held_module_opener){ .opener = { open_held_module_file, self },
					     .next = next };
	TAILQ_FOREACH(mapped, &set->modules, link) {
		int fd = mapped->info.flags & TC_MAPPED_OBJECT_HELD ?
				 module_open_module_file(mapped->info.id) :
				 -1;

		if (fd >= 0)
			VEC_PUSH(&self->files,
				 (struct held_module_file){
					 xasprintf(LOADING_MODULE_NAME, mapped->path), fd });
	}
	return &self->opener;
}
