/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A call of a user function that is in flight. All of this may sleep, and is charged to the slot.
 */
#pragma once

#include <linux/rbtree.h>

#include "runtime/abi/site.h"

struct site;
struct slot;

/* What one return site keeps of one call. */
struct user_call {
	struct user_call *older;
	u32 site_id, site_epoch;
	unsigned long instruction; /* where the site lies in the process */
	u32 word_count;
	u64 words[]; /* from its entry handler */
};

/* The stack pointer at a function's entry; in a goroutine, its distance from the stack's top. */
struct frame_id {
	unsigned long goroutine, sp;
};

enum frame_state {
	FRAME_RUNNING,
	FRAME_JUMPING, /* to an entry */
	FRAME_LOOPING, /* to the entry of the function that it is in */
	FRAME_BINDING, /* to wherever the dynamic linker points got_slot */
};

/* A call, and the tail calls that have followed it. They all return together. */
struct user_frame {
	struct frame_id id;
	unsigned long return_address;
	struct user_call *calls; /* the youngest first */
	enum frame_state state;
	unsigned long got_slot;
	/* It began where another call had not returned, which may only have been put aside. */
	bool may_be_swapped_out;
	u32 preserved_registers; /* their hash, if so */

	/* For calls.c. */
	struct rb_node tree_node;
	struct list_head sweep_node;
	pid_t thread;
	unsigned long thread_pointer;
};

struct user_frame *user_frame_new(struct slot *slot, struct frame_id id,
				  unsigned long return_address);
/* Makes a copy of call, with its words, the frame's youngest. False if there is no memory. */
bool user_frame_add_call(struct slot *slot, struct user_frame *frame, const struct user_call *call,
			 const u64 *words);

/* Calls that there is no memory for are missed. NULL if that is all of them. */
struct user_frame *user_frame_copy(struct slot *slot, const struct user_frame *original);

/* Three ways to free a frame: it has returned, it cannot be followed, or it will never return. */
void user_frame_free(struct slot *slot, struct user_frame *frame);
void user_frame_miss(struct slot *slot, struct user_frame *frame);
void user_frame_abandon(struct slot *slot, struct user_frame *frame);

/* Under RCU. NULL if the site has been disarmed since, and so may have missed the return. */
const struct site *user_call_site(struct slot *slot, const struct user_call *call);
/* Any context. */
void user_call_miss(struct slot *slot, const struct user_call *call);

/* A process must not be killed, or kept waiting, for the sake of its trace. */
#define GFP_CALLS (GFP_KERNEL | __GFP_NORETRY | __GFP_NOWARN)

/* Zeroed, or NULL. These two sleep only if flags allow it. */
void *charged_alloc(struct slot *slot, size_t size, gfp_t flags);
void charged_free(struct slot *slot, void *memory, size_t size);
