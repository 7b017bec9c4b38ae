/* SPDX-License-Identifier: GPL-2.0-or-later */
/* /dev/tracectl: events, rings, and descriptors of mapped objects. */
#pragma once

int device_init(void);
void device_exit(void);
