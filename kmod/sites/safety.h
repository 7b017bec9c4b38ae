/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What may be probed in the kernel, for every kind of site. The translator predicts these answers,
 * to list probe points and to give errors a source position, but only this decides.
 */
#pragma once

#include "kmod/slot/site.h"

/*
 * Returns -EPERM, with the reason, for a site that must not be armed. One in kernel code has its
 * address, needs no settings, and is checked under kernel_code_lock. May sleep.
 */
int site_check(const struct site *site, const union tc_site_settings *settings, struct reason *why);
/* Follows each batch of checks, outside kernel_code_lock. */
void site_checks_finish(void);
void site_checks_exit(void);
