// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * An unmount destroys the fsnotify marks of the file system, and waits for their owners, before it
 * insists that no inode is in use. The mark is on the root, since that of a file is also destroyed
 * when the file is deleted.
 */
#include "kmod/sites/user/file.h"

#include <linux/fs.h>
#include <linux/slab.h>

#include "kmod/compat/fsnotify.h"

static DEFINE_MUTEX(files_lock);
static LIST_HEAD(files);
static struct fsnotify_group *group; /* while there are files */

static void drop_inode(struct user_file *self)
{
	struct inode *inode;

	mutex_lock(&self->lock);
	inode = self->inode;
	if (!list_empty(&self->breakpoints))
		self->let_go(self);
	WRITE_ONCE(self->inode, NULL);
	iput(inode);
	mutex_unlock(&self->lock);
}

static void freeing_mark(struct fsnotify_mark *mark, struct fsnotify_group *unused)
{
	drop_inode(container_of(mark, struct user_file, mark));
}

static void free_mark(struct fsnotify_mark *mark)
{
	complete(&container_of(mark, struct user_file, mark)->mark_is_free);
}

/* The marks ask for no event. */
static const struct fsnotify_ops mark_ops = { .freeing_mark = freeing_mark,
					      .free_mark = free_mark };

static void drop_group_if_unused(void)
{
	lockdep_assert_held(&files_lock);
	if (group && list_empty(&files)) {
		fsnotify_put_group(group);
		group = NULL;
	}
}

/* The mark is not attached. */
static void destroy(struct user_file *self)
{
	fsnotify_put_mark(&self->mark);
	wait_for_completion(&self->mark_is_free);
	fsnotify_wait_marks_destroyed();
	kfree(self);
}

/* The caller's open file keeps the file system mounted. */
static struct user_file *make(struct inode *inode, void (*let_go)(struct user_file *file))
{
	struct user_file *self;
	int err;

	lockdep_assert_held(&files_lock);
	if (!group) {
		struct fsnotify_group *made = fsnotify_alloc_group_with_dups(&mark_ops);

		if (IS_ERR(made))
			return ERR_CAST(made);
		group = made;
	}
	self = kzalloc(sizeof(*self), GFP_KERNEL);
	if (!self)
		return ERR_PTR(-ENOMEM);
	mutex_init(&self->lock);
	INIT_LIST_HEAD(&self->breakpoints);
	init_completion(&self->mark_is_free);
	self->let_go = let_go;

	fsnotify_init_mark(&self->mark, group);
	err = fsnotify_add_inode_mark(&self->mark, d_inode(inode->i_sb->s_root), FSNOTIFY_ADD_DUPS);
	if (err) {
		destroy(self);
		return ERR_PTR(err);
	}
	ihold(inode);
	self->inode = inode;
	list_add(&self->node, &files);
	return self;
}

static struct user_file *find(const struct inode *inode)
{
	struct user_file *self;

	lockdep_assert_held(&files_lock);
	list_for_each_entry(self, &files, node)
		if (READ_ONCE(self->inode) == inode)
			return self;
	return NULL;
}

struct user_file *user_file_get(struct file *file, void (*let_go)(struct user_file *file))
{
	struct inode *inode = d_real_inode(file->f_path.dentry);
	struct user_file *self;

	mutex_lock(&files_lock);
	self = find(inode) ?: make(inode, let_go);
	if (!IS_ERR(self))
		self->users++;
	drop_group_if_unused();
	mutex_unlock(&files_lock);
	return self;
}

void user_file_put(struct user_file *self)
{
	bool is_last;

	mutex_lock(&files_lock);
	is_last = !--self->users;
	if (is_last)
		list_del(&self->node);
	drop_group_if_unused();
	mutex_unlock(&files_lock);
	if (!is_last)
		return;

	/* First, since an unmount waits only for the owner of a mark that is still there. */
	drop_inode(self);
	fsnotify_destroy_mark(&self->mark, self->mark.group);
	destroy(self);
}
