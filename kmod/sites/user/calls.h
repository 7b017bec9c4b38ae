/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The calls of user functions that are in flight, by process and frame. They belong to no thread,
 * since fibers and goroutines move between threads.
 */
#pragma once

#include "kmod/base/reason.h"
#include "kmod/sites/user/frame.h"

struct tracees;

/* All may sleep. */

/* Under the slot's sites_lock. */
int user_calls_alloc(struct slot *slot, struct reason *why);
/* The slot's sites are disarmed, and none of their handlers is running. */
void user_calls_free(struct slot *slot);

/* The rest is for handlers of uprobes. */

/*
 * Takes the current process's frame with that id out of the table, or returns NULL. Only the
 * thread that runs on a frame comes to it, so the caller has it to itself until it is put back.
 */
struct user_frame *user_frame_take(const struct tracees *tracees, struct frame_id id);
/* Without memory, its calls are missed. Either way it is no longer the caller's. */
void user_frame_put(const struct tracees *tracees, struct user_frame *frame);
