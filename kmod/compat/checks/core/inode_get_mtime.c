// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Linux 6.6 and 6.7 hid an inode's times behind accessors.
 *
 * Absent: inode_get_mtime
 */
#include <linux/fs.h>

const void *const check = inode_get_mtime;
