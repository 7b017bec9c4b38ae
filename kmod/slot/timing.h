/* SPDX-License-Identifier: GPL-2.0-or-later */
/* stap's -t: how often each site's handler ran and for how long. Other slots pay nothing for it. */
#pragma once

#include "kmod/slot/site.h"

/* Any context. In the unit of the slot's report. */
u64 timing_now(const struct slot *slot);
/*
 * Puts a stopwatch around the site's handler. It is freed with kfree(site->stopwatch). texts_end is
 * that of the site's copy of its spec's texts.
 */
int timing_add(struct site *site, const char *texts_end);
const struct tc_native *untimed_handler(const struct site *site);
/* May sleep. Prints the report on the control lane; no handler is running. */
void timing_report(struct slot *slot);
