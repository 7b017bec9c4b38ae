/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A slot's states, from loaded to removed. A request only sets a bit. One work item per slot takes
 * it through the states, so that nothing slow happens in a netlink handler and no two steps
 * overlap.
 */
#pragma once

#include "kmod/slot/slot.h"

void slot_states_init(struct slot *slot);

/* Process context. The caller has a reference. */
void slot_request(struct slot *slot, enum slot_request request);
void slot_stop(struct slot *slot, enum tc_stop_cause cause);
void slot_queue_advance(struct slot *slot);
