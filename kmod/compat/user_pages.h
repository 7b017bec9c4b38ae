/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The memory of processes. */
#pragma once

#include <linux/mm.h>
#include <linux/sched/coredump.h>
#include <linux/uaccess.h>

#include "kmod/compat/features.h"

/* With page faults off, access_ok() may be called in any context. */
#if !HAVE_PLAIN_ACCESS_OK
#define __access_ok access_ok
#endif

/* Under mm's lock. With a reference, or NULL. */
static inline struct page *get_remote_page(struct mm_struct *mm, unsigned long address,
					   unsigned int flags)
{
	struct page *page;

#if HAVE_GUP_WITHOUT_VMAS
	return get_user_pages_remote(mm, address, 1, flags, &page, NULL) == 1 ? page : NULL;
#else
	return get_user_pages_remote(mm, address, 1, flags, &page, NULL, NULL) == 1 ? page : NULL;
#endif
}

/*
 * It stays true after the breakpoints have gone, until the process traps at one that is not known.
 */
static inline bool mm_has_had_uprobes(struct mm_struct *mm)
{
#if HAVE_MM_FLAGS_TEST
	return mm_flags_test(MMF_HAS_UPROBES, mm);
#else
	return test_bit(MMF_HAS_UPROBES, &mm->flags);
#endif
}
