/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Running the handlers of timers and procfs files, which may be postponed or suspended. */
#pragma once

#include "kmod/slot/hit.h"

void reports_init(struct slot *slot);

/* In the timer's interrupt. Returns false if it is to be tried again. */
bool report_run_timer(const struct site *site, const struct hit *hit);
/* May sleep. Tries until the handler has had its turn. Returns 0, or -EINTR. */
int report_run_for_task(const struct site *site, const struct hit *hit);
