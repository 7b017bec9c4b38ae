// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/sites/user/program.h"

#include <linux/file.h>
#include <linux/fs.h>
#include <linux/hashtable.h>
#include <linux/siphash.h>
#include <linux/slab.h>

#include "kmod/sites/user/breakpoint.h"
#include "kmod/slot/hit.h"
#include "runtime/exec/host.h"

/*
 * The file is not held, so that it can be unmounted. Its size stands in for its device, which
 * differs between the overlays that show one file.
 */
struct program {
	struct hlist_node node;
	const struct slot *slot;
	u64 key, number;
	loff_t size;
	u64 real; /* tells a copy-up from its original */
	struct rcu_head rcu;
};

struct program_site {
	struct site site;
	struct program *program;
};

/* Those of all slots, by inode number. Readers use RCU. */
static DEFINE_HASHTABLE(programs, 8);
static DEFINE_SPINLOCK(programs_lock);

static bool is_match(const struct program *program, const struct slot *slot,
		     const struct inode *inode)
{
	return program->slot == slot && program->number == inode->i_ino &&
	       program->size == i_size_read(inode);
}

u64 real_identity(const struct file *file)
{
	const struct inode *inode = d_real_inode(file->f_path.dentry);
	static const siphash_key_t key;

	return siphash_3u64(inode->i_sb->s_dev, inode->i_ino, inode->i_generation, &key) ?: 1;
}

#define for_each_match(each, slot, inode)                                      \
	hash_for_each_possible_rcu(programs, each, node, (inode)->i_ino, true) \
		if (is_match(each, slot, inode))

static int init(struct site *site, const struct tc_site_spec *spec, struct reason *why)
{
	struct file *file = fget(spec->fd);
	struct program *program;

	if (!file)
		return refuse(why, -EBADF, "%s: its file is not open", site->texts[TC_TEXT_POINT]);
	program = kmalloc(sizeof(*program), GFP_KERNEL);
	if (program) {
		*program = (struct program){ .slot = site->slot,
					     .key = spec->settings.program_key,
					     .number = file_inode(file)->i_ino,
					     .size = i_size_read(file_inode(file)),
					     .real = real_identity(file) };
		spin_lock(&programs_lock);
		hash_add_rcu(programs, &program->node, program->number);
		spin_unlock(&programs_lock);
	}
	fput(file);
	container_of(site, struct program_site, site)->program = program;
	return program ? 0 : -ENOMEM;
}

static void release(struct site *site)
{
	struct program *program = container_of(site, struct program_site, site)->program;

	if (!program)
		return;
	spin_lock(&programs_lock);
	hash_del_rcu(&program->node);
	spin_unlock(&programs_lock);
	kfree_rcu(program, rcu);
}

DEFINE_SITE_KIND(program) = {
	.size = sizeof(struct program_site),
	.other_memory = sizeof(struct program),
	.always_armed = true,
	.init = init,
	.release = release,
};

/* real is 0 for any. */
static bool find(const struct slot *slot, const struct inode *inode, u64 real)
{
	const struct program *program;
	bool is_found = false;

	rcu_read_lock();
	for_each_match(program, slot, inode) is_found |= !real || program->real == real;
	rcu_read_unlock();
	return is_found;
}

const struct inode *executable_of(const struct task_struct *task)
{
	const struct file *file = task->mm ? rcu_dereference_raw(task->mm->exe_file) : NULL;

	assert_in_rcu();
	return file ? READ_ONCE(file->f_inode) : NULL;
}

bool program_sites_match(const struct slot *slot, const struct inode *executable)
{
	return find(slot, executable, 0);
}

bool slot_has_sites_in(const struct slot *slot, const struct file *file)
{
	return breakpoints_of_slot_are_in(slot, d_real_inode(file->f_path.dentry)) ||
	       find(slot, file_inode(file), real_identity(file));
}

/* A site for existing processes has borrowed the mm of the one that it visits. */
s64 tc_builtin_runs_program(struct tc_context *context, s64 key)
{
	struct slot *slot = slot_of_context(context);
	const struct inode *inode = context->is_control ? NULL : executable_of(current);
	const struct program *program;

	if (!inode)
		return false;
	for_each_match(program, slot, inode)
	{
		if (program->key == key) {
			slot_note_seen(slot, TC_SEEN_PROGRAM);
			return true;
		}
	}
	return false;
}
