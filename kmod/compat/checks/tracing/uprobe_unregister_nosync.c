// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Since Linux 6.12, registering a uprobe gives a handle, and unregistering takes two steps.
 *
 * Absent: uprobe_unregister_nosync
 */
#include <linux/uprobes.h>

const void *const check = uprobe_unregister_nosync;
