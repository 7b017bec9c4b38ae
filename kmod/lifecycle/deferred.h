/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Does the work that handlers have left with slot_defer(), in an irq_work and then in a task. */
#pragma once

struct slot;

void slot_deferred_init(struct slot *slot);
