/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A perf event on every CPU that is online, now or later. */
#pragma once

#include <linux/perf_event.h>

#include "kmod/slot/site.h"

struct cpu_events {
	struct perf_event_attr attr;
	perf_overflow_handler_t overflowed; /* or NULL; it gets the site as its context */
	struct site *site;

	struct perf_event *__percpu *events; /* may be read with interrupts off; each may be NULL */
	struct list_head node;
};

/* For the site's init. */
int cpu_events_prepare(struct cpu_events *self, struct site *site, struct reason *why);
/* Both may sleep. The first two fields are set. */
int cpu_events_open(struct cpu_events *self, struct reason *why);
/* No overflow handler is running when this returns. */
void cpu_events_close(struct cpu_events *self);

/* Interrupts are off. False if this CPU is not counting. */
bool cpu_events_read(const struct cpu_events *self, u64 *ret);

int cpu_events_init(void);
void cpu_events_exit(void);
