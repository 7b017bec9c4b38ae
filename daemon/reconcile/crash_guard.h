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

struct probation {
	struct workers *workers;
	struct timer *listener; /* fired when notes have reached the disk, or a period has ended */
	int armed, proven;	/* the folders */
	char boot_id[33];
	u64 period_ns;
	struct table notes, crashes, proofs; /* by name */
	struct job *writing;
	bool needs_writing;
	u64 rewrite_ns; /* after a transient failure; or 0 */
	struct timer timer;
};

void probation_init(struct probation *probation, struct workers *workers,
		    const struct folders *folders, u64 period_ns, struct timer *listener);
void probation_release(struct probation *probation);

/* Starts the period anew. Returns false while the trace must wait for its note to be written. */
bool probation_begin(struct probation *probation, const char *name, const char *fingerprint);
void probation_end(struct probation *probation, const char *name);
/* For a version that runs. Does nothing until the probation is over, or when repeated. */
void probation_pass(struct probation *probation, const char *name, const char *fingerprint);
/* For a trace that is no longer configured. */
void probation_forget(struct probation *probation, const char *name);

bool probation_holds(const struct probation *probation, const char *name);
/* "" is every trace. */
void probation_pardon(struct probation *probation, const char *name);
