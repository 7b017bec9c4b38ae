// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/budget/sampler.h"

#include <linux/hash.h>
#include <linux/random.h>
#include <linux/sched.h>
#include <linux/slab.h>

#include "kmod/base/lane.h"
#include "kmod/base/quota.h"

#define THREAD_BITS 10
#define SET_BITS 10
#define SET_SIZE 8

DEFINE_PER_CPU(u32, cpu_calls);

/*
 * Lanes use these side by side. They hold only hints: after a collision, a return runs without its
 * entry, as it does when a trace begins. slot/in_flight.c keeps it from finding an older entry's
 * data.
 */
struct sampler_tables {
	struct choice by_thread[1 << THREAD_BITS];
	u32 passed_calls[1 << SET_BITS][SET_SIZE]; /* tags of system calls in flight; 0 is free */
};

void sampler_init(struct sampler *sampler, struct sampler_cpu __percpu *cpus,
		  struct tc_quota *quota)
{
	int cpu;

	sampler->cpus = cpus;
	sampler->quota = quota;
	for_each_possible_cpu(cpu)
		per_cpu_ptr(cpus, cpu)->random = get_random_u64();
}

void sampler_prepare(struct sampler *sampler)
{
	size_t size = sizeof(*sampler->tables);

	might_sleep();
	if (sampler->tables) {
		memset(sampler->tables, 0, size);
	} else if (!tc_quota_charge(sampler->quota, tc_alloc_size(size))) {
		sampler->tables = kvzalloc(size, GFP_SLOT);
		if (!sampler->tables)
			tc_quota_uncharge(sampler->quota, tc_alloc_size(size));
	}
}

void sampler_release(struct sampler *sampler)
{
	kvfree(sampler->tables);
}

static bool draw(struct sampler *sampler, u32 one_in)
{
	u64 *state = &raw_cpu_ptr(sampler->cpus)->random;

	/* Knuth's MMIX generator, whose high bits are good. */
	*state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
	return one_in && !reciprocal_scale(*state >> 32, one_in);
}

static bool is_same_call(const struct choice *last, const struct sampler_event *event, u32 call)
{
	if (last->call != call || last->function != event->function_hash ||
	    last->site_id == event->site_id)
		return false;
	if (!last->joined_at || event->position > last->joined_at)
		return true;
	return event->position == last->joined_at && event->site_id > last->site_id;
}

/*
 * The first of a function's sites to be hit draws, and the others follow it. Sampling may begin
 * between two sites of a user function, so a thread's first call is finished as it was begun.
 */
static bool draw_once(struct sampler *sampler, const struct sampler_event *event, u32 one_in,
		      struct choice *last, u32 call)
{
	u64 joined_at = last->call ? 0 : event->position;

	if (!is_same_call(last, event, call))
		*last = (struct choice){ .call = call,
					 .function = event->function_hash,
					 .site_id = event->site_id,
					 .is_chosen =
						 (joined_at && one_in) || draw(sampler, one_in),
					 .joined_at = joined_at };
	return last->is_chosen;
}

struct note {
	u32 *set, *entry; /* the entry is NULL unless the call was passed over */
	u32 tag;
};

/* A thread makes one system call at a time. */
static struct note find_note(struct sampler_tables *tables)
{
	u64 hash = current->pid * GOLDEN_RATIO_64;
	struct note note = { .set = tables->passed_calls[hash >> (64 - SET_BITS)],
			     .tag = (u32)(hash >> 16) | 1 };

	for (u32 i = 0; i < SET_SIZE; i++)
		if (READ_ONCE(note.set[i]) == note.tag)
			note.entry = &note.set[i];
	return note;
}

static void write_note(struct note note, bool is_passed)
{
	if (note.entry && !is_passed)
		WRITE_ONCE(*note.entry, 0);
	if (note.entry || !is_passed)
		return;
	for (u32 i = 0; i < SET_SIZE; i++)
		if (!cmpxchg(&note.set[i], 0, note.tag))
			return;
	/* Threads that died in a call have filled the set. */
	WRITE_ONCE(note.set[jiffies % SET_SIZE], note.tag);
}

/* For what a thread does in its own context: user functions and system calls. */
static bool choose_for_thread(struct sampler *sampler, const struct sampler_event *event,
			      u32 one_in)
{
	struct choice *last = &sampler->tables->by_thread[hash_32(current->pid, THREAD_BITS)];
	struct note note;

	if (!event->system_call)
		return draw_once(sampler, event, one_in, last, current->pid);
	note = find_note(sampler->tables);

	/* Other sites may wait for the same system call, so its note stays. */
	if (event->system_call == SYSTEM_CALL_EXIT) {
		last->function = 0;
		return !note.entry;
	}
	write_note(note, !draw_once(sampler, event, one_in, last, current->pid));
	return last->is_chosen;
}

bool sampler_chooses(struct sampler *sampler, const struct sampler_event *event, u32 one_in)
{
	assert_on_lane();
	if (event->grouping == SAMPLE_BY_KERNEL_CALL)
		return draw_once(sampler, event, one_in, &raw_cpu_ptr(sampler->cpus)->last_choice,
				 raw_cpu_read(cpu_calls));
	if (event->grouping == SAMPLE_BY_THREAD && sampler->tables)
		return choose_for_thread(sampler, event, one_in);
	return draw(sampler, one_in);
}
