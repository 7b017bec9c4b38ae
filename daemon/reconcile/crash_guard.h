/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Keeps a trace that brings the machine down from doing so at every boot. Before a configured trace
 * is armed, a file armed/BOOT_ID/NAME is on the disk. It goes when the trace has run for a while,
 * when it ends, or at an orderly shutdown (tracectl-probation.service). So a file from an earlier
 * boot tells of a crash, and holds its trace back until an operator removes it by releasing that.
 *
 * It may as well tell of a power cut. So the version that has outlasted a probation is recorded in
 * proven/NAME, and its later notes say so. Those hold it back only after several boots in a row.
 */
#pragma once

#include "base/table.h"
#include "daemon/host/folders.h"
#include "daemon/worker/worker.h"

struct crash_guard {
	struct workers *workers;
	struct timer *listener; /* fired when notes have reached the disk, or a period has ended */
	int armed, proven;	/* the folders */
	char boot_id[33];
	u64 period_ns;
	struct table markers, crashes, proofs; /* by name */
	struct job *writing;
	bool needs_writing;
	u64 rewrite_ns; /* after a transient failure; or 0 */
	struct timer timer;
};

void crash_guard_init(struct crash_guard *crash_guard, struct workers *workers,
		      const struct folders *folders, u64 period_ns, struct timer *listener);
void crash_guard_release(struct crash_guard *crash_guard);

/* Starts the period anew. Returns false while the trace must wait for its note to be written. */
bool crash_guard_begin(struct crash_guard *crash_guard, const char *name, const char *fingerprint);
void crash_guard_end(struct crash_guard *crash_guard, const char *name);
/* For a version that runs. Does nothing until the probation is over, or when repeated. */
void crash_guard_mark_proven(struct crash_guard *crash_guard, const char *name,
			     const char *fingerprint);
/* For a trace that is no longer configured. */
void crash_guard_forget(struct crash_guard *crash_guard, const char *name);

bool crash_guard_holds(const struct crash_guard *crash_guard, const char *name);
/* "" is every trace. */
void crash_guard_lift_hold(struct crash_guard *crash_guard, const char *name);
