/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Which registers some code is seen to use. Sets are of register_bit(). Where code cannot be
 * followed, or there is too much of it, a use is overlooked and never assumed.
 */
#pragma once

#include "translator/probes/code/code.h"

struct liveness {
	u64 read;     /* before they are written, here or by a function that is called */
	u64 returned; /* still as they were when a return is reached */
};

/* Of the registers in wanted, from address on. */
struct liveness liveness_at(struct binary *binary, struct object_address address, u64 wanted);
/* Those that a function may write. One that calls what cannot be followed may write all. */
u64 registers_written_by(struct binary *binary, struct object_address entry);
