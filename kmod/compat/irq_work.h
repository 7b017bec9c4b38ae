/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include <linux/irq_work.h>

/* Linux 5.11 added it. */
#ifndef IRQ_WORK_INIT_HARD
#define IRQ_WORK_INIT_HARD(function) \
	((struct irq_work){ .flags = ATOMIC_INIT(IRQ_WORK_HARD_IRQ), .func = (function) })
#endif
