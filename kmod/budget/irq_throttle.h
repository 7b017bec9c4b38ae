/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * If the handlers within a tick took longer than a tick, the CPU would never run a task again, not
 * even the one that enforces budgets. So the handlers of all slots that hit within interrupts get a
 * quarter of each CPU, whatever their budgets. Only timed hits come here; see cpu_meter.h.
 */
#pragma once

#include <linux/types.h>

/* All on a lane. */

/* Whether a hit, here and now, comes under the limit. */
bool irq_throttle_applies(void);
bool irq_throttle_is_overdrawn(u64 now_ns);
void irq_throttle_charge(u64 start_ns, u64 cost_ns);
