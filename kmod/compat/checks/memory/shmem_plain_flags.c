// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Linux 7.0 made the flags of shmem_file_setup() a bitmap.
 *
 * Absent: plain_flags
 */
#include <linux/shmem_fs.h>

static_assert(__same_type(&shmem_file_setup, struct file *(*)(const char *, loff_t, unsigned long)),
	      "plain_flags");
