/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The mapped objects that a dump's stacks pass through, and the tables that name their frames.
 *
 * Symbols are the daemon's own tables. Source lines are not: all of a kernel's take long to compile
 * and much room to keep. Instead a worker reads each object's DWARF for just the addresses in the
 * dump, and those small tables go when the dump is done.
 */
#pragma once

#include "daemon/objects/mapped_object.h"
#include "lib/dump/dump.h"

/* Zeroed but for mapped_objects, it is ready for use. */
struct dump_objects {
	struct mapped_objects *mapped_objects;
	VEC(struct dump_address) addresses; /* sorted by id */
	VEC(struct line_lookup *) lookups;  /* one for each object that may have DWARF */
	struct table lookups_by_id;
	size_t finished; /* of the lookups, which run one at a time */
	size_t table_bytes;
	struct job *job;
};

/*
 * In the worker that has loaded the dump: writes where its frames lie to fd. Without with_offsets,
 * only their objects. Returns how many addresses that makes, or a negative errno.
 */
int dump_objects_write_addresses(const struct dump *dump, bool with_offsets, int fd,
				 struct error *error);

/* In the daemon, in this order. */
int dump_objects_read_addresses(struct dump_objects *objects, int fd, u32 count,
				struct error *error);
/* Asks for the symbol tables. Returns true once there is nothing more to wait for. */
bool dump_objects_request_symbols(struct dump_objects *objects);
void dump_objects_start_lines(struct dump_objects *objects);
/* Gives up on the lookups that have not finished. */
void dump_objects_stop_lines(struct dump_objects *objects);

static inline bool dump_objects_is_reading_lines(const struct dump_objects *objects)
{
	return objects->job;
}

/*
 * In the worker that writes the dump, which must have been lent the daemon's tables: sets the
 * dump's symbolizer, and adds a caveat if lines could not be read.
 */
void dump_objects_attach(struct dump_objects *objects, struct dump *dump);

void dump_objects_release(struct dump_objects *objects);
