/* SPDX-License-Identifier: GPL-2.0-or-later */
/* stap's -t: how often each site's handler ran and for how long. Other slots pay nothing for it. */
#pragma once

#include "kmod/site.h"

/* Puts a stopwatch around the site's handler. It is freed with kfree(site->stopwatch). */
int timing_add(struct site *site);
const struct tc_native *untimed_handler(const struct site *site);
/* May sleep. Prints the report on the control lane; no handler is running. */
void timing_report(struct slot *slot);
