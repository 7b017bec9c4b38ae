/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Pages, and the page cache. */
#pragma once

#include <linux/highmem.h>
#include <linux/pagemap.h>

#include "kmod/compat/features.h"

/* Linux 5.11 added them. */
#ifndef kunmap_local
#define kmap_local_page kmap_atomic
#define kunmap_local kunmap_atomic
#endif

/*
 * The page at index, given what mapping has there; NULL unless it is up to date. Nothing holds the
 * entry, so it may have been freed and used again.
 */
static inline struct page *page_in_cache_entry(void *entry, const struct address_space *mapping,
					       pgoff_t index)
{
#if HAVE_FOLIO
	struct folio *folio = entry;
	pgoff_t within = index - READ_ONCE(folio->index);

	if (READ_ONCE(folio->mapping) != mapping || !folio_test_uptodate(folio) ||
	    within >= folio_nr_pages(folio))
		return NULL;
	return folio_page(folio, within);
#else
	struct page *head = entry;
	pgoff_t within = index - READ_ONCE(head->index);

	if (READ_ONCE(head->mapping) != mapping || !PageUptodate(head) ||
	    within >= compound_nr(head))
		return NULL;
	return nth_page(head, within);
#endif
}
