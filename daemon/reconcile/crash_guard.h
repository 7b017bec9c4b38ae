/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Keeps a trace that brings the machine down from doing so at every boot. Before a config's trace
 * is armed, a marker armed/BOOT_ID/NAME is on the disk. It goes when the trace has run for a while,
 * when it ends, or at an orderly shutdown (tracectl-probation.service). So a marker from an earlier
 * boot tells of a crash, and holds its trace back until an operator releases that.
 *
 * It may as well tell of a power cut. So a version that has outlasted its marker is recorded in
 * proven/NAME, and its later markers say so. Those hold it back only after several boots in a row.
 */
#pragma once

#include "base/table.h"
#include "daemon/host/folders.h"
#include "daemon/worker/worker.h"

struct crash_guard {
	struct workers *workers;
	struct timer
		*listener; /* fired when markers have reached the disk, or a period has ended */
	int armed, proven; /* the folders */
	char boot_id[33];
	u64 period_ns;
	struct table markers, crashes, proofs; /* by name */
	struct job *writing;
	bool needs_writing;
	u64 rewrite_ns; /* after a transient failure; or 0 */
	struct timer timer;
};

void crash_guard_init(struct crash_guard *guard, struct workers *workers,
		      const struct folders *folders, u64 period_ns, struct timer *listener);
void crash_guard_release(struct crash_guard *guard);

/* Starts the period anew. Returns false while the trace must wait for its marker to be written. */
bool crash_guard_begin(struct crash_guard *guard, const char *name, const char *fingerprint);
void crash_guard_end(struct crash_guard *guard, const char *name);
/* For a version that runs. Does nothing while it has a marker, or when repeated. */
void crash_guard_mark_proven(struct crash_guard *guard, const char *name, const char *fingerprint);
/* For a trace that no config names any more. */
void crash_guard_forget(struct crash_guard *guard, const char *name);

bool crash_guard_holds(const struct crash_guard *guard, const char *name);
/* "" is every trace. */
void crash_guard_lift_hold(struct crash_guard *guard, const char *name);
