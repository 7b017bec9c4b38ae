/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The walker's host for a made-up program, shared by its unit test and its fuzzer. The cached walk
 * is compiled into its host, so this is a header: the file that includes it defines the first two.
 */
#pragma once

#include "runtime/stack/cached_walk.h"

static bool read_word(const struct tc_cached_walk_host *host, u64 address, u64 *ret);
static bool locate_code(void *mappings, u64 address, struct tc_code *ret);

static inline bool locate(struct tc_walk *walk, u64 address, struct tc_code *ret)
{
	return locate_code(NULL, address, ret);
}

static inline bool find_span(const struct tc_cached_walk_host *host, u64 address,
			     struct tc_code_span *ret)
{
	struct tc_code code;

	if (!locate_code(NULL, address, &code) || code.kind != TC_FRAME_USER)
		return false;
	*ret = (struct tc_code_span){ code.start, code.size,
				      (struct tc_frame){ .id = code.id }.key - code.offset_bias };
	return true;
}

static inline const struct tc_step *walk_cached(struct tc_walk *walk)
{
	const struct tc_cached_walk_host host = { .kind = TC_FRAME_USER,
						  .found_by = TC_FOUND_BY_TABLE };

	return tc_walk_cached(walk, &host, read_word, find_span);
}
