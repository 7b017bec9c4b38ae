/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One uprobe, shared by the sites of a slot that lie at the same instruction and apply to the same
 * processes. Its file's inode is held, but no mount: when the file system is unmounted, its uprobes
 * are removed and their sites stay idle.
 */
#pragma once

#include <linux/rbtree.h>

#include "kmod/base/reason.h"
#include "kmod/compat/uprobes.h"
#include "kmod/sites/user/tracees.h"

/* How much of the code on either side of a breakpoint is kept, to know its copies by. */
#define BREAKPOINT_CONTEXT 32

struct breakpoint {
	struct uprobe_hook hook;
	struct tracees *tracees;
	struct user_file *file;

	/* Under the slot's sites_lock; handlers read them without. */
	struct list_head sites;
	bool is_asked_for; /* by the script, and not just to follow tail calls */
	bool is_entry;	   /* calls are followed from here; then the function's extent is known */
	bool is_probed_entry; /* of a function with a return probe */
	u32 before, after;
	u32 site_id; /* of one of them, in whose name the user is warned */

	/* Private to breakpoint.c. */
	struct rb_node tree_node;
	struct list_head file_node;
	u32 users, armed_users;
	struct file *unread; /* until it is first armed, since reading may hang */
	u8 code[2 * BREAKPOINT_CONTEXT];
};

/* All may sleep. Calls for one slot are serialised by its sites_lock. */

/* A new one has no callbacks in hook.consumer yet. */
struct breakpoint *breakpoint_get(struct tracees *tracees, struct file *file, loff_t offset,
				  struct reason *why);
void breakpoint_put(struct breakpoint *breakpoint);

int breakpoint_arm(struct breakpoint *breakpoint);
/* Handlers may run, and copies of it may remain, until breakpoints_finish_disarming() returns. */
void breakpoint_disarm(struct breakpoint *breakpoint);
void breakpoints_finish_disarming(void);

static inline bool breakpoint_is_armed(const struct breakpoint *breakpoint)
{
	return READ_ONCE(breakpoint->armed_users);
}

/* Also true if its own file has been unmounted, which leaves it good for nothing. */
bool breakpoint_is_in(const struct breakpoint *breakpoint, struct file *file);

/* Whether calls are followed in the function that starts at that address of the current process. */
bool breakpoints_cover(const struct tracees *tracees, unsigned long function);

/* How many traps the markers with that semaphore have in the current process, for any slot. */
u32 breakpoints_count_markers(const struct inode *inode, loff_t semaphore_offset);

bool breakpoints_of_slot_are_in(const struct slot *slot, const struct inode *inode);

struct original_code {
	const struct inode *inode; /* only a key */
	loff_t offset;
	u8 bytes[2 * BREAKPOINT_CONTEXT]; /* the breakpoint is at the middle */
};

/*
 * These are about the breakpoints of all slots, and may be called with a process's mappings locked.
 */
bool breakpoints_are_in(const struct inode *inode);
/* With those that were removed last. To be freed with kvfree(); NULL if there is no memory. */
struct original_code *breakpoints_list_originals(size_t *count);
/* Warns the traces that a copy of that code will not fire. */
void breakpoints_warn_of_copy(const struct original_code *original, pid_t pid);
