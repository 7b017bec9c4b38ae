/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Chooses the events that a slot over its budget still handles. A call is chosen as a whole: every
 * probe on its entry and its return runs, or none does.
 */
#pragma once

#include <linux/percpu.h>

struct hit;
struct site;

/* What was drawn for a call, by the first of its function's sites. */
struct choice {
	u32 call, function, site_id;
	bool is_chosen;
};

DECLARE_PER_CPU(u32, cpu_calls);

/* On a lane, before the sites at a kernel function's entry are served. */
static inline void sampler_note_call(void)
{
	raw_cpu_inc(cpu_calls);
}

struct sampler {
	struct sampler_tables *tables;
};

/* May sleep, and may fail. No handler is using the sampler. */
void sampler_prepare(struct sampler *sampler);
void sampler_release(struct sampler *sampler);

static inline bool sampler_is_ready(const struct sampler *sampler)
{
	return sampler->tables;
}

/* On a lane, while the slot's budget is watchful. */
bool sampler_chooses(const struct site *site, const struct hit *hit);
