/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The arguments of the system call that the current task is in, as runtime/abi/syscall.h has them.
 */
#pragma once

#include "kmod/slot/site.h"

struct pt_regs;

/* For a site at a kernel function's entry or return. needs are those of what runs at the entry. */
int syscall_site_init(struct site *site, const struct tc_syscall_layout *layout, u32 needs,
		      struct reason *why);

/* These may be called in a handler. index counts from 0, and is below TC_SYSCALL_ARGUMENTS. */

/* One that lies in memory which cannot be read has all bits set. The call then fails. */
u64 syscall_argument(const struct site *site, struct pt_regs *regs, u32 index, bool is_signed);
/* Returns false if the call cannot pass that value. */
bool syscall_set_argument(const struct site *site, struct pt_regs *regs, u32 index, u64 value);

bool syscall_subcall_matches(const struct site *site);

/* At the entry of the site's function. Whether the site is for this call. */
static inline bool syscall_site_is_meant(const struct site *site)
{
	return likely(!site->syscall.subcall) || syscall_subcall_matches(site);
}

/* syscall_pages.c: memory that the kernel is about to read, and that a handler could not. */

struct absent_pages {
	u64 values[TC_SYSCALL_ARGUMENTS + 1];
	u8 pointees[TC_SYSCALL_ARGUMENTS]; /* enum tc_pointee */
};

/* On a lane, at the entry of the site's function. Returns whether there are any. */
bool syscall_find_absent_pages(const struct site *site, struct absent_pages *ret);
/* May sleep, for as long as the call itself would. The site may be gone by now. */
void syscall_fault_in(const struct absent_pages *absent);
