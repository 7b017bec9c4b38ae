/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A copy of globals as they were at one instant between handlers. A small one is made under their
 * locks, and a large one like a long report, while the handlers go on.
 */
#pragma once

#include "runtime/abi/dump.h"
#include "runtime/exec/context.h"

struct tc_dump {
	struct tc_global_set wanted;
	char *buffer; /* of tc_dump_buffer_size() bytes */
	u32 size;     /* of the records in it */
	/* May sleep. Takes the records. Returns 0, or a negative errno that ends the dump. */
	int (*flush)(struct tc_dump *dump);
};

u32 tc_dump_buffer_size(const struct tc_program *program);

/*
 * Runs on the report lane, in a thread that has occupied a CPU as for a hit. Meanwhile the host
 * merges no resolved stacks, frees no stack and runs nothing on the control lane. A stack's id is
 * its address. Returns 0, what flush does, -EBUSY if the locks cannot be had, or -ECANCELED.
 */
int tc_dump(struct tc_context *context, struct tc_dump *dump);
