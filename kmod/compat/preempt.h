/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The parts of the preemption count, by the names that Linux 5.11 gave them. */
#pragma once

#include <linux/preempt.h>

#ifndef nmi_count
#define nmi_count() (preempt_count() & NMI_MASK)
#endif

#ifndef in_hardirq
#define in_hardirq() hardirq_count()
#endif
