/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A slot: one running script, with its program, sites, rings, stacks and counters. Slots share
 * nothing but the mapped objects and the CPUs.
 *
 * This folder has what a hit needs of a slot. kmod/lifecycle/ makes, starts, stops and frees it.
 */
#pragma once

#include <linux/kref.h>
#include <linux/mutex.h>
#include <linux/percpu.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>

#include "kmod/base/blob.h"
#include "kmod/base/reason.h"
#include "kmod/base/threaded_irq_work.h"
#include "kmod/budget/budget.h"
#include "kmod/budget/scope.h"
#include "kmod/hooks/online_cpus.h"
#include "kmod/slot/in_flight.h"
#include "kmod/slot/memory_limit.h"
#include "kmod/slot/probe_stats.h"
#include "kmod/slot/report_lane.h"
#include "kmod/slot/rings.h"
#include "runtime/exec/context.h"
#include "uapi/tracectl.h"

/* What a slot keeps for each CPU. */
struct slot_cpu {
	struct tc_context *context; /* NULL if the CPU has never been online */
	struct budget_cpu budget;
	struct scope_cache scope;
	unsigned long errors_since; /* jiffies */
	u32 errors_reported;	    /* since then */
};

struct lanes {
	struct mutex lock; /* held while one is added, or something is added to each */
	struct cpu_watcher watcher;
	bool are_made; /* a CPU that comes from now on gets its lane even beyond the limits */
	bool lack_rings;
};

static inline u32 lane_count(void)
{
	return TC_LANES(nr_cpu_ids);
}

/* What a handler cannot do itself, and leaves to the slot's irq_work. */
enum slot_deferred_work {
	DEFER_WAKE_READER,
	DEFER_REFILL_POOL,
	DEFER_MAINTAIN_POOL,
	DEFER_ADVANCE,
	DEFER_STACKS,
	DEFER_REVIEW_BUDGET,
	DEFER_REPAIR_MAPS
};

/* Bits of slot->requests. None is ever cleared. */
enum slot_request { REQUEST_PREPARE, REQUEST_START, REQUEST_FORCE_STOP, REQUEST_REMOVE };

struct slot {
	bool is_running; /* call slot_update_slow_path() after a change */
	struct slot_cpu __percpu *cpus;

	/* Fixed once it is made. */
	struct kref kref;
	void (*release)(struct kref *kref);
	u32 id;
	u32 creator; /* a netlink port */
	char name[TC_MAX_NAME];
	struct tc_slot_config config;
	struct tc_program *program;
	struct tc_context *control;
	struct rings rings;
	struct companion *companion; /* or NULL; from before it is prepared until it has stopped */

	/* Each may be NULL, and is set under sites_lock. */
	struct scope __rcu *scope; /* from before the start; it may be replaced */
	struct target_set *target_set;
	struct exec_watch *exec_watch;

	/* Any context. */
	struct tc_quota quota;
	atomic_t seen; /* enum tc_seen */
	unsigned long requests, deferred;
	u32 stop_cause; /* enum tc_stop_cause: the first one stays */
	atomic64_t errors;
	atomic64_t own_errors, skips; /* towards their limits */
	struct threaded_irq_work deferred_irq_work;
	struct work_struct life_work, pool_work, deferred_task_work;

	/* Written by life_work alone. */
	enum tc_slot_state state;
	u64 start_time; /* for -t: how long arming and the begin probes took, by timing_now() */
	bool has_begun, has_user_stacks, is_reader_lost, is_finished;
	struct reason message; /* set before the state is TC_SLOT_STOPPED */

	struct mutex sites_lock;
	struct xarray sites; /* by id; handlers read it under RCU */
	u32 site_count, last_site_id;
	enum { SITES_UNARMED, SITES_ARMED, SITES_CLOSED } sites_state;
	bool sites_are_paused;
	bool kernel_counts_misses; /* of some site; see site_kind.take_missed */
	struct probe_list probes;
	struct return_hooks *return_hooks;
	struct user_calls *user_calls;

	/* Under the lock of the table of slots. */
	struct list_head held_modules;
	struct blob metadata;

	struct lanes lanes;
	struct report_lane report;
	struct budget budget;
	struct in_flight in_flight;
	/* Its struct stacks follows; see kmod/unwind/stacks.h. */
};

static inline struct slot *slot_of_context(const struct tc_context *context)
{
	return context->host;
}

static inline bool slot_is_requested(const struct slot *slot, enum slot_request request)
{
	return test_bit(request, &slot->requests);
}

static inline void slot_note_seen(struct slot *slot, enum tc_seen what)
{
	if (!(atomic_read(&slot->seen) & what))
		atomic_or(what, &slot->seen);
}

/* May sleep. */
void slot_put(struct slot *slot);
int slot_check_lockdown(const struct slot *slot, struct reason *why);

/* The rest are for any context. */

/* Tells the lanes whether a hit may go straight to its handler. */
void slot_update_slow_path(struct slot *slot);
void slot_set_running(struct slot *slot, bool is_running);
/* No more handlers start. life_work does the rest once it is queued. */
void slot_note_stop(struct slot *slot, enum tc_stop_cause cause);
void slot_stop_from_handler(struct slot *slot, enum tc_stop_cause cause);
void slot_defer(struct slot *slot, enum slot_deferred_work which);

/* On a lane. */
static inline void slot_charge_cpu(struct slot *slot, u64 cost_ns)
{
	if (budget_charge(&slot->budget, cost_ns))
		slot_defer(slot, DEFER_REVIEW_BUDGET);
}
