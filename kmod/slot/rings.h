/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The memory of a slot's rings, which the daemon maps. A lane has none until it is given some. */
#pragma once

#include <linux/poll.h>

#include "runtime/abi/ring.h"
#include "runtime/quota.h"

struct ring_data {
	void *pages; /* or NULL */
	u32 size;
	u64 mark; /* a position */
};

struct rings {
	/* For each lane, and then a spare page that is mapped wherever there is nothing else. */
	struct tc_ring_shared *shared;
	struct ring_data *data;
	u32 lanes;
	u32 room; /* for each lane in the mapping */
	wait_queue_head_t reader_wait;
};

/* These may sleep. The first returns what the quota does; the caller of the second charges it. */
int rings_init(struct rings *rings, u32 lanes, u32 room, struct tc_quota *quota);
int rings_alloc(struct rings *rings, u32 lane, u32 size);
void rings_release(struct rings *rings);

/* The rings must outlive the file. */
int rings_mmap(struct rings *rings, struct vm_area_struct *vma);
__poll_t rings_poll(struct rings *rings, struct file *file, poll_table *table);

/* Notes all that has been written so far, and tells whether the reader has passed it since. */
void rings_mark(struct rings *rings);
bool rings_mark_was_read(const struct rings *rings);
