/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The back end of pool.h for HAVE_KRETPROBE_OBJPOOL. Both functions may sleep. */
#pragma once

#include "kmod/hooks/kretprobe/pool.h"

int objpool_set_up(struct kretprobe_pool *self, u32 calls, struct reason *why);
void objpool_unregister(struct kretprobe **probes, u32 count);
