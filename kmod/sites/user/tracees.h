/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The processes that some of a slot's user sites apply to: all, one, or the target set. */
#pragma once

#include <linux/list.h>
#include <linux/xarray.h>

struct inode;
struct mm_struct;
struct slot;

struct tracees {
	struct slot *slot;
	struct pid *process;   /* or NULL */
	bool with_descendants; /* they are the slot's target set */
	struct xarray origins; /* the inodes whose functions have return probes */
	pid_t last_copier;     /* that the user has been warned of */

	struct list_head node;
	u32 users;
};

/*
 * These three may sleep. pid is 0 for all; -ESRCH if there is no such process. With descendants it
 * is the slot's target, whose set has been made.
 */
struct tracees *tracees_get(struct slot *slot, pid_t pid, bool with_descendants);
void tracees_put(struct tracees *tracees);
int tracees_add_origin(struct tracees *tracees, const struct inode *inode);

bool tracees_include_current(const struct tracees *tracees);
/* In a time that does not depend on the number of processes. In doubt it says true. */
bool tracees_include_mm(const struct tracees *tracees, struct mm_struct *mm);
/* Whether calls that are followed may come to the inode's code in mm, which is locked. */
bool tracees_may_follow_into(struct tracees *tracees, struct mm_struct *mm,
			     const struct inode *inode);
