/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where the calling conventions of a binary's machine put arguments and results. */
#pragma once

#include "translator/probes/binary/machine.h"
#include "translator/probes/values/value.h"

/* Reasons. */
extern const char in_float_register[], unclassified[];

enum convention_kind {
	CONVENTION_UNKNOWN,
	CONVENTION_C,	      /* the machine's own */
	CONVENTION_MICROSOFT, /* ms_abi, on x86-64 */
	CONVENTION_GO,	      /* ABIInternal, with registers */
	CONVENTION_GO_STACK,  /* ABI0 */
};

/* The state at a function's first instruction, as its parameters are assigned in order. */
struct convention {
	struct binary *binary;
	enum convention_kind kind;
	u32 integer_registers, vector_registers;
	u64 stack_bytes;
	bool is_lost;	   /* an earlier type could not be classified */
	bool has_returned; /* Go's results are being assigned, for just after the return */
};

struct convention convention_start(struct binary *binary, enum convention_kind kind,
				   const struct probe_type *result);
/* Both return NULL, or the reason why the value cannot be had. */
const char *convention_next(struct convention *convention, const struct probe_type *type,
			    struct location *ret);
/* For a result in memory, ret_is_in_memory is set instead: its address is a hidden argument. */
const char *convention_result(struct binary *binary, enum convention_kind kind,
			      const struct probe_type *type, struct location *ret,
			      bool *ret_is_in_memory);

/* Appends size bytes of a register, which goes by its number in semantics.h, to a location. */
void convention_add_register(struct binary *binary, u32 number, u64 size, struct location *to);
/* The next free address for an argument on the stack. */
const struct fetch *convention_take_stack(struct convention *convention, u64 size, u64 alignment);
/* The bits of the registers that hold some part of it, or the address of one. */
u64 location_registers(const struct location *location);

/* x86.c, arm64.c and go.c: as convention_next() and convention_result(). */

const char *x86_next(struct convention *convention, const struct probe_type *type,
		     struct location *ret);
const char *x86_result(struct binary *binary, enum convention_kind kind,
		       const struct probe_type *type, struct location *ret, bool *ret_is_in_memory);

const char *arm64_next(struct convention *convention, const struct probe_type *type,
		       struct location *ret);
const char *arm64_result(struct binary *binary, const struct probe_type *type, struct location *ret,
			 bool *ret_is_in_memory);
const char *go_next(struct convention *convention, const struct probe_type *type,
		    struct location *ret);
/* After the parameters: go_next() then assigns the results. */
void go_start_results(struct convention *convention);
/* That of the function at symbol, which may be NULL; CONVENTION_UNKNOWN unless it is Go's. */
enum convention_kind go_convention_of(struct binary *binary, const struct symbol *symbol);
u32 go_integer_register_count(const struct binary *binary, enum convention_kind kind);
