// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/maps/mapped_file.h"

#include <linux/elf.h>
#include <linux/file.h>
#include <linux/hashtable.h>
#include <linux/highmem.h>
#include <linux/jhash.h>
#include <linux/magic.h>
#include <linux/mount.h>
#include <linux/pagemap.h>
#include <linux/slab.h>
#include <linux/user_namespace.h>

#include "kmod/arch/vdso.h"
#include "kmod/base/assert.h"
#include "kmod/compat/files.h"
#include "kmod/compat/pages.h"
#include "kmod/maps/memory_file.h"
#include "kmod/maps/process_maps.h"

#define ATOMIC_QUIETLY (GFP_ATOMIC | __GFP_NOWARN)

/* One version of one file, by value, so that no inode is pinned. Compared as bytes. */
struct file_key {
	const struct inode *inode; /* to be followed only while the file is held; NULL for a vDSO */
	u64 number, size;	   /* a vDSO's number is its ELF class */
	u64 changed_ns, modified_ns;
	u32 device, generation;
};

struct mapped_file {
	struct mapped_object mapped;
	struct file_key key;
	pid_t mapped_by;
	/* Under files_lock. */
	struct hlist_node by_key;
	struct file *file;
};

static DEFINE_SPINLOCK(files_lock);
static DEFINE_HASHTABLE(by_key, 12);

static struct mapped_file *mapped_file_of(const struct mapped_object *mapped)
{
	return container_of(mapped, struct mapped_file, mapped);
}

static struct file_key key_of(const struct inode *inode)
{
	return (struct file_key){
		.inode = inode,
		.number = inode->i_ino,
		.size = i_size_read(inode),
		.changed_ns = inode_changed_ns(inode),
		.modified_ns = inode_modified_ns(inode),
		.device = new_encode_dev(inode->i_sb->s_dev),
		.generation = inode->i_generation,
	};
}

static u32 hash_key(const struct file_key *key)
{
	return jhash(key, sizeof(*key), 0);
}

/* A file system that a user mounted can claim any owner, and is nosuid or in a user namespace. */
static bool only_root_can_write(const struct file *file, const struct inode *inode)
{
	return uid_eq(inode->i_uid, GLOBAL_ROOT_UID) && !(inode->i_mode & (S_IWGRP | S_IWOTH)) &&
	       inode->i_sb->s_user_ns == &init_user_ns &&
	       inode->i_sb->s_magic != FUSE_SUPER_MAGIC &&
	       !(file->f_path.mnt->mnt_flags & MNT_NOSUID);
}

/* For the limits that keep one user's files from crowding out the others'. */
static uid_t responsible_user(const struct inode *inode)
{
	const struct super_block *sb = inode->i_sb;

	if (sb->s_user_ns != &init_user_ns)
		return from_kuid(&init_user_ns, sb->s_user_ns->owner);
	return sb->s_magic == FUSE_SUPER_MAGIC ? U32_MAX : from_kuid(&init_user_ns, inode->i_uid);
}

static const char *copy_path(struct file *file)
{
	char *buffer = kmalloc(PATH_MAX, ATOMIC_QUIETLY);
	const char *path;

	if (!buffer)
		return NULL;
	path = d_path(file_visible_path(file), buffer, PATH_MAX);
	path = kstrdup(IS_ERR(path) ? "(unreachable)" : path, ATOMIC_QUIETLY);
	kfree(buffer);
	return path;
}

static void retire(struct mapped_object *mapped)
{
	spin_lock(&files_lock);
	hash_del(&mapped_file_of(mapped)->by_key);
	spin_unlock(&files_lock);
}

static void free_mapped_object(struct mapped_object *mapped)
{
	struct mapped_file *self = mapped_file_of(mapped);

	if (self->file)
		fput(self->file);
	kfree(mapped->path);
	kfree(self);
}

static const struct mapped_object_ops mapped_file_ops = { .retire = retire,
							  .free = free_mapped_object };

static struct mapped_object *create(const struct file_key *key, struct file *file, pid_t mapped_by)
{
	struct mapped_file *self = kzalloc(sizeof(*self), ATOMIC_QUIETLY);

	lockdep_assert_held(&files_lock);
	if (!self)
		return NULL;
	self->key = *key;
	self->mapped_by = mapped_by;
	self->mapped.kind = file ? TC_MAPPED_OBJECT_IS_FILE : TC_MAPPED_OBJECT_IS_VDSO;
	self->mapped.owner = file ? responsible_user(key->inode) : 0;
	self->mapped.ops = &mapped_file_ops;
	self->mapped.path = file ? copy_path(file) : kstrdup("[vdso]", ATOMIC_QUIETLY);
	self->mapped.is_unannounced = !file && !vdso_of_class(key->number).data;
	if (file && only_root_can_write(file, key->inode))
		atomic_set(&self->mapped.flags, TC_MAPPED_OBJECT_ROOT_ONLY);
	if (!self->mapped.path || mapped_object_register(&self->mapped, ATOMIC_QUIETLY)) {
		free_mapped_object(&self->mapped);
		return NULL;
	}

	self->file = file ? get_file(file) : NULL;
	hash_add(by_key, &self->by_key, hash_key(key));
	mapped_object_announce(&self->mapped);
	return &self->mapped;
}

static struct mapped_object *find(const struct file_key *key)
{
	struct mapped_file *self;

	lockdep_assert_held(&files_lock);
	hash_for_each_possible(by_key, self, by_key, hash_key(key)) {
		if (memcmp(&self->key, key, sizeof(*key)) == 0 &&
		    mapped_object_try_get(&self->mapped))
			return &self->mapped;
	}
	return NULL;
}

static struct mapped_object *find_or_create(const struct file_key *key, struct file *file,
					    pid_t mapped_by)
{
	struct mapped_object *mapped;

	assert_in_task();
	spin_lock(&files_lock);
	mapped = find(key);
	if (mapped)
		WRITE_ONCE(mapped_file_of(mapped)->mapped_by, mapped_by);
	else
		mapped = create(key, file, mapped_by);
	spin_unlock(&files_lock);
	return mapped;
}

/* A loader has just read the header, so it is in the page cache. */
bool starts_as_elf(struct address_space *mapping)
{
	struct page *page = find_get_page(mapping, 0);
	bool is_elf = false;

	assert_in_task();
	if (!page)
		return false;
	if (PageUptodate(page)) {
		void *start = kmap_local_page(page);

		is_elf = !memcmp(start, ELFMAG, SELFMAG);
		kunmap_local(start);
	}
	put_page(page);
	return is_elf;
}

bool file_holds_generated_code(struct file *file)
{
	return (file->f_mode & FMODE_WRITE || mapping_writably_mapped(file->f_mapping)) &&
	       !starts_as_elf(file->f_mapping);
}

struct mapped_object *mapped_file_get(struct file *file, pid_t mapped_by)
{
	struct file_key key = key_of(file_mapped_inode(file));

	return find_or_create(&key, file, mapped_by);
}

struct mapped_object *mapped_vdso_get(const struct vm_area_struct *vma)
{
	struct file_key key = { .number = vdso_note_mapping(vma) };

	return find_or_create(&key, NULL, 0);
}

void mapped_file_want(struct mapped_object *mapped)
{
	/* The hit whose stack waits has noted the vDSO's image. */
	WRITE_ONCE(mapped->is_unannounced, false);
	mapped_object_set_flags(mapped, TC_MAPPED_OBJECT_WANTED, 0);
}

/* Unlinking or renaming changes the ctime but not the contents. */
static bool was_rewritten(const struct mapped_file *self)
{
	struct file_key now = key_of(self->key.inode);

	return now.size != self->key.size || now.modified_ns != self->key.modified_ns;
}

static struct file *get_held_file(struct mapped_file *self)
{
	struct file *file;

	spin_lock(&files_lock);
	file = self->file ? get_file(self->file) : NULL;
	spin_unlock(&files_lock);
	return file;
}

struct file *mapped_file_open(struct mapped_object *mapped)
{
	struct mapped_file *self = mapped_file_of(mapped);
	struct file *file, *reader;

	might_sleep();
	if (mapped->kind == TC_MAPPED_OBJECT_IS_VDSO) {
		struct vdso_bytes image = vdso_of_class(self->key.number);

		return image.data ? memory_file("vdso", image.data, image.size) : ERR_PTR(-ENODATA);
	}

	file = get_held_file(self) ?: process_maps_find_mapped_file(mapped);
	if (!file)
		return ERR_PTR(-ENODATA);
	/* The traced process's own struct file would share its offset, locks and write mode. */
	if (file_mapped_inode(file) != self->key.inode || was_rewritten(self))
		reader = ERR_PTR(-ESTALE);
	else
		reader = file_reopen_read_only(file);
	fput(file);
	return reader;
}

int mapped_file_bind(struct mapped_object *mapped, const struct object_key *key,
		     const void *segments, u32 count, struct reason *why)
{
	struct mapped_file *self = mapped_file_of(mapped);
	struct file *file;
	bool is_stale;
	int err;

	might_sleep();
	spin_lock(&files_lock);
	is_stale = key && self->file && was_rewritten(self);
	spin_unlock(&files_lock);

	err = is_stale ? mapped_object_bind(mapped, NULL, NULL, 0) :
			 mapped_object_bind(mapped, key, segments, count);
	if (err == -EDQUOT)
		return refuse(why, err,
			      "its owner's files would take over half of the table store");
	if (err)
		return err;

	spin_lock(&files_lock);
	file = self->file;
	self->file = NULL;
	spin_unlock(&files_lock);
	if (file)
		fput(file);
	return is_stale ? refuse(why, -ESTALE, "the file was rewritten after it was mapped") : 0;
}

void mapped_file_describe(const struct mapped_object *mapped, struct tc_mapped_object_info *info)
{
	const struct mapped_file *self = mapped_file_of(mapped);

	info->pid = READ_ONCE(self->mapped_by);
	info->owner = mapped->owner;
	info->inode = self->key.number;
	info->size = self->key.size;
	info->device = self->key.device;
	info->changed_ns = self->key.changed_ns;
}
