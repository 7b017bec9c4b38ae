/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A background trace's system(): each command is a transient unit, outside the daemon's sandbox. */
#pragma once

#include "daemon/trace/trace_set.h"

/* One trace's allowance. A zeroed struct is full. */
struct command_limit {
	u64 used_until_ns;
	u64 refused;
};

/* Does not wait. A failure is logged. */
void command_run(struct trace_set *set, struct command_limit *limit, const char *trace_name,
		 const char *command);
/* Accepts NULL. */
void commands_free(struct commands *commands);
