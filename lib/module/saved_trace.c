// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/module/saved_trace.h"

#include "uapi/tracectl.h"

#define SAVED_VERSION 1

void wire_saved_trace(struct wire *wire, struct saved_trace *saved)
{
	if (!wire_constant(wire, SAVED_VERSION))
		return;
	wire_text(wire, &saved->name);
	wire_u32(wire, &saved->ring_size);
	wire_below(wire, &saved->kernel_unwinder, TC_UNWINDER_NATIVE + 1);
	wire_u32(wire, &saved->slot_flags);
	wire_bytes(wire, &saved->metadata, &saved->metadata_size);
}
