/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Running a handler for one hit of a site, on the CPU's lane. Most hits take the fast path, which
 * is inline here. The slow path, hit_serve(), applies the scope and the CPU budget.
 */
#pragma once

#include <linux/irqflags.h>
#include <linux/percpu.h>
#include <linux/sched.h>

#include "kmod/base/lane.h"
#include "kmod/slot/site.h"
#include "kmod/slot/slot.h"

/* Where a kernel stack starts if the probe has no registers: inside our own callback. */
struct origin {
	unsigned long pc, sp, fp;
};

/* What a probe knows about one hit. The context holds a copy. */
struct hit {
	struct pt_regs *regs; /* or NULL */
	union {
		/* A tracepoint's arguments, or what is saved from a call's entry to its return. */
		u64 *words;
		void *subject; /* what another kind of site has for its own built-ins */
	};
	union {
		const struct origin *origin; /* if regs is NULL */
		unsigned long instruction;   /* where a user site lies in this process */
	};
	bool is_entry; /* at a function's first instruction; in the kernel regs is then partial */
};

static_assert(sizeof(struct hit) <= sizeof_field(struct tc_context, hit));

DECLARE_PER_CPU(u64, cpu_skipped_idle);

/*
 * Parts of the idle loop can be probed although RCU ignores them, as it does a CPU that is coming
 * or has gone. Nothing of ours is safe there. Nor is it in the thread that has just taken its CPU
 * offline: an irq_work that is queued there never runs.
 */
#define OFFLINE_TASK_FLAGS (PF_IDLE | PF_KTHREAD)

static __always_inline bool hit_is_outside_rcu(void)
{
	if (likely(!(current->flags & OFFLINE_TASK_FLAGS)) ||
	    (rcu_is_watching() && cpu_online(raw_smp_processor_id())))
		return false;
	raw_cpu_inc(cpu_skipped_idle);
	return true;
}

/* On a lane. */
static inline struct tc_context *lane_context(const struct slot *slot)
{
	assert_on_lane();
	return raw_cpu_ptr(slot->cpus)->context;
}

static inline struct hit *hit_of(const struct tc_context *context)
{
	return (struct hit *)context->hit;
}

static inline const struct site *site_of(const struct tc_context *context)
{
	return container_of(context->site_number, struct site, number);
}

/* This CPU's. */
static __always_inline struct counters *counters_of(const struct site *site)
{
	return raw_cpu_read(site->stats->counters);
}

/* Any context. */
static inline void hit_count_losses(const struct site *site, enum tc_loss loss, u64 count)
{
	atomic64_add(count, &counters_of(site)->lost[loss]);
}

static inline void hit_count_loss(const struct site *site, enum tc_loss loss)
{
	hit_count_losses(site, loss, 1);
}

/* Any context. For an event that was skipped for a rate limit other than the budget. */
void hit_note_throttled(const struct site *site);

/* A call is followed to its return only if its entry was in scope, and was sampled. */
static inline bool hit_was_chosen_at_entry(const struct site *site, const struct hit *hit)
{
	return (site->kind == TC_SITE_KERNEL_RETURN || site->kind == TC_SITE_USER_RETURN) &&
	       !hit->is_entry;
}

/* The task that the hit is about. */
static inline struct task_struct *hit_task(const struct site *site, const struct hit *hit)
{
	return site->kind == TC_SITE_EXISTING_PROCESSES ? hit->subject : current;
}

typedef bool hit_action(const struct site *site, const struct hit *hit);

/*
 * On a lane. Takes the action if the slot is running, the task is in its scope and its budget
 * allows, and charges the time. Returns what the action does, or false if it was not taken.
 */
bool hit_serve(const struct site *site, const struct hit *hit, hit_action *action);
/* The same, where the action is to run the site's handler. */
void hit_run_slow(const struct site *site, const struct hit *hit);
/* Interrupts are off, and the CPU was busy. */
void hit_skip_nested(const struct site *site, const struct hit *hit);
/* Publishes the output, and counts what went wrong. */
void hit_conclude(struct tc_context *context, enum tc_result result);

/* The hit has been put in the context. */
static __always_inline enum tc_result hit_call(struct tc_context *context, const struct site *site,
					       const struct tc_native *handler)
{
	context->site_number = &site->number;
	context->task = current;
	return tc_handler_run(handler, context);
}

static __always_inline void hit_finish(struct tc_context *context, enum tc_result result)
{
	if (likely(!((u8)result | context->has_output)))
		return;
	if (unlikely(result != TC_RESULT_DONE || !tc_output_finish_fast(context)))
		hit_conclude(context, result);
}

static __always_inline void hit_run(const struct site *site, const struct hit *hit,
				    struct counters *counters)
{
	struct tc_context *context = counters->context;

	raw_cpu_write(lane_owner, context);
	counters->runs++;
	*hit_of(context) = *hit;
	hit_finish(context, hit_call(context, site, &site->handler));
}

/* Between lane_enter() and lane_leave(). */
static __always_inline void hit_on_lane(const struct site *site, const struct hit *hit,
					const struct lane_guard *guard)
{
	struct counters *counters = counters_of(site);

	assert_on_lane();
	if (unlikely(guard->was_busy))
		hit_skip_nested(site, hit);
	else if (unlikely(smp_load_acquire(&counters->context->needs_slow_path) ||
			  --counters->meter.countdown < 0))
		hit_run_slow(site, hit);
	else
		hit_run(site, hit, counters);
}

/* Interrupts are off. Whether sites can be looked at without asking RCU. */
static __always_inline bool hit_may_be_fast(void)
{
	assert_irqs_off();
	return likely(!(current->flags & OFFLINE_TASK_FLAGS));
}

/*
 * The fast path, for most hits. If this returns true, the caller puts the hit in
 * the context and calls hit_end_fast(). Otherwise the hit is left to hit_site().
 *
 * Callers have a copy of this for each state of the interrupts, so that nothing has to be kept
 * across the handler.
 */
static __always_inline bool hit_begin_fast(const struct site *site, bool irqs_were_on,
					   struct tc_context **ret)
{
	struct counters *counters = counters_of(site);
	struct tc_context *context = counters->context;

	if (unlikely((unsigned long)raw_cpu_read(lane_owner) |
		     smp_load_acquire(&context->needs_slow_path)))
		return false;
	/* An NMI that comes before the lane is occupied can only shift which hit is timed. */
	if (unlikely(--counters->meter.countdown < 0))
		return false;
	lane_occupy(context, irqs_were_on);
	counters->runs++;
	*ret = context;
	return true;
}

static __always_inline void hit_end_fast(struct tc_context *context, const struct site *site,
					 bool irqs_were_on)
{
	enum tc_result result = hit_call(context, site, &site->handler);

	assert_on_lane();
	hit_finish(raw_cpu_read(lane_owner), result);
	lane_vacate(irqs_were_on);
}

/* Any context. The probe's own mechanism keeps the site alive. */
void hit_site(const struct site *site, const struct hit *hit);

/* On a lane, for a return site that has one. Returns false if the handler did not finish. */
bool hit_run_entry_handler(const struct site *site, const struct hit *hit);

/* Process context. Shows a warning if the slot is running, whatever its scope and budget. */
void hit_warn(const struct site *site, const char *text);

/* May sleep. No other handler of the slot is running. Returns false after an error. */
bool hit_run_on_control_lane(const struct site *site);

u64 hits_skipped_idle(void);
