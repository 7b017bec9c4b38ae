/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A slot's hold on the companion module whose functions its handlers call. */
#pragma once

#include <linux/types.h>

struct reason;
struct slot;

/* May sleep. Before the slot is prepared. The companion cannot be unloaded from here on. */
int companion_bind(struct slot *slot, const char *name, struct reason *why);
/* Under the lock of the slot's lanes. Does nothing without a companion. */
int companion_add_lane(struct slot *slot, u32 lane);
/* May sleep. No handler of the slot will run again. May be repeated. */
void companion_unbind(struct slot *slot);
