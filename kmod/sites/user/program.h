/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The files that count as a program which probe points name, for the built-in runs_program. They
 * are sites, so that a new build or a container's copy is added as it is for any other probe.
 */
#pragma once

#include "kmod/slot/site.h"

struct file;
struct inode;
struct task_struct;

/* May sleep. A hash, never 0, of which file it is beneath any overlay. */
u64 real_identity(const struct file *file);
/* Under RCU, for a task that cannot exit meanwhile. NULL for a kernel thread. */
const struct inode *executable_of(const struct task_struct *task);
/* Whether that is one of the slot's programs. */
bool program_sites_match(const struct slot *slot, const struct inode *executable);
/* May sleep. Whether the slot has such a site, or a breakpoint, in that very file. */
bool slot_has_sites_in(const struct slot *slot, const struct file *file);
