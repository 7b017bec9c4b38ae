/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Running a handler for a read or a write of a procfs file, whose text the script sees as $value.
 * It runs beside the slot's other handlers, as a timer's does, but with the action budget of a
 * begin probe.
 */
#pragma once

#include "kmod/slot/site.h"

struct procfs_value {
	char *text;	  /* has no NUL at its end */
	u32 length, size; /* of the text, and of its room */
	bool has_run, was_cut;
};

/*
 * Process context. The caller keeps the site, a TC_SITE_PROCFS one, armed. -EAGAIN if the slot is
 * not running, or the hit was skipped.
 */
int procfs_value_run(const struct site *site, struct procfs_value *value);
