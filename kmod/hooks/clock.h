/* SPDX-License-Identifier: GPL-2.0-or-later */
/* tc_clock_ns() in the kernel. */
#pragma once

#include <linux/types.h>

/* May sleep. Between these two, tc_clock_ns() is cheaper, and each tick a little dearer. */
void clock_acquire(void);
void clock_release(void);

/* Interrupts are off. Whether the caller was reached from tc_clock_ns(), through a probe. */
bool clock_is_being_read(void);
