/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The sink of a background trace: a journal entry for each line, stack and diagnostic. The fields
 * are described in docs/journal.md, and the message ids in units/tracectl.catalog.
 */
#pragma once

#include "lib/output/journal_writer.h"
#include "lib/output/sink.h"

#define JOURNAL_IDENTIFIER "tracectl"

#define JOURNAL_ID_OUTPUT "5d0c3b1f8a6e4c7d9b42e1a7c03f6d58"
#define JOURNAL_ID_STACK "b7e49a2c61d84f03a5c8f21d7e90346b"
#define JOURNAL_ID_DIAGNOSTIC "2f81c6d0e95b47a8b3d74c09a1e65f27"
#define JOURNAL_ID_DROPPED "c94a07e3b2f1486d8e5a3d6b70c21f94"
/* The daemon logs these two itself, with TRACE_NAME, TRACE_USER and TRACE_SCRIPT_HASH. */
#define JOURNAL_ID_ATTACHED "71d3f5a8c04e4b96a2e8b91c5f37d0e6"
#define JOURNAL_ID_DETACHED "e68b2d947a3c41f5b0c6157fd8a429c3"

#define JOURNAL_DEFAULT_RATE 200

struct journal_config {
	const char *trace_name; /* copied */
	/* Lines a second, and repeated stacks a second. With the default, 0, reports are exempt. */
	u32 rate;
	/* Where to keep the number of entries that are not yet written or reported; or NULL. */
	u64 *unwritten;
	/* Takes over the entries that are still queued when the trace ends. May be NULL. */
	struct journal_writer *fallback;
	/* As in struct journal_writer. */
	int (*send)(void *arg, const void *entry, size_t size);
	void *arg;
};

struct output_sink *journal_sink_new(const struct journal_config *config);
