// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/slot/back_edge.h"

#include <linux/hash.h>
#include <linux/jhash.h>

#include "kmod/arch/user_branch.h"
#include "kmod/slot/hit.h"

#define BUCKET_BITS 9
#define BUCKET_SIZE 8

/*
 * A note lasts from one instruction to the next, so there is at most one for each task that is in
 * such a loop. That of a task which is killed in between stays until its bucket is full.
 */
static u64 notes[1 << BUCKET_BITS][BUCKET_SIZE] ____cacheline_aligned;

/* By stack and not by thread, since a goroutine may change threads at any instruction. Never 0. */
static u64 note_of(const struct site *site, u32 loop, const struct pt_regs *regs)
{
	u64 owner = jhash_3words(site->slot->id, loop, current->tgid, 0);

	return (owner << 32 ^ regs->sp) | 1;
}

static u64 *bucket_of(u64 note)
{
	return notes[hash_64(note, BUCKET_BITS)];
}

static bool replace(u64 *bucket, u64 old, u64 new)
{
	for (u32 i = 0; i < BUCKET_SIZE; i++)
		if (READ_ONCE(bucket[i]) == old && cmpxchg64(&bucket[i], old, new) == old)
			return true;
	return false;
}

static bool do_nothing(const struct site *site, const struct hit *hit)
{
	return true;
}

void charge_trap_to(const struct site *site)
{
	struct lane_guard guard;

	if (lane_enter(&guard))
		hit_serve(site, &(struct hit){}, do_nothing);
	lane_leave(&guard);
}

void back_edge_reached(const struct site *site, const struct tc_instruction_settings *settings,
		       struct pt_regs *regs)
{
	u64 note = note_of(site, settings->loop, regs), *bucket = bucket_of(note);

	charge_trap_to(site);
	if (!branch_is_taken(regs, settings->condition) || replace(bucket, note, note) ||
	    replace(bucket, 0, note))
		return;
	WRITE_ONCE(bucket[jiffies % BUCKET_SIZE], note);
	hit_count_loss(site, TC_LOSS_REENTRY);
}

bool back_edge_was_taken(const struct site *site, u32 loop, struct pt_regs *regs)
{
	u64 note = note_of(site, loop, regs);

	/* A pause disarms the branches first. */
	if (!replace(bucket_of(note), note, 0) && !READ_ONCE(site->slot->sites_are_paused))
		return false;
	charge_trap_to(site);
	return true;
}
