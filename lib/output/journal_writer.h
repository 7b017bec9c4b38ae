/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Sends entries to journald in order, and queues what it does not take at once. sd_journal_send()
 * would block while journald is busy, and report success while it is absent. Each writer has a
 * socket of its own, whose buffer is then its share of journald's queue.
 */
#pragma once

#include "base/buffer.h"
#include "runtime/platform.h"

/* Zeroed, it is ready for use. */
struct journal_writer {
	/* Stands in for the socket, if set. Returns 0, -EAGAIN or another negative errno. */
	int (*send)(void *arg, const void *entry, size_t size);
	void *arg;

	/* Entries have weights: the number of lines or hits that each stands for. */
	u64 queued_weight;
	u64 lost_weight; /* of entries that were refused, or did not fit the queue */

	bool has_socket;
	int socket;
	struct buffer queue;
	size_t sent; /* of the queue */
	u64 stalled_since_ns;
};

/* Sends or queues the entry (entry.h), and empties it. Returns false if it is lost at once. */
bool journal_writer_put(struct journal_writer *writer, struct buffer *entry, u64 weight);
/* Sends what it can. Returns when to try again, or U64_MAX if the queue is empty. */
u64 journal_writer_flush(struct journal_writer *writer);
/* Blocks until the queue is empty, or journald has taken nothing for this long. */
void journal_writer_wait(struct journal_writer *writer, u64 timeout_ns);
/* Moves what is queued to the end of the fallback's queue. */
void journal_writer_move_queue(struct journal_writer *writer, struct journal_writer *fallback);
void journal_writer_release(struct journal_writer *writer);

static inline size_t journal_writer_backlog(const struct journal_writer *writer)
{
	return writer->queue.size - writer->sent;
}

/* How long journald has taken nothing of the queue. */
static inline u64 journal_writer_stalled_ns(const struct journal_writer *writer)
{
	return journal_writer_backlog(writer) ? tc_clock_ns() - writer->stalled_since_ns : 0;
}
