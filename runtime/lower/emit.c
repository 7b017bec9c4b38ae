// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtime/lower/emit.h"

#define UNPLACED U16_MAX

static void put(struct tc_emitter *e, u8 code, u8 dst, u8 src, s16 off, s32 imm)
{
	if (e->count == TC_EMIT_CAPACITY)
		e->error = -E2BIG;
	else
		e->insns[e->count++] = (struct tc_bpf_insn){ code, dst, src, off, imm };
}

void tc_emit_begin(struct tc_emitter *e)
{
	e->error = 0;
	e->count = 0;
	e->label_count = 0;
	e->last_label_at = 0;
}

u32 tc_new_label(struct tc_emitter *e)
{
	if (e->label_count == TC_EMIT_CAPACITY) {
		e->error = -E2BIG;
		return 0;
	}
	e->labels[e->label_count] = UNPLACED;
	return e->label_count++;
}

void tc_bind_label(struct tc_emitter *e, u32 label)
{
	e->labels[label] = e->count;
	e->last_label_at = e->count;
}

static bool is_jump(const struct tc_bpf_insn *insn)
{
	return BPF_CLASS(insn->code) == BPF_JMP && BPF_OP(insn->code) != BPF_CALL &&
	       BPF_OP(insn->code) != BPF_EXIT;
}

int tc_emit_end(struct tc_emitter *e, struct tc_native *ret)
{
	if (e->error)
		return e->error;
	/* So far a jump's offset has held its label. */
	for (u32 i = 0; i < e->count; i++) {
		if (!is_jump(&e->insns[i]))
			continue;
		if (e->labels[e->insns[i].off] >= e->count)
			return -EFAULT;
		e->insns[i].off = (s16)(e->labels[e->insns[i].off] - (i + 1));
	}
	return tc_native_compile(e->insns, e->count, ret);
}

void tc_emit_alu(struct tc_emitter *e, u8 op, enum tc_register to, enum tc_register from)
{
	put(e, BPF_ALU64 | op | BPF_X, to, from, 0, 0);
}

void tc_emit_alu_immediate(struct tc_emitter *e, u8 op, enum tc_register to, s32 value)
{
	put(e, BPF_ALU64 | op | BPF_K, to, 0, 0, value);
}

void tc_emit_constant(struct tc_emitter *e, enum tc_register to, s64 value)
{
	if (value == (s32)value) {
		tc_emit_alu_immediate(e, BPF_MOV, to, (s32)value);
		return;
	}
	put(e, BPF_LD | BPF_DW, to, 0, 0, (s32)value);
	put(e, 0, 0, 0, 0, (s32)(value >> 32));
}

void tc_emit_pointer(struct tc_emitter *e, enum tc_register to, const void *pointer)
{
	tc_emit_constant(e, to, (long)pointer);
}

void tc_emit_address(struct tc_emitter *e, enum tc_register to, struct tc_address address)
{
	if (to != address.base)
		tc_emit_alu(e, BPF_MOV, to, address.base);
	if (address.offset)
		tc_emit_alu_immediate(e, BPF_ADD, to, address.offset);
}

/* The same address, with an offset that fits an instruction. */
static struct tc_address reach(struct tc_emitter *e, struct tc_address address,
			       enum tc_register spare)
{
	if (address.offset == (s16)address.offset)
		return address;
	tc_emit_address(e, spare, address);
	return TC_AT(spare, 0);
}

static bool has_just_stored(const struct tc_emitter *e, enum tc_register value,
			    struct tc_address at)
{
	const struct tc_bpf_insn *last;

	if (e->last_label_at == e->count)
		return false;
	last = &e->insns[e->count - 1];
	return last->code == (BPF_STX | BPF_MEM | BPF_DW) && last->src == value &&
	       last->dst == at.base && last->off == at.offset;
}

void tc_emit_load(struct tc_emitter *e, u8 size, enum tc_register to, struct tc_address from)
{
	if (size == BPF_DW && has_just_stored(e, to, from))
		return;
	from = reach(e, from, to);
	put(e, BPF_LDX | BPF_MEM | size, to, from.base, (s16)from.offset, 0);
}

void tc_emit_store(struct tc_emitter *e, u8 size, struct tc_address to, enum tc_register from)
{
	to = reach(e, to, TC_R5);
	put(e, BPF_STX | BPF_MEM | size, to.base, from, (s16)to.offset, 0);
}

void tc_emit_store_immediate(struct tc_emitter *e, u8 size, struct tc_address to, s32 value)
{
	to = reach(e, to, TC_R5);
	put(e, BPF_ST | BPF_MEM | size, to.base, 0, (s16)to.offset, value);
}

void tc_emit_atomic(struct tc_emitter *e, u8 op, struct tc_address at, enum tc_register value)
{
	at = reach(e, at, TC_R5);
	put(e, BPF_STX | BPF_ATOMIC | BPF_DW, at.base, value, (s16)at.offset, op);
}

void tc_emit_branch(struct tc_emitter *e, u8 op, enum tc_register a, enum tc_register b, u32 label)
{
	put(e, BPF_JMP | op | BPF_X, a, b, (s16)label, 0);
}

void tc_emit_branch_immediate(struct tc_emitter *e, u8 op, enum tc_register a, s32 b, u32 label)
{
	put(e, BPF_JMP | op | BPF_K, a, 0, (s16)label, b);
}

void tc_emit_jump(struct tc_emitter *e, u32 label)
{
	put(e, BPF_JMP | BPF_JA, 0, 0, (s16)label, 0);
}

void tc_emit_call(struct tc_emitter *e, const void *function)
{
	s32 offset;
	int err = tc_native_call_offset(function, &offset);

	if (err)
		e->error = err;
	else
		put(e, BPF_JMP | BPF_CALL, 0, 0, 0, offset);
}

void tc_emit_exit(struct tc_emitter *e)
{
	put(e, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}
