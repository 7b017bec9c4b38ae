// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Files under /proc/systemtap/TRACE. All the sites of one path share a file, and run in turn. They
 * may be of two slots, since a trace can start while its predecessor of that name winds down.
 */
#include <linux/proc_fs.h>
#include <linux/seq_file.h>

#include "kmod/compat/procfs.h"
#include "kmod/sites/procfs_value.h"
#include "kmod/slot/hit.h"

#define ROOT "systemtap"
#define MAX_PATH 255

/* A file or a folder. */
struct node {
	struct list_head all_node;
	struct node *parent;
	struct proc_dir_entry *entry;
	u32 users;    /* its sites or its children */
	umode_t mode; /* 0 for a folder */

	struct rw_semaphore lock; /* of the sites; file operations take no other */
	struct list_head sites;
	char path[]; /* from /proc */
};

struct procfs_site {
	struct site site;
	struct tc_procfs_settings settings;
	struct node *file;
	struct list_head file_node;
};

static DEFINE_MUTEX(nodes_lock);
static LIST_HEAD(nodes);

static struct procfs_site *procfs_site_of(struct site *site)
{
	return container_of(site, struct procfs_site, site);
}

static bool serves(const struct procfs_site *self, bool is_write)
{
	return self->settings.is_write == is_write && READ_ONCE(self->site.slot->is_running);
}

/* The least, or the most, that the file's running sites of one direction take; 0 if it has none. */
static u32 room_of(struct node *file, bool is_write)
{
	struct procfs_site *self;
	u32 room = 0;

	down_read(&file->lock);
	list_for_each_entry(self, &file->sites, file_node)
		if (serves(self, is_write))
			room = is_write ? min_not_zero(room, self->settings.size) :
					  max(room, self->settings.size);
	up_read(&file->lock);
	return room;
}

static int run_sites(struct node *file, bool is_write, struct procfs_value *value)
{
	struct procfs_site *self;
	int err = -EAGAIN;

	down_read(&file->lock);
	list_for_each_entry(self, &file->sites, file_node) {
		if (!serves(self, is_write))
			continue;
		err = procfs_value_run(&self->site, value);
		if (err)
			break;
	}
	up_read(&file->lock);
	return err;
}

/* The buffer is one byte larger than the text may be, so seq_file never asks twice. */
static int show(struct seq_file *output, void *unused)
{
	struct procfs_value value = {};
	int err;

	value.size = seq_get_buf(output, &value.text) - 1;
	err = run_sites(output->private, false, &value);
	if (!err)
		seq_commit(output, value.length);
	return err;
}

static bool has_direction(struct node *file, bool is_write)
{
	struct procfs_site *self;
	bool found = false;

	down_read(&file->lock);
	list_for_each_entry(self, &file->sites, file_node)
		found |= self->settings.is_write == is_write;
	up_read(&file->lock);
	return found;
}

/* Root is not bound by the file's mode. */
static int open_file(struct inode *inode, struct file *opened)
{
	struct node *file = pde_data(inode);
	bool reads = opened->f_mode & FMODE_READ;
	u32 size = reads ? room_of(file, false) : 1;

	if ((reads && !has_direction(file, false)) ||
	    (opened->f_mode & FMODE_WRITE && !has_direction(file, true)))
		return -EACCES;
	return size ? single_open_size(opened, show, file, size) : -EAGAIN;
}

/* What does not fit a string is left for the next write. */
static ssize_t write_file(struct file *opened, const char __user *data, size_t size, loff_t *at)
{
	struct node *file = pde_data(file_inode(opened));
	u32 room = room_of(file, true);
	struct procfs_value value;
	int err;

	if (!room || !size)
		return size ? -EAGAIN : 0;
	value = (struct procfs_value){ .length = min_t(size_t, size, room - 1) };
	value.size = size = value.length;
	value.text = memdup_user(data, size);
	if (IS_ERR(value.text))
		return PTR_ERR(value.text);
	err = run_sites(file, true, &value);
	kfree(value.text);
	return err ?: size;
}

static const struct proc_ops file_operations = {
	.proc_open = open_file,
	.proc_read_iter = seq_read_iter,
	.proc_write = write_file,
	.proc_lseek = seq_lseek,
	.proc_release = single_release,
};

/* SystemTap's modules use the folder too, and may come at any time. So it is never removed. */
static bool make_root(void)
{
	static bool is_made;

	if (is_made || host_has_path("/proc/" ROOT))
		return true;
	is_made = proc_mkdir(ROOT, NULL);
	return is_made;
}

/* Waits for the file's operations that are under way. */
static void node_put(struct node *node)
{
	lockdep_assert_held(&nodes_lock);
	while (node && !--node->users) {
		struct node *parent = node->parent;

		proc_remove(node->entry);
		list_del(&node->all_node);
		kfree(node);
		node = parent;
	}
}

static struct node *node_find(const char *path, size_t length)
{
	struct node *node;

	lockdep_assert_held(&nodes_lock);
	list_for_each_entry(node, &nodes, all_node)
		if (!strncmp(node->path, path, length) && !node->path[length])
			return node;
	return NULL;
}

/* Takes over the reference to parent. A file gets its entry from publish(). */
static struct node *node_get(struct node *parent, const char *path, size_t length, bool is_file)
{
	struct node *node = node_find(path, length);

	if (node) {
		node_put(parent);
		if (is_file != (node->mode != 0))
			return ERR_PTR(-EEXIST);
		node->users++;
		return node;
	}
	node = kzalloc(struct_size(node, path, length + 1), GFP_KERNEL);
	if (!node) {
		node_put(parent);
		return ERR_PTR(-ENOMEM);
	}
	memcpy(node->path, path, length);
	node->parent = parent;
	node->users = 1;
	node->mode = is_file ? S_IFREG : 0;
	init_rwsem(&node->lock);
	INIT_LIST_HEAD(&node->sites);
	list_add(&node->all_node, &nodes);
	if (!is_file)
		node->entry = proc_mkdir(node->path, NULL);
	if (is_file || node->entry)
		return node;
	node_put(node);
	return ERR_PTR(-EEXIST);
}

static struct node *file_get(const struct site *site)
{
	char *path = kasprintf(GFP_KERNEL, ROOT "/%s/%s", site->slot->name,
			       site->texts[TC_TEXT_FUNCTION]);
	struct node *node = NULL;
	size_t length = strlen(ROOT);

	if (!path)
		return ERR_PTR(-ENOMEM);
	while (path[length] && !IS_ERR(node)) {
		length = strchrnul(path + length + 1, '/') - path;
		node = node_get(node, path, length, !path[length]);
	}
	kfree(path);
	return node;
}

/* An entry's mode cannot be changed, so it is made anew. procfs takes a mode of 0 for 0444. */
static int publish(struct node *file, umode_t mode)
{
	lockdep_assert_held(&nodes_lock);
	if (file->entry && !(mode & ~file->mode))
		return 0;
	proc_remove(file->entry);
	file->mode |= mode ?: 0400;
	file->entry = proc_create_data(file->path, file->mode, NULL, &file_operations, file);
	return file->entry ? 0 : -ENOMEM;
}

static bool is_plain_path(const char *path)
{
	const char *end;

	if (strlen(path) > MAX_PATH)
		return false;
	do {
		end = strchrnul(path, '/');
		if (end - path <= 2 && strspn(path, ".") >= end - path)
			return false;
		path = end + 1;
	} while (*end);
	return true;
}

static int init(struct site *site, const struct tc_site_spec *spec, struct reason *why)
{
	struct tc_procfs_settings *settings = &procfs_site_of(site)->settings;

	*settings = spec->settings.procfs;
	if (settings->is_write || !settings->size)
		settings->size = site->slot->config.limits.max_string_length;
	if (!is_plain_path(site->texts[TC_TEXT_FUNCTION]) || !is_plain_path(site->slot->name) ||
	    settings->is_write > 1 || settings->mode & ~0666 || settings->size > TC_MAX_PROCFS_SIZE)
		return refuse(why, -EINVAL, "%s: its path, its mode or its size cannot be used",
			      site->texts[TC_TEXT_POINT]);
	return 0;
}

static int arm(struct site *site, struct reason *why)
{
	struct procfs_site *self = procfs_site_of(site);
	int err;

	mutex_lock(&nodes_lock);
	self->file = make_root() ? file_get(site) : ERR_PTR(-ENOENT);
	err = PTR_ERR_OR_ZERO(self->file) ?: publish(self->file, self->settings.mode);
	if (!err) {
		down_write(&self->file->lock);
		list_add_tail(&self->file_node, &self->file->sites);
		up_write(&self->file->lock);
	} else if (!IS_ERR(self->file)) {
		node_put(self->file);
	}
	mutex_unlock(&nodes_lock);
	if (err == -EEXIST)
		return refuse(why, err, "%s: a part of its path is in use already",
			      site->texts[TC_TEXT_POINT]);
	return err;
}

static void disarm(struct site *site)
{
	struct procfs_site *self = procfs_site_of(site);

	mutex_lock(&nodes_lock);
	down_write(&self->file->lock);
	list_del(&self->file_node);
	up_write(&self->file->lock);
	node_put(self->file);
	mutex_unlock(&nodes_lock);
}

DEFINE_SITE_KIND(procfs) = {
	.size = sizeof(struct procfs_site),
	.always_armed = true,
	.init = init,
	.arm = arm,
	.disarm = disarm,
};
