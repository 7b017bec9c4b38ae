/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where the calling convention of a binary's machine puts arguments and results. */
#pragma once

#include "translator/probes/abi.h"
#include "translator/probes/value.h"

/* Reasons. */
extern const char in_vector_register[], unclassified[];

/* The state at a function's first instruction, as its parameters are placed from left to right. */
struct convention {
	struct probes *probes;
	enum tc_machine machine;
	u32 integer_registers, vector_registers;
	u64 stack_bytes;
	bool is_lost; /* an earlier type could not be classified */
};

struct convention convention_start(struct binary *binary, const struct probe_type *result);
/* Both return NULL, or the reason why the value cannot be had. */
const char *convention_next(struct convention *convention, const struct probe_type *type,
			    struct location *ret);
const char *convention_result(struct binary *binary, const struct probe_type *type,
			      struct location *ret);
