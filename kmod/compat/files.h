/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Files and inodes. */
#pragma once

#include <linux/cred.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <linux/mm.h>
#include <linux/shmem_fs.h>

#include "kmod/compat/features.h"

/* Private to fuse until Linux 5.17. */
#ifndef FUSE_SUPER_MAGIC
#define FUSE_SUPER_MAGIC 0x65735546
#endif

#if !HAVE_FILE_OPEN_ROOT_PATH
#define file_open_root(root, ...) file_open_root((root)->dentry, (root)->mnt, __VA_ARGS__)
#endif

/* The inode that a mapping of the file has: on overlayfs, the one underneath. */
static inline struct inode *file_mapped_inode(struct file *file)
{
	if (file_inode(file) != d_inode(file->f_path.dentry))
		return file_inode(file); /* a mapping's own file, with the overlay's path */
	return d_real_inode(file->f_path.dentry);
}

static inline const struct path *file_visible_path(struct file *file)
{
#if HAVE_FILE_USER_PATH
	return file_user_path(file);
#else
	return &file->f_path;
#endif
}

static inline struct file *file_reopen_read_only(struct file *file)
{
	const int flags = O_RDONLY | O_LARGEFILE | O_NOATIME;

#if HAVE_OPEN_WITH_FAKE_PATH
	/* dentry_open() would go through an overlay, and might find a later copy. */
	return open_with_fake_path(&file->f_path, flags, file_inode(file), current_cred());
#else
	return dentry_open(&file->f_path, flags, current_cred());
#endif
}

/* An empty file in memory, which is charged for its pages as it gets them. */
static inline struct file *file_in_memory(const char *name)
{
#if HAVE_SHMEM_PLAIN_FLAGS
	return shmem_file_setup(name, 0, VM_NORESERVE);
#else
	return shmem_file_setup(name, 0, mk_vma_flags(VMA_NORESERVE_BIT));
#endif
}

#if HAVE_INODE_GET_MTIME
#define INODE_TIME(inode, which) inode_get_##which(inode)
#else
#define INODE_TIME(inode, which) ((inode)->i_##which)
#endif

static inline u64 inode_changed_ns(const struct inode *inode)
{
	struct timespec64 time = INODE_TIME(inode, ctime);

	return timespec64_to_ns(&time);
}

static inline u64 inode_modified_ns(const struct inode *inode)
{
	struct timespec64 time = INODE_TIME(inode, mtime);

	return timespec64_to_ns(&time);
}
