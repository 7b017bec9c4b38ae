/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A background slot carries metadata: all that it takes to become a trace again. The next daemon
 * reads it from the module. While the module is swapped, it waits in a file.
 */
#pragma once

#include "daemon/trace/trace.h"

#define METADATA_MAGIC 0x4154454d /* "META" */

struct trace_metadata {
	/* Enough to translate the trace again. Later versions must be able to read this much. */
	struct trace_spec draft;
	script_file_list files;
	struct client_pids pids;

	/* The bundle and the rest that is true of this one slot. It may change with the protocol.
	 */
	const void *slot_state;
	size_t slot_state_size;
};

/* These two need a bundle. The second updates the slot's copy, if the trace has one. */
void trace_pack_metadata(struct trace *trace, struct buffer *to);
void trace_save_metadata(struct trace *trace);

int trace_metadata_parse(struct arena *arena, const void *data, size_t size,
			 struct trace_metadata *ret, struct error *error);
/* For a new trace: the paths of its files and its PIDs, which hold for any slot. */
void trace_restore_paths(struct trace *trace, const struct trace_metadata *metadata);
/* Likewise, all that was known of the slot that it takes over. */
int trace_restore_slot_state(struct trace *trace, const struct trace_metadata *metadata,
			     struct error *error);
