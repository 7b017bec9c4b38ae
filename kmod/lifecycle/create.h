/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Making, describing and freeing slots. All may sleep. */
#pragma once

#include "kmod/slot/slot.h"

/* Enters a new slot in the table, and returns it with a reference. */
int slot_create(const char *name, const struct tc_slot_config *config, const struct blob *image,
		u32 creator, struct slot **ret, struct reason *why);
/* As TC_CMD_SLOT_CONFINE says. scope may be NULL. */
int slot_confine(struct slot *slot, u32 budget_ppm, const char *scope, struct reason *why);
void slot_describe(struct slot *slot, struct tc_slot_info *info);

/* Until every slot that was removed has been freed. */
void slots_wait_for_all(void);
