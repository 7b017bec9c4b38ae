/* SPDX-License-Identifier: GPL-2.0-or-later */
/* After an upgrade the old module goes on running until an operator swaps it. */
#pragma once

#include <stdbool.h>

/* True if the loaded module is another build than modprobe would load. Needs no daemon. */
bool module_swap_is_pending(void);
/* `tracectl reload --module`. Returns the exit status. */
int module_swap(void);
