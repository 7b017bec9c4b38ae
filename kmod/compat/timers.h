/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Timers, by their newest names. */
#pragma once

#include <linux/hrtimer.h>

#include "kmod/compat/features.h"

#if !HAVE_HRTIMER_SETUP
static inline void hrtimer_setup(struct hrtimer *timer,
				 enum hrtimer_restart (*function)(struct hrtimer *),
				 clockid_t clock, enum hrtimer_mode mode)
{
	hrtimer_init(timer, clock, mode);
	timer->function = function;
}
#endif
