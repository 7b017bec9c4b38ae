/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Keeps a trace that brings the machine down from doing so at every boot. Before a configured trace
 * is armed, a file armed/BOOT_ID/NAME is on the disk. It goes when the trace has run for a while,
 * when it ends, or at an orderly shutdown (tracectl-probation.service). So a file from an earlier
 * boot tells of a crash, and holds its trace back until an operator removes it by releasing that.
 */
#pragma once

#include "base/table.h"
#include "daemon/loop/worker.h"

struct probation {
	struct workers *workers;
	struct timer *listener; /* fired when notes have reached the disk */
	int folder;		/* armed/ */
	char boot_id[33];
	u64 period_ns;
	struct table notes, held; /* by name */
	struct job *writing;
	bool needs_writing;
	struct timer timer;
};

/* folder stays the caller's. */
void probation_init(struct probation *probation, struct workers *workers, int folder, u64 period_ns,
		    struct timer *listener);
void probation_release(struct probation *probation);

/* Starts the period anew. Returns false while the trace must wait for its note to be written. */
bool probation_begin(struct probation *probation, const char *name);
void probation_end(struct probation *probation, const char *name);

bool probation_holds(const struct probation *probation, const char *name);
/* "" is every trace. */
int probation_pardon(struct probation *probation, const char *name);
