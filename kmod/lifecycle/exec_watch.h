/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A descendant of the target may run other copies of the probed files: in another root, under a
 * mount, or by way of LD_LIBRARY_PATH. Each is looked at when it has executed a program. If it sees
 * something new, it is held before its first instruction, until the daemon has added sites.
 */
#pragma once

#include "kmod/base/blob.h"
#include "kmod/base/reason.h"
#include "uapi/tracectl.h"

struct slot;

/* All may sleep. */

/* As TC_CMD_SLOT_WATCH_PATHS says. Takes over the paths. */
int exec_watch_create(struct slot *slot, struct blob *paths, struct reason *why);
void exec_watch_release_process(struct slot *slot, pid_t id);
void exec_watch_describe(struct slot *slot, struct tc_slot_info *info);

/* From the slot's life_work. Starting also looks at the descendants that are there. */
int exec_watch_start(struct slot *slot, struct reason *why);
void exec_watch_stop(struct slot *slot);

/* Nothing uses the slot any more. */
void exec_watch_free(struct slot *slot);
/* No slot is left. */
void exec_watches_exit(void);
