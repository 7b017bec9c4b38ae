// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Linux 6.4 split a module's memory into an allocation for each kind.
 *
 * Absent: mem
 */
#include <linux/module.h>

const size_t check = sizeof(((struct module *)0)->mem);
