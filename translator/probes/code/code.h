/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The machine code of a binary, whose file must be loaded. */
#pragma once

#include "translator/instruction/semantics.h"
#include "translator/probes/binary/binary.h"

typedef VEC(struct object_address) address_list;

/* Enough for one instruction; its size is 0 if the file has nothing there. */
struct machine_code code_at(struct binary *binary, u32 address);
/* Both return false if there is no valid instruction. */
bool instruction_at(struct binary *binary, u32 address, struct instruction *ret);
/* A call's target is 0 unless it is known. This one needs no file. */
bool semantics_at(struct binary *binary, u32 address, struct semantics *ret);

/* Whether a uprobe or kprobe can be put there. */
bool instruction_takes_probe(struct binary *binary, struct object_address address);
/* The symbol that a call or a jump leads to, also through the PLT or the GOT; or NULL. */
const char *instruction_callee(struct binary *binary, const struct instruction *instruction);

/* What the CFI says of the stack before an instruction. With no frame, it is as at an entry. */
enum frame_use { FRAME_UNKNOWN, FRAME_NONE, FRAME_SET_UP };
enum frame_use instruction_frame_use(struct binary *binary, struct object_address address);

/* Where the unconditional jump to target begins that ends at `end`. False if there is none. */
bool instruction_jump_before(struct binary *binary, struct object_address end,
			     struct object_address target, struct object_address *ret);

/* The addresses that a range of code computes. */
address_list code_addresses_taken(struct binary *binary, struct object_address start, u32 size);
/* Where an entry leads, in a table of pointers or of 32-bit offsets from the table. */
bool jump_table_target(struct binary *binary, u32 table, u32 index, bool is_relative, u32 *ret);

/* Where a function's entry is probed. */

/* Past all that the three functions below skip. Each call gets there once, with its arguments. */
struct object_address uprobe_entry_address(struct binary *binary, struct object_address entry);
/* ftrace knows a function by its symbol, which may be NULL, and not by its debug info's entry. */
struct object_address ftrace_site_address(const struct binary *binary, struct object_address entry,
					  const struct symbol *symbol);
/*
 * The first address from here on that does not just load a vector register. Integer registers,
 * flags and memory are the same there.
 */
struct object_address code_skip_vector_loads(struct binary *binary, struct object_address address);
/*
 * The address after a Go function's stack check, which a call passes only once; or
 * entry, if there is none. The parameters, the stack pointer and the return address are the same.
 */
struct object_address go_skip_stack_check(struct binary *binary, struct object_address entry);
/*
 * The last instruction of the sequence that Go may restart from address; or address.
 * Only the assembler's temporary register differs there.
 */
struct object_address go_skip_restartable(struct binary *binary, struct object_address address);

/* ifunc.c */

/* The functions whose addresses an IFUNC's resolver, of that size, takes. */
address_list ifunc_choices(struct binary *binary, struct object_address resolver, u32 size);
/* NULL, or why that resolver may also pick code that lies outside its file. */
const char *ifunc_obstacle(struct binary *binary, struct object_address resolver, u32 size);

/* plt.c: the symbol that the PLT stub at address leads to; or NULL. */
const char *plt_callee(struct binary *binary, struct object_address address);

/* x86.c and arm64.c */

address_list x86_addresses_taken(struct binary *binary, struct object_address start, u32 size);
/*
 * i386 code finds the GOT by a call that gives its own address, and an add to that. If this is such
 * a call, the result is the add.
 */
bool x86_gets_own_address(struct binary *binary, const struct instruction *call,
			  struct instruction *ret);
address_list arm64_addresses_taken(struct binary *binary, struct object_address start, u32 size);
bool arm64_takes_probe(struct binary *binary, struct object_address address);
