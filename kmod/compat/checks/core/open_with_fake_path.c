// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Until Linux 6.5, a file under an overlay had the overlay's path.
 *
 * Absent: open_with_fake_path
 */
#include <linux/fs.h>

const void *const check = open_with_fake_path;
