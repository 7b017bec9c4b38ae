// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Linux 6.12 dropped the argument that told a uprobe's filter why it was called.
 *
 * Absent: plain_filter
 */
#include <linux/uprobes.h>

extern struct uprobe_consumer check;

static_assert(__same_type(check.filter, bool (*)(struct uprobe_consumer *, struct mm_struct *)),
	      "plain_filter");
