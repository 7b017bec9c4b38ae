// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Gone by Linux 6.12, since the idle loop traces nothing while RCU ignores it.
 *
 * Absent: RCU_NONIDLE
 */
#include <linux/rcupdate.h>

#ifndef RCU_NONIDLE
static_assert(false, "RCU_NONIDLE");
#endif
