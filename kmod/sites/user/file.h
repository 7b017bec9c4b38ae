/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Keeps the inode of a probed file, to which uprobes take no reference, without keeping its file
 * system from being unmounted.
 */
#pragma once

#include <linux/completion.h>
#include <linux/fsnotify_backend.h>

struct user_file {
	struct mutex lock;
	struct inode *inode;	      /* NULL once its file system has been unmounted */
	struct list_head breakpoints; /* added to only while the file is open */

	/* Private to file.c. */
	void (*let_go)(struct user_file *file);
	struct fsnotify_mark mark;
	struct completion mark_is_free;
	struct list_head node;
	u32 users;
};

/*
 * Both may sleep. All users of an inode share one. let_go is called under the lock, just before
 * the inode is dropped; no process has the file mapped by then, unless it has no users either.
 */
struct user_file *user_file_get(struct file *file, void (*let_go)(struct user_file *file));
void user_file_put(struct user_file *self);
