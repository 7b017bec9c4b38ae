/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Gives a worker the files from which held modules are being loaded, since insmod takes any path.
 */
#pragma once

#include "daemon/objects/mapped_object.h"
#include "translator/files/opener.h"

struct held_module_opener {
	struct opener opener;
	const struct opener *next; /* for all other names */
	VEC(struct held_module_file {
		char *name;
		int fd;
	})
	files;
};

/* In a worker that still has its privileges. Nothing is freed before the process ends. */
const struct opener *held_module_opener(struct held_module_opener *self, const struct opener *next,
					const struct mapped_objects *set);
