/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The direct calls of a function, found in its file's code. */
#pragma once

#include "translator/probes/binary/binary.h"

struct direct_call {
	u32 target;
	u32 end; /* of the instruction */
	bool is_jump;
};

struct direct_calls {
	const struct direct_call *items;
	size_t count;
};

/* The calls of the function at entry, and the jumps to it from other functions. */
struct direct_calls direct_calls_of(struct binary *binary, struct object_address entry);
