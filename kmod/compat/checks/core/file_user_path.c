// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Linux 6.7 gave a file under an overlay its real path, and moved the visible one here.
 *
 * Absent: file_user_path
 */
#include <linux/fs.h>

const void *const check = file_user_path;
