// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/sites/user/frame.h"

#include <linux/slab.h>

#include "kmod/arch/arch.h"
#include "kmod/base/atomic_alloc.h"
#include "kmod/compat/slab.h"
#include "kmod/sites/user/uprobe.h"
#include "kmod/slot/hit.h"

void *charged_alloc(struct slot *slot, size_t size, gfp_t flags)
{
	void *memory;

	if (slot_charge_memory(slot, kmalloc_size_roundup(size), NULL))
		return NULL;
	memory = gfpflags_allow_blocking(flags) ? kzalloc(size, flags) : atomic_alloc(size);
	if (!memory)
		slot_uncharge_memory(slot, kmalloc_size_roundup(size));
	return memory;
}

void charged_free(struct slot *slot, void *memory, size_t size)
{
	kfree(memory);
	slot_uncharge_memory(slot, kmalloc_size_roundup(size));
}

const struct site *user_call_site(struct slot *slot, const struct user_call *call)
{
	const struct site *site = xa_load(&slot->sites, call->site_id);

	assert_in_rcu();
	if (!site || site->kind != TC_SITE_USER_RETURN ||
	    READ_ONCE(uprobe_site_of(site)->epoch) != call->site_epoch)
		return NULL;
	return site;
}

void user_call_miss(struct slot *slot, const struct user_call *call)
{
	const struct site *site;

	rcu_read_lock();
	site = user_call_site(slot, call);
	if (site)
		hit_count_loss(site, TC_LOSS_RETURN);
	rcu_read_unlock();
}

struct user_frame *user_frame_new(struct slot *slot, struct frame_id id,
				  unsigned long return_address)
{
	struct user_frame *frame = charged_alloc(slot, sizeof(*frame), GFP_CALLS);

	if (frame) {
		frame->id = id;
		frame->return_address = return_address;
		frame->thread = current->pid;
		frame->thread_pointer = user_thread_pointer();
	}
	return frame;
}

static struct user_call *copy_call(struct slot *slot, const struct user_call *call,
				   const u64 *words)
{
	struct user_call *copy =
		charged_alloc(slot, struct_size(copy, words, call->word_count), GFP_CALLS);

	if (copy) {
		*copy = *call;
		copy->older = NULL;
		memcpy(copy->words, words, flex_array_size(copy, words, call->word_count));
	}
	return copy;
}

bool user_frame_add_call(struct slot *slot, struct user_frame *frame, const struct user_call *call,
			 const u64 *words)
{
	struct user_call *copy = copy_call(slot, call, words);

	if (copy) {
		copy->older = frame->calls;
		frame->calls = copy;
	}
	return copy;
}

void user_frame_free(struct slot *slot, struct user_frame *frame)
{
	for (struct user_call *call = frame->calls, *older; call; call = older) {
		older = call->older;
		charged_free(slot, call, struct_size(call, words, call->word_count));
		cond_resched();
	}
	charged_free(slot, frame, sizeof(*frame));
}

static void miss_calls(struct slot *slot, const struct user_frame *frame)
{
	for (const struct user_call *call = frame->calls; call; call = call->older) {
		user_call_miss(slot, call);
		cond_resched();
	}
}

void user_frame_miss(struct slot *slot, struct user_frame *frame)
{
	miss_calls(slot, frame);
	user_frame_free(slot, frame);
}

void user_frame_abandon(struct slot *slot, struct user_frame *frame)
{
	/* The dynamic linker has sent it to a function that is not followed. */
	if (frame->state == FRAME_BINDING)
		miss_calls(slot, frame);
	user_frame_free(slot, frame);
}

struct user_frame *user_frame_copy(struct slot *slot, const struct user_frame *original)
{
	struct user_frame *frame = user_frame_new(slot, original->id, original->return_address);
	struct user_call **end;

	if (!frame) {
		miss_calls(slot, original);
		return NULL;
	}
	frame->thread = original->thread;
	frame->thread_pointer = original->thread_pointer;
	end = &frame->calls;
	for (const struct user_call *call = original->calls; call; call = call->older) {
		*end = copy_call(slot, call, call->words);
		if (*end)
			end = &(*end)->older;
		else
			user_call_miss(slot, call);
		cond_resched();
	}
	if (frame->calls)
		return frame;
	user_frame_free(slot, frame);
	return NULL;
}
