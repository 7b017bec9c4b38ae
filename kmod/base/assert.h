/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Rules of context, beside the kernel's might_sleep() and lockdep_assert_held(). They compile to
 * nothing without CONFIG_PROVE_LOCKING, and on a lane they call nothing that can be probed.
 */
#pragma once

#include <linux/irqflags.h>
#include <linux/lockdep.h>
#include <linux/preempt.h>
#include <linux/rcupdate.h>

#include "runtime/platform.h"

/* Not lockdep_assert_irqs_disabled(): a probe can hit before lockdep has heard of a change. */
#define assert_irqs_off() lockdep_assert(raw_irqs_disabled())
#define assert_in_task() lockdep_assert(in_task())

/* Having interrupts off is enough. */
#define assert_in_rcu()                                                     \
	RCU_LOCKDEP_WARN(!raw_irqs_disabled() && !rcu_read_lock_any_held(), \
			 "tracectl: not an RCU reader")
