/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Giving a slot a lane, with its ring and its counters, for each CPU that is or comes online. */
#pragma once

struct slot;

/* All of these may sleep. */

/* Needs the program. Returns what runtime/quota.h does. */
int lanes_create(struct slot *slot);
/* Tries again to give rings to the lanes that came while the slot was at its memory limit. */
void lanes_add_missing_rings(struct slot *slot);
/* Before the program is freed. */
void lanes_release(struct slot *slot);
