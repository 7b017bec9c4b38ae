/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Chooses the events that a slot over its budget still handles. A call is chosen as a whole: every
 * probe on its entry and its return runs, or none does.
 */
#pragma once

#include <linux/percpu.h>

#include "kmod/base/lane.h"
#include "runtime/quota.h"

enum syscall_phase { SYSTEM_CALL_NONE, SYSTEM_CALL_ENTRY, SYSTEM_CALL_EXIT };

/* What the sampler needs to know of a hit. */
struct sampler_event {
	enum {
		SAMPLE_ALONE,
		SAMPLE_BY_KERNEL_CALL, /* with the other sites of this CPU's current call */
		SAMPLE_BY_THREAD,      /* with those of the thread's user function or system call */
	} grouping;
	u32 site_id, function_hash;
	u64 position; /* in user code, and else 0. A call meets sites by position, and then by id */
	enum syscall_phase system_call;
};

/* What was drawn for a call, by the first of its function's sites. */
struct choice {
	u32 call, function, site_id;
	bool is_chosen;
	u64 joined_at; /* the site's position, if it need not be its call's first; else 0 */
};

DECLARE_PER_CPU(u32, cpu_calls);

/* On a lane, before the sites at a kernel function's entry are served. */
static inline void sampler_note_call(void)
{
	assert_on_lane();
	raw_cpu_inc(cpu_calls);
}

struct sampler_cpu {
	struct choice last_choice;
	u64 random;
};

struct sampler {
	struct sampler_cpu __percpu *cpus;
	struct tc_quota *quota;
	struct sampler_tables *tables; /* NULL until it is prepared */
};

void sampler_init(struct sampler *sampler, struct sampler_cpu __percpu *cpus,
		  struct tc_quota *quota);
/* May sleep, and may fail. No handler is using the sampler. */
void sampler_prepare(struct sampler *sampler);
void sampler_release(struct sampler *sampler);

static inline bool sampler_is_ready(const struct sampler *sampler)
{
	return sampler->tables;
}

/* On a lane. Chooses one event in so many; with 0, none. */
bool sampler_chooses(struct sampler *sampler, const struct sampler_event *event, u32 one_in);
