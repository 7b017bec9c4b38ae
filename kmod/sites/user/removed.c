// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/sites/user/removed.h"

#include <linux/hash.h>
#include <linux/mutex.h>
#include <linux/slab.h>

#define MAX_REMOVED 8192
#define INODE_HASH_BITS 14

static DEFINE_MUTEX(removed_lock);
static struct original_code *removed; /* a ring */
static u64 removed_count;
static DECLARE_BITMAP(inode_hashes, 1 << INODE_HASH_BITS);

void removed_breakpoints_add(const struct original_code *original)
{
	mutex_lock(&removed_lock);
	if (!removed)
		removed = kvmalloc_array(MAX_REMOVED, sizeof(*removed), GFP_KERNEL | __GFP_NOWARN);
	if (removed) {
		removed[removed_count++ % MAX_REMOVED] = *original;
		set_bit(hash_ptr(original->inode, INODE_HASH_BITS), inode_hashes);
	}
	mutex_unlock(&removed_lock);
}

bool removed_breakpoints_may_be_in(const struct inode *inode)
{
	return test_bit(hash_ptr(inode, INODE_HASH_BITS), inode_hashes);
}

struct original_code *removed_breakpoints_list(size_t room, size_t *count)
{
	struct original_code *originals;

	mutex_lock(&removed_lock);
	*count = min_t(u64, removed_count, MAX_REMOVED);
	originals = kvmalloc_array(*count + room, sizeof(*originals), GFP_KERNEL | __GFP_NOWARN);
	if (originals && *count)
		memcpy(originals, removed, *count * sizeof(*originals));
	mutex_unlock(&removed_lock);
	return originals;
}

void removed_breakpoints_forget(void)
{
	mutex_lock(&removed_lock);
	kvfree(removed);
	removed = NULL;
	removed_count = 0;
	bitmap_zero(inode_hashes, 1 << INODE_HASH_BITS);
	mutex_unlock(&removed_lock);
}
