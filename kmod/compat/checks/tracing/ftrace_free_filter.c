// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Linux 5.10 does not export it.
 *
 * Exported: ftrace_free_filter
 */
