/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What differs between kernels' tracepoints. */
#pragma once

#include "kmod/compat/features.h"

/*
 * printk fired its tracepoint in a way that is meant for the idle loop, and not for NMIs. No header
 * shows that, but it ended with the rework of the idle loop that also removed RCU_NONIDLE().
 */
#define CONSOLE_TRACEPOINT_WARNS_IN_NMI HAVE_RCU_NONIDLE
