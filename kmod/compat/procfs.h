/* SPDX-License-Identifier: GPL-2.0-or-later */
/* procfs, by its newest names. */
#pragma once

#include <linux/fs_struct.h>
#include <linux/namei.h>
#include <linux/proc_fs.h>

#include "kmod/compat/features.h"

#if !HAVE_PDE_DATA
#define pde_data PDE_DATA
#endif

/* For a kernel thread. In recent kernels its own root is empty, and it must borrow that of init. */
static inline bool host_has_path(const char *name)
{
	struct path path;
	int err = -ENOENT;

#ifdef scoped_with_init_fs
	scoped_with_init_fs()
#endif
		err = kern_path(name, 0, &path);
	if (!err)
		path_put(&path);
	return !err;
}
