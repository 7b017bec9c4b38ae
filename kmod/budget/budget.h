/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A slot's CPU budget. It is a token bucket that holds 30 seconds of unspent time, so a burst is
 * traced in full. A slot that empties it is sampled at ever lower rates, then disarmed for a while,
 * and then armed again. One that cannot be sampled (slot/in_flight.h) is disarmed at once. All of
 * this goes on without the daemon.
 *
 * The budget is a share of all CPUs' time. So that it cannot be all of one thread's on a large
 * machine, no one CPU gives more than ten times that share of its own.
 */
#pragma once

#include <linux/spinlock.h>
#include <linux/workqueue.h>

#include "kmod/budget/sampler.h"
#include "uapi/tracectl.h"

struct budget;

/* What the review does to the budget's slot. All may sleep. */
struct budget_ops {
	bool (*is_running)(struct budget *budget);
	void (*enforcing_changed)(struct budget *budget);
	void (*rate_changed)(struct budget *budget);
	/* Returns false if the slot cannot be sampled. */
	bool (*begin_sampling)(struct budget *budget);
	void (*end_sampling)(struct budget *budget);
	void (*pause)(struct budget *budget);
	/* Returns false if the slot stays disarmed. */
	bool (*resume)(struct budget *budget);
};

struct budget_cpu {
	s64 paid_until_ns; /* these two are as in struct budget */
	atomic64_t recent_ns;
	struct sampler_cpu sampler;
};

struct budget {
	u32 ppm; /* of all CPUs' time; 0 for none. Set before the start. */
	const struct budget_ops *ops;
	struct budget_cpu __percpu *cpus;
	struct tc_ring_shared *shared; /* where the reader learns of gaps */
	struct sampler sampler;

	/* Any context. */
	atomic64_t paid_until_ns; /* when the budget will have covered all that was spent */
	atomic64_t recent_ns;	  /* the same measure, of what was spent since the last review */

	/* Written by the review alone. */
	struct delayed_work review;
	u32 one_in;	   /* events that are handled; 0 for none */
	bool is_enforcing; /* it is sampled, or was so lately */
	u64 reviewed_ns;
	u64 next_step_ns; /* when a pause ends, or else enforcing */
	u64 pause_ns, resumed_ns;

	spinlock_t gaps_lock;
	struct tc_gaps gaps;
	u64 gap_start_ns; /* of the latest, on a clock that is never set */
};

void budget_init(struct budget *budget, const struct budget_ops *ops,
		 struct budget_cpu __percpu *cpus, struct tc_ring_shared *shared,
		 struct tc_quota *quota);
/* On a lane. If this returns true, the caller has budget_review_now() called soon. */
bool budget_charge(struct budget *budget, u64 cost_ns);
/* Any context. Tells the reader that an event was just skipped, to save CPU time. */
void budget_note_loss(struct budget *budget);
bool budget_is_overdrawn(const struct budget *budget);
/* Any context but a handler. */
void budget_review_now(struct budget *budget);
/* May sleep. The slot has stopped running. */
void budget_close(struct budget *budget);
void budget_describe(struct budget *budget, struct tc_slot_info *info);
