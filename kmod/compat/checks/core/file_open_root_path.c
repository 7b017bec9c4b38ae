// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Since Linux 5.14, file_open_root() takes a path, and not its two halves.
 *
 * Absent: root_path
 */
#include <linux/fs.h>

static_assert(__same_type(&file_open_root,
			  struct file *(*)(const struct path *, const char *, int, umode_t)),
	      "root_path");
