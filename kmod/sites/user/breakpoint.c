// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/sites/user/breakpoint.h"

#include <linux/file.h>
#include <linux/fs.h>
#include <linux/mm.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "kmod/compat/rbtree.h"
#include "kmod/compat/slab.h"
#include "kmod/compat/vmas.h"
#include "kmod/sites/user/copied_code.h"
#include "kmod/sites/user/file.h"
#include "kmod/sites/user/removed.h"
#include "kmod/slot/hit.h"

/* With the kernel's struct uprobe. */
#define BREAKPOINT_COST (kmalloc_size_roundup(sizeof(struct breakpoint)) + 192)
/* How far into a function the site of its entry may lie. */
#define MAX_ENTRY_DISTANCE 256

/*
 * All breakpoints of mounted files, by inode, offset and tracees. Handlers take the lock, so it is
 * never held while waiting for a process or a file.
 */
static DECLARE_RWSEM(tree_lock);
static struct rb_root tree = RB_ROOT;
static size_t tree_size;

static int has_disarmed; /* since copies were last looked for */

struct tree_key {
	const struct inode *inode;
	loff_t offset;
	const struct tracees *tracees;
};

static struct breakpoint *breakpoint_of(const struct rb_node *node)
{
	return rb_entry_safe(node, struct breakpoint, tree_node);
}

static int compare(const void *data, const struct rb_node *node)
{
	const struct breakpoint *breakpoint = breakpoint_of(node);
	const struct tree_key *key = data;

	if (key->inode != breakpoint->hook.inode)
		return key->inode < breakpoint->hook.inode ? -1 : 1;
	if (key->offset != breakpoint->hook.offset)
		return key->offset < breakpoint->hook.offset ? -1 : 1;
	return (key->tracees > breakpoint->tracees) - (key->tracees < breakpoint->tracees);
}

static bool is_less(struct rb_node *node, const struct rb_node *other)
{
	const struct breakpoint *breakpoint = breakpoint_of(node);
	const struct tree_key key = { breakpoint->hook.inode, breakpoint->hook.offset,
				      breakpoint->tracees };

	return compare(&key, other) < 0;
}

/* The first at that offset or after it, in whatever file. */
static struct breakpoint *first_from(const struct inode *inode, loff_t offset)
{
	const struct tree_key key = { inode, offset };
	struct rb_node *node = tree.rb_node, *found = NULL;

	lockdep_assert_held(&tree_lock);
	while (node) {
		if (compare(&key, node) <= 0) {
			found = node;
			node = node->rb_left;
		} else {
			node = node->rb_right;
		}
	}
	return breakpoint_of(found);
}

/* Those of the inode with an offset from start up to end. */
#define for_each_breakpoint(each, in, start, end)                                 \
	for ((each) = first_from(in, start);                                      \
	     (each) && (each)->hook.inode == (in) && (each)->hook.offset < (end); \
	     (each) = breakpoint_of(rb_next(&(each)->tree_node)))

static void unlink(struct breakpoint *breakpoint)
{
	lockdep_assert_held(&breakpoint->file->lock);
	down_write(&tree_lock);
	rb_erase(&breakpoint->tree_node, &tree);
	tree_size--;
	list_del_init(&breakpoint->file_node);
	up_write(&tree_lock);
}

/* format takes the point of one of the breakpoint's sites, and then number. */
static void warn(const struct breakpoint *breakpoint, const char *format, int number)
{
	const struct site *site;
	char text[256];

	rcu_read_lock();
	site = xa_load(&breakpoint->tracees->slot->sites, breakpoint->site_id);
	if (site) {
		snprintf(text, sizeof(text), format, site->texts[TC_TEXT_POINT], number);
		hit_warn(site, text);
	}
	rcu_read_unlock();
}

static void remove_all(struct user_file *file)
{
	const struct tracees *told = NULL;
	struct breakpoint *breakpoint, *next;

	list_for_each_entry_safe(breakpoint, next, &file->breakpoints, file_node) {
		if (breakpoint->tracees != told)
			warn(breakpoint, "%.160s is idle, since its file system was unmounted", 0);
		told = breakpoint->tracees;
		if (breakpoint->armed_users)
			uprobe_hook_remove(&breakpoint->hook);
		unlink(breakpoint);
		cond_resched();
	}
	uprobe_hooks_wait();
}

static struct breakpoint *make(struct tracees *tracees, struct file *file, loff_t offset,
			       struct reason *why)
{
	struct breakpoint *breakpoint;
	int err = slot_charge_memory(tracees->slot, BREAKPOINT_COST, why);

	if (err)
		return ERR_PTR(err);
	breakpoint = kzalloc(sizeof(*breakpoint), GFP_KERNEL);
	if (breakpoint)
		breakpoint->file = user_file_get(file, remove_all);
	if (!breakpoint || IS_ERR(breakpoint->file)) {
		err = breakpoint ? PTR_ERR(breakpoint->file) : -ENOMEM;
		kfree(breakpoint);
		slot_uncharge_memory(tracees->slot, BREAKPOINT_COST);
		return ERR_PTR(err);
	}
	breakpoint->hook.inode = breakpoint->file->inode;
	breakpoint->hook.offset = offset;
	breakpoint->tracees = tracees;
	INIT_LIST_HEAD(&breakpoint->sites);

	breakpoint->unread = get_file(file);

	/* Not under the file's lock, which another trace may hold while the file hangs. */
	down_write(&tree_lock);
	list_add_tail(&breakpoint->file_node, &breakpoint->file->breakpoints);
	rb_add(&breakpoint->tree_node, &tree, is_less);
	tree_size++;
	up_write(&tree_lock);
	return breakpoint;
}

struct breakpoint *breakpoint_get(struct tracees *tracees, struct file *file, loff_t offset,
				  struct reason *why)
{
	const struct tree_key key = { d_real_inode(file->f_path.dentry), offset, tracees };
	struct breakpoint *breakpoint;

	lockdep_assert_held(&tracees->slot->sites_lock);
	down_read(&tree_lock);
	breakpoint = breakpoint_of(rb_find(&key, &tree, compare));
	up_read(&tree_lock);
	if (!breakpoint)
		breakpoint = make(tracees, file, offset, why);
	if (!IS_ERR(breakpoint))
		breakpoint->users++;
	return breakpoint;
}

void breakpoint_put(struct breakpoint *breakpoint)
{
	struct user_file *file = breakpoint->file;

	lockdep_assert_held(&breakpoint->tracees->slot->sites_lock);
	if (--breakpoint->users)
		return;
	mutex_lock(&file->lock);
	if (file->inode)
		unlink(breakpoint);
	mutex_unlock(&file->lock);
	user_file_put(file);
	if (breakpoint->unread)
		fput(breakpoint->unread);
	slot_uncharge_memory(breakpoint->tracees->slot, BREAKPOINT_COST);
	kfree(breakpoint);
}

/* What cannot be read is zero. */
static void read_around_trap(struct breakpoint *breakpoint)
{
	loff_t start = uprobe_trap_offset(&breakpoint->hook) - BREAKPOINT_CONTEXT;
	loff_t at = max_t(loff_t, start, 0);
	size_t skipped = at - start;

	memset(breakpoint->code, 0, sizeof(breakpoint->code));
	kernel_read(breakpoint->unread, breakpoint->code + skipped,
		    sizeof(breakpoint->code) - skipped, &at);
}

static void read_code(struct breakpoint *breakpoint)
{
	read_around_trap(breakpoint);
	breakpoint->hook.prefix_size = uprobe_prefix_size(breakpoint->code + BREAKPOINT_CONTEXT);
	if (breakpoint->hook.prefix_size)
		read_around_trap(breakpoint);
	fput(breakpoint->unread);
	breakpoint->unread = NULL;
}

int breakpoint_arm(struct breakpoint *breakpoint)
{
	struct user_file *file = breakpoint->file;
	int err = 0;

	lockdep_assert_held(&breakpoint->tracees->slot->sites_lock);
	if (breakpoint->unread)
		read_code(breakpoint);
	user_traps_acquire();
	mutex_lock(&file->lock);
	if (!breakpoint->armed_users && file->inode)
		err = uprobe_hook_add(&breakpoint->hook);
	WRITE_ONCE(breakpoint->armed_users, breakpoint->armed_users + !err);
	mutex_unlock(&file->lock);
	if (err)
		user_traps_release();
	return err;
}

static struct original_code original_of(const struct breakpoint *breakpoint)
{
	struct original_code original = { breakpoint->hook.inode,
					  uprobe_trap_offset(&breakpoint->hook) };

	memcpy(original.bytes, breakpoint->code, sizeof(original.bytes));
	return original;
}

void breakpoint_disarm(struct breakpoint *breakpoint)
{
	const struct original_code original = original_of(breakpoint);
	struct user_file *file = breakpoint->file;

	lockdep_assert_held(&breakpoint->tracees->slot->sites_lock);
	mutex_lock(&file->lock);
	WRITE_ONCE(breakpoint->armed_users, breakpoint->armed_users - 1);
	if (!breakpoint->armed_users && file->inode)
		uprobe_hook_remove(&breakpoint->hook);
	mutex_unlock(&file->lock);
	if (!breakpoint_is_armed(breakpoint))
		removed_breakpoints_add(&original);
	WRITE_ONCE(has_disarmed, true);
	user_traps_release();
}

void breakpoints_finish_disarming(void)
{
	static DEFINE_MUTEX(repair_lock);

	uprobe_hooks_wait();
	mutex_lock(&repair_lock);
	if (xchg(&has_disarmed, false))
		user_copies_repair_all();
	mutex_unlock(&repair_lock);
}

bool breakpoint_is_in(const struct breakpoint *breakpoint, struct file *file)
{
	const struct inode *inode = READ_ONCE(breakpoint->file->inode);

	return !inode || inode == d_real_inode(file->f_path.dentry);
}

/* The inode is not held, and serves only as a key. NULL if no file is mapped there. */
static const struct inode *locate(unsigned long address, loff_t *offset)
{
	const struct inode *inode = NULL;
	struct vm_area_struct *vma;

	mmap_read_lock(current->mm);
	vma = vma_lookup(current->mm, address);
	if (vma && vma->vm_file) {
		inode = file_inode(vma->vm_file);
		*offset = ((loff_t)vma->vm_pgoff << PAGE_SHIFT) + (address - vma->vm_start);
	}
	mmap_read_unlock(current->mm);
	return inode;
}

static bool is_trap_at(unsigned long address)
{
	uprobe_opcode_t opcode;

	return !copy_from_user(&opcode, (const void __user *)address, sizeof(opcode)) &&
	       opcode == (__force uprobe_opcode_t)UPROBE_SWBP_INSN;
}

/* Slower, but it also sees one in a mapping with PROT_NONE, as the kernel does. */
static bool is_any_trap_at(unsigned long address)
{
	uprobe_opcode_t opcode;

	return access_process_vm(current, address, &opcode, sizeof(opcode), FOLL_FORCE) &&
	       opcode == (__force uprobe_opcode_t)UPROBE_SWBP_INSN;
}

bool breakpoints_cover(const struct tracees *tracees, unsigned long function)
{
	const struct breakpoint *breakpoint, *entry = NULL;
	loff_t start = 0, first = 0, last = 0;
	const struct inode *inode = locate(function, &start);

	down_read(&tree_lock);
	for_each_breakpoint(breakpoint, inode, start, start + MAX_ENTRY_DISTANCE)
	{
		if (breakpoint->tracees == tracees && breakpoint->is_entry &&
		    breakpoint->hook.offset - breakpoint->before == start) {
			entry = breakpoint;
			break;
		}
	}
	if (entry) {
		first = uprobe_trap_offset(&entry->hook);
		for_each_breakpoint(breakpoint, inode, entry->hook.offset,
				    entry->hook.offset + entry->after)
		{
			if (breakpoint->tracees == tracees)
				last = uprobe_trap_offset(&breakpoint->hook);
		}
	}
	up_read(&tree_lock);

	/* The process may have been passed over, and the first trap may be another probe's. */
	return entry && is_trap_at(function + first - start) && is_trap_at(function + last - start);
}

/* The offset of the first armed marker with that semaphore from start on; or -1. */
static loff_t next_marker(const struct inode *inode, loff_t semaphore_offset, loff_t start)
{
	const struct breakpoint *breakpoint;
	loff_t found = -1;

	down_read(&tree_lock);
	for_each_breakpoint(breakpoint, inode, start, LLONG_MAX)
	{
		if (breakpoint->hook.semaphore_offset == semaphore_offset &&
		    breakpoint_is_armed(breakpoint)) {
			found = breakpoint->hook.offset;
			break;
		}
	}
	up_read(&tree_lock);
	return found;
}

/* The lowest address above `after` at which the current process maps that offset; or 0. */
static unsigned long next_address_of(const struct inode *inode, loff_t offset, unsigned long after)
{
	VMA_ITERATOR(iterator, current->mm, after);
	struct vm_area_struct *vma;
	unsigned long found = 0;

	mmap_read_lock(current->mm);
	for_each_vma(iterator, vma) {
		u64 distance = offset - ((loff_t)vma->vm_pgoff << PAGE_SHIFT);

		if (vma->vm_start > after && vma->vm_file && file_inode(vma->vm_file) == inode &&
		    distance < vma->vm_end - vma->vm_start) {
			found = vma->vm_start + distance;
			break;
		}
	}
	mmap_read_unlock(current->mm);
	return found;
}

u32 breakpoints_count_markers(const struct inode *inode, loff_t semaphore_offset)
{
	u32 count = 0;

	for (loff_t at = 0; (at = next_marker(inode, semaphore_offset, at)) >= 0; at++)
		for (unsigned long address = 0; (address = next_address_of(inode, at, address));)
			count += is_any_trap_at(address);
	return count;
}

bool breakpoints_of_slot_are_in(const struct slot *slot, const struct inode *inode)
{
	const struct breakpoint *breakpoint;
	bool has_any = false;

	down_read(&tree_lock);
	for_each_breakpoint(breakpoint, inode, 0, LLONG_MAX)
	{
		has_any = breakpoint->tracees->slot == slot;
		if (has_any)
			break;
	}
	up_read(&tree_lock);
	return has_any;
}

bool breakpoints_are_in(const struct inode *inode)
{
	const struct breakpoint *first;
	bool has_any;

	down_read(&tree_lock);
	first = first_from(inode, 0);
	has_any = first && first->hook.inode == inode;
	up_read(&tree_lock);
	return has_any;
}

struct original_code *breakpoints_list_originals(size_t *count)
{
	struct original_code *originals;

	down_read(&tree_lock);
	originals = removed_breakpoints_list(tree_size, count);
	for (struct rb_node *node = rb_first(&tree); originals && node; node = rb_next(node)) {
		originals[(*count)++] = original_of(breakpoint_of(node));
		cond_resched();
	}
	up_read(&tree_lock);
	return originals;
}

void breakpoints_warn_of_copy(const struct original_code *original, pid_t pid)
{
	const struct breakpoint *breakpoint;

	down_read(&tree_lock);
	for_each_breakpoint(breakpoint, original->inode, original->offset - 1, original->offset + 1)
	{
		if (uprobe_trap_offset(&breakpoint->hook) == original->offset &&
		    xchg(&breakpoint->tracees->last_copier, pid) != pid)
			warn(breakpoint,
			     "%.160s misses hits in process %d, which runs a copy of that code",
			     pid);
	}
	up_read(&tree_lock);
}
