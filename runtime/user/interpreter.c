// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Stands in for the kernel's JIT. It knows what lower/ makes for a host that inlines no built-in.
 */
#include <stdlib.h>

#include "runtime/lower/emit.h"

typedef u64 helper(u64, u64, u64, u64, u64);

/* As in the kernel, a call names its function by the distance from a fixed one. */
#define CALL_BASE ((uintptr_t)tc_native_free)

static u64 compute(u8 op, u64 a, u64 b)
{
	switch (op) {
	case BPF_MOV:
		return b;
	case BPF_ADD:
		return a + b;
	case BPF_SUB:
		return a - b;
	case BPF_MUL:
		return a * b;
	case BPF_AND:
		return a & b;
	case BPF_OR:
		return a | b;
	case BPF_XOR:
		return a ^ b;
	case BPF_NEG:
		return -a;
	case BPF_LSH:
		return a << b;
	case BPF_RSH:
		return a >> b;
	case BPF_ARSH:
		return (s64)a >> b;
	default:
		abort();
	}
}

static bool holds(u8 op, s64 a, s64 b)
{
	switch (op) {
	case BPF_JA:
		return true;
	case BPF_JEQ:
		return a == b;
	case BPF_JNE:
		return a != b;
	case BPF_JSLT:
		return a < b;
	case BPF_JSLE:
		return a <= b;
	case BPF_JSGT:
		return a > b;
	case BPF_JSGE:
		return a >= b;
	default:
		abort();
	}
}

static u64 load(u8 size, u64 address)
{
	if (size == BPF_DW)
		return *(u64 *)address;
	return size == BPF_W ? *(u32 *)address : *(u8 *)address;
}

/* Lowered code releases a lock with a plain store where the machine allows that. */
static void store(u8 size, u64 address, u64 value)
{
	if (size == BPF_DW)
		*(u64 *)address = value;
	else if (size == BPF_W)
		*(u32 *)address = value;
	else
		smp_store_release((u8 *)address, value);
}

static void run_store(const struct tc_bpf_insn *insn, u64 *r)
{
	u64 address = r[insn->dst] + insn->off;

	if (BPF_MODE(insn->code) != BPF_ATOMIC)
		store(BPF_SIZE(insn->code), address, r[insn->src]);
	else if (insn->imm == BPF_CMPXCHG)
		r[TC_R0] = cmpxchg((u64 *)address, r[TC_R0], r[insn->src]);
	else
		r[insn->src] = __sync_fetch_and_and((u64 *)address, r[insn->src]);
}

static void run_call(const struct tc_bpf_insn *insn, u64 *r)
{
	helper *function = (helper *)(CALL_BASE + insn->imm);

	r[TC_R0] = function(r[TC_R1], r[TC_R2], r[TC_R3], r[TC_R4], r[TC_R5]);
	/* So that code which relies on them fails here as it would in the kernel. */
	for (int i = TC_R1; i <= TC_R5; i++)
		r[i] = 0xdead00000000dead;
}

static unsigned int interpret(const void *context, const void *code)
{
	u64 r[TC_FRAME + 1] = { [TC_R1] = (uintptr_t)context };

	for (const struct tc_bpf_insn *insn = code;; insn++) {
		u64 operand = BPF_SRC(insn->code) == BPF_X ? r[insn->src] : (u64)insn->imm;

		switch (BPF_CLASS(insn->code)) {
		case BPF_ALU64:
			r[insn->dst] = compute(BPF_OP(insn->code), r[insn->dst], operand);
			break;
		case BPF_LD:
			r[insn->dst] = (u32)insn[0].imm | (u64)insn[1].imm << 32;
			insn++;
			break;
		case BPF_LDX:
			r[insn->dst] = load(BPF_SIZE(insn->code), r[insn->src] + insn->off);
			break;
		case BPF_ST:
			store(BPF_SIZE(insn->code), r[insn->dst] + insn->off, insn->imm);
			break;
		case BPF_STX:
			run_store(insn, r);
			break;
		default:
			if (BPF_OP(insn->code) == BPF_EXIT)
				return r[TC_R0];
			if (BPF_OP(insn->code) == BPF_CALL)
				run_call(insn, r);
			else if (holds(BPF_OP(insn->code), r[insn->dst], operand))
				insn += insn->off;
		}
	}
}

bool tc_native_has_atomics(void)
{
	return true;
}

int tc_native_call_offset(const void *function, s32 *ret)
{
	s64 distance = (uintptr_t)function - CALL_BASE;

	if (distance != (s32)distance)
		return -ERANGE;
	*ret = (s32)distance;
	return 0;
}

int tc_native_compile(const struct tc_bpf_insn *insns, u32 count, struct tc_native *ret)
{
	void *copy = tc_alloc(count * sizeof(*insns));

	if (!copy)
		return -ENOMEM;
	memcpy(copy, insns, count * sizeof(*insns));
	*ret = (struct tc_native){
		.entry = interpret, .argument = copy, .handle = copy, .size = count * sizeof(*insns)
	};
	return 0;
}

void tc_native_free(struct tc_native *native)
{
	tc_free(native->handle);
}
