/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The little that has to be known about instructions. */
#pragma once

#include "translator/probes/binary/binary.h"

typedef VEC(struct object_address) address_list;

/* Whether a uprobe or kprobe can be placed there. */
bool instruction_takes_probe(struct binary *binary, struct object_address address);
/* The functions whose addresses an IFUNC's resolver, of that size, takes. */
address_list instruction_ifunc_choices(struct binary *binary, struct object_address resolver,
				       u32 size);
/* NULL, or why that resolver may also pick code that lies outside its file. */
const char *instruction_ifunc_obstacle(struct binary *binary, struct object_address resolver,
				       u32 size);

struct instruction;

/* The symbol that a call or a jump leads to, also through the PLT or the GOT; or NULL. */
const char *instruction_callee(struct binary *binary, const struct instruction *instruction);
/* plt.c: the same for the stub at address. */
const char *plt_callee(struct binary *binary, struct object_address address);

/* What the CFI says of the stack before an instruction. With no frame, it is as at an entry. */
enum frame_use { FRAME_UNKNOWN, FRAME_NONE, FRAME_SET_UP };
enum frame_use instruction_frame_use(struct binary *binary, struct object_address address);

/* Where the unconditional jump to target begins that ends at `end`. False if there is none. */
bool instruction_jump_before(struct binary *binary, struct object_address end,
			     struct object_address target, struct object_address *ret);

/*
 * The first address from here on that does not just load a vector register. Integer registers,
 * flags and memory are the same there.
 */
struct object_address instruction_skip_vector_loads(struct binary *binary,
						    struct object_address address);
/*
 * stack_check.c: the address after a Go function's stack check, which a call passes only once; or
 * entry, if there is none. The parameters, the stack pointer and the return address are the same.
 */
struct object_address instruction_skip_stack_check(struct binary *binary,
						   struct object_address entry);
/*
 * stack_check.c: the last instruction of the sequence that Go may restart from address; or address.
 * Only the assembler's temporary register differs there.
 */
struct object_address instruction_skip_restartable(struct binary *binary,
						   struct object_address address);
