// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Modules have had it since Linux 6.0.
 *
 * Exported: find_ge_pid
 */
