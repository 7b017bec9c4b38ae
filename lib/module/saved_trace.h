/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * While the module is swapped, a background trace has no slot to remember it, and waits in a file.
 * The version that reads the file is often not the one that wrote it.
 */
#pragma once

#include "base/wire.h"
#include "runtime/platform.h"

struct saved_trace {
	const char *name;
	u32 ring_size, kernel_unwinder, slot_flags; /* only the first release sets these */
	const void *metadata;			    /* the slot's */
	size_t metadata_size;
};

void wire_saved_trace(struct wire *wire, struct saved_trace *saved);
