// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Linux 5.16 began to keep folios in the page cache.
 *
 * Absent: folio_test_uptodate
 */
#include <linux/mm_types.h>
#include <linux/page-flags.h>

const void *const check = folio_test_uptodate;
