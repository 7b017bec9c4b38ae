/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An assembler for the BPF instructions of Linux 6.1, with labels. */
#pragma once

#ifdef __KERNEL__
#include <uapi/linux/bpf.h>
#else
#include <linux/bpf.h>
#endif

#include "runtime/platform.h"

/* The headers of Linux 5.10 lack them. */
#ifndef BPF_ATOMIC
#define BPF_ATOMIC BPF_XADD
#define BPF_FETCH 0x01
#define BPF_CMPXCHG (0xf0 | BPF_FETCH)
#endif

/* Constant blinding may triple the instructions, and a jump must still fit 16 bits. */
#define TC_EMIT_CAPACITY 10900

/* R0 to R5 are lost in a call. */
enum tc_register {
	TC_R0,
	TC_R1,
	TC_R2,
	TC_R3,
	TC_R4,
	TC_R5, /* also lost in a store at an offset beyond 16 bits */
	TC_LANE,
	TC_FRAME,
};

struct tc_address {
	enum tc_register base;
	s32 offset;
};

#define TC_AT(base, offset) ((struct tc_address){ base, offset })

struct tc_emitter {
	int error; /* the first; what is emitted after it is dropped */
	u32 count, label_count;
	u32 last_label_at;
	struct tc_bpf_insn insns[TC_EMIT_CAPACITY];
	u16 labels[TC_EMIT_CAPACITY];
};

void tc_emit_begin(struct tc_emitter *e);
/* Resolves the labels and compiles. */
int tc_emit_end(struct tc_emitter *e, struct tc_native *ret);

u32 tc_new_label(struct tc_emitter *e);
void tc_bind_label(struct tc_emitter *e, u32 label);

void tc_emit_constant(struct tc_emitter *e, enum tc_register to, s64 value);
void tc_emit_pointer(struct tc_emitter *e, enum tc_register to, const void *pointer);
void tc_emit_address(struct tc_emitter *e, enum tc_register to, struct tc_address address);
/* op is BPF_MOV, BPF_ADD and so on. */
void tc_emit_alu(struct tc_emitter *e, u8 op, enum tc_register to, enum tc_register from);
void tc_emit_alu_immediate(struct tc_emitter *e, u8 op, enum tc_register to, s32 value);

/* size is BPF_B, BPF_W or BPF_DW. */
void tc_emit_load(struct tc_emitter *e, u8 size, enum tc_register to, struct tc_address from);
void tc_emit_store(struct tc_emitter *e, u8 size, struct tc_address to, enum tc_register from);
void tc_emit_store_immediate(struct tc_emitter *e, u8 size, struct tc_address to, s32 value);
/* op is BPF_CMPXCHG or BPF_AND | BPF_FETCH, on a u64. Only if tc_native_has_atomics(). */
void tc_emit_atomic(struct tc_emitter *e, u8 op, struct tc_address at, enum tc_register value);

/* op is BPF_JEQ and so on. */
void tc_emit_branch(struct tc_emitter *e, u8 op, enum tc_register a, enum tc_register b, u32 label);
void tc_emit_branch_immediate(struct tc_emitter *e, u8 op, enum tc_register a, s32 b, u32 label);
void tc_emit_jump(struct tc_emitter *e, u32 label);
void tc_emit_call(struct tc_emitter *e, const void *function);
/* Returns R0. */
void tc_emit_exit(struct tc_emitter *e);
