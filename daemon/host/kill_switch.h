/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The two ways in which an operator forbids arming. */
#pragma once

#include <stdbool.h>

#define DISABLED_REASON "tracectl.disable=1 is on the kernel command line, so nothing is armed"
#define STOPPED_REASON "the emergency stop was used; 'tracectl reload' arms configured traces again"

bool kernel_command_line_disables_us(void);
/* True from `tracectl detach --all --force` until the next reload. */
bool emergency_stop_is_in_force(void);
void emergency_stop_lift(void);
