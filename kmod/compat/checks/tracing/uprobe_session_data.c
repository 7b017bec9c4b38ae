// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Linux 6.13 gave a uprobe's handlers a word that lasts from entry to return.
 *
 * Absent: session_data
 */
#include <linux/uprobes.h>

extern struct uprobe_consumer check;

static_assert(__same_type(check.handler,
			  int (*)(struct uprobe_consumer *, struct pt_regs *, u64 *)),
	      "session_data");
