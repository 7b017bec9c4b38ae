// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Linux 6.5 stopped returning the mappings along with the pages.
 *
 * Absent: without_vmas
 */
#include <linux/mm.h>

static_assert(__same_type(&get_user_pages_remote,
			  long (*)(struct mm_struct *, unsigned long, unsigned long, unsigned int,
				   struct page **, int *)),
	      "without_vmas");
