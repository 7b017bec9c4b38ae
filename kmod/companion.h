/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A slot's hold on the companion module whose functions its handlers call. */
#pragma once

struct reason;
struct slot;

/* May sleep. Before the slot is prepared. The companion cannot be unloaded from here on. */
int companion_bind(struct slot *slot, const char *name, struct reason *why);
/* May sleep. No handler of the slot will run again. May be repeated. */
void companion_unbind(struct slot *slot);
