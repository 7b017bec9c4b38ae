/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds the files of a kernel and its modules where distributions and kbuild install them. */
#pragma once

#include <string.h>

#include "translator/files/distribution.h"
#include "translator/object/elf/file.h"

struct kernel_id {
	char release[65];
	struct build_id build_id; /* none: any file of that release is accepted */
	enum distribution distribution;
};

/* From uname(2), the opener's /sys/kernel/notes, and this process's own os-release. */
int kernel_id_running(const struct opener *opener, struct kernel_id *ret, struct error *error);

/* An opener that has the file from which a module is being loaded gives it under this name. */
#define LOADING_MODULE_PREFIX "the file loaded as "
#define LOADING_MODULE_NAME LOADING_MODULE_PREFIX "%s"

static inline bool is_loading_module_name(const char *path)
{
	return !strncmp(path, LOADING_MODULE_PREFIX, strlen(LOADING_MODULE_PREFIX));
}

/*
 * Both return -ENOENT with the remedy if there is no file, and -ESTALE with both paths, both ids
 * and the remedy if there are only files of other builds.
 */
int kernel_find_vmlinux(const struct opener *opener, const struct kernel_id *kernel,
			struct elf_file **ret, struct error *error);
/*
 * The module's .ko with its debug file attached, or the debug file alone. build_id is the loaded
 * module's; with NULL, it is the file that modprobe would load. '-' and '_' are alike in name.
 */
int kernel_find_module(const struct opener *opener, const struct kernel_id *kernel,
		       const char *name, const struct build_id *build_id, struct elf_file **ret,
		       struct error *error);
