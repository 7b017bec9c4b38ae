// SPDX-License-Identifier: GPL-2.0-or-later
/* arm64's branches, and the instructions that make addresses, by their encodings. */
#include "translator/instruction/arm64.h"

#define SIZE TC_ARM64_INSTRUCTION_SIZE
#define PAGE 4096
#define NOP 0xd503201f
#define GO_UNDEFINED 0xbea71700

static bool read_word(const struct machine_code *code, u32 *ret)
{
	if (code->size < SIZE || code->address % SIZE)
		return false;
	memcpy(ret, code->bytes, SIZE);
	return true;
}

static bool is_b_cond(u32 word)
{
	return (word & 0xff000000) == 0x54000000;
}

static void set_jump(struct instruction *to, s32 distance, u32 condition)
{
	to->flow = FLOW_JUMP;
	to->target = to->address + distance * SIZE;
	to->condition = condition;
}

static bool describe_branch(u32 word, struct instruction *to)
{
	bool returns_by_link = (word == 0xd65f03c0 || (word & 0xfffffbff) == 0xd65f0bff);

	if (tc_arm64_is_call(word) || (word & 0xfefff800) == 0xd63f0800) {
		to->flow = FLOW_CALL;
		to->written = U32_MAX;
		if ((word & 0xfc000000) == 0x94000000) /* bl */
			to->effect_key = to->target =
				to->address + signed_field(word, 0, 26) * SIZE;
	} else if ((word & 0xfc000000) == 0x14000000) { /* b */
		set_jump(to, signed_field(word, 0, 26), 0);
	} else if (is_b_cond(word) || (word & 0x7e000000) == 0x34000000) { /* or cbz, cbnz */
		set_jump(to, signed_field(word, 5, 19), word);
	} else if ((word & 0x7e000000) == 0x36000000) { /* tbz, tbnz */
		set_jump(to, signed_field(word, 5, 14), word);
	} else if (returns_by_link) { /* ret, retaa, retab */
		to->flow = FLOW_RETURN;
	} else if ((word & 0xfebff000) == 0xd61f0000) { /* br, braa, or ret by another register */
		to->flow = FLOW_INDIRECT_JUMP;
		to->has_operand = true;
		to->operand.base = field(word, 5, 5);
	} else if (word >> 16 == 0 || word == GO_UNDEFINED || (word & 0xffe0001f) == 0xd4200000) {
		to->flow = FLOW_TRAP; /* udf, brk */
	} else if (word == NOP) {
		to->flow = FLOW_NOP;
	}
	return to->flow != FLOW_ON;
}

static void set_operand(struct instruction *to, u8 base, s64 displacement, u8 memory_size)
{
	to->has_operand = true;
	to->operand.base = base;
	to->operand.is_pc_relative = base == TC_NO_REGISTER;
	to->operand.displacement = displacement;
	to->operand.memory_size = memory_size;
}

static void describe_access(u32 word, bool is_pair, bool writes_back, struct instruction *to)
{
	bool is_memory = (word & 0x0a000000) == 0x08000000, is_simd = field(word, 26, 1);
	bool is_atomic = (word & 0x3f200c00) == 0x38200000;
	bool is_single = (word & 0x38000000) == 0x38000000;
	bool is_load = (word & 0x3b000000) == 0x18000000 || field(word, 22, 1) ||
		       (is_single && !is_simd && field(word, 23, 1));
	bool is_whole = is_single ? field(word, 23, 1) :
			is_pair	  ? field(word, 30, 2) == 2 :
				    !field(word, 28, 1);
	bool is_on_stack = field(word, 5, 5) == TC_ARM64_SP;

	to->stores = is_memory && (is_atomic || !is_load) && !is_on_stack;
	to->effect_key = to->stores ? word >> 5 : 0;
	/* The second leaves out movi and mov. */
	to->is_vector = is_memory ? is_simd && is_whole :
				    (word & 0x9e000000) == 0x0e000000 &&
					    (word & 0x9ff80400) != 0x0f000400 &&
					    (word & 0xbfe0fc00) != 0x0ea01c00;
	to->writes_sp = is_memory ? writes_back && is_on_stack :
				    field(word, 0, 5) == TC_ARM64_SP &&
					    ((word & 0xbf800000) == 0x91000000 ||
					     (word & 0xbfe00000) == 0x8b200000);
}

/* Any instruction is taken to write the register in its lowest bits, as most do. */
static void describe_data(u32 word, u64 pc, struct instruction *to)
{
	u8 result = field(word, 0, 5), base = field(word, 5, 5);
	bool is_pair = (word & 0x3a000000) == 0x28000000;
	bool writes_back = is_pair ? field(word, 23, 1) : (word & 0x3b200400) == 0x38000400;

	to->written = 1U << result | (is_pair ? 1U << field(word, 10, 5) : 0);
	describe_access(word, is_pair, writes_back, to);
	to->is_system_call = (word & 0xffe0001f) == 0xd4000001;
	to->is_sum = (word & 0xff000000) == 0x8b000000;
	to->is_unlikely = field(word, 25, 4) == 1 || field(word, 25, 4) == 3;
	/* A load that pops, or an add into sp. */
	to->raises_sp = writes_back ? base == TC_ARM64_SP && field(word, 22, 1) :
				      result == TC_ARM64_SP && ((word & 0xff800000) == 0x91000000 ||
								(word & 0xffe00000) == 0x8b200000);

	if ((word & 0x1f000000) == 0x10000000) { /* adr, adrp */
		s64 offset = (s64)signed_field(word, 5, 19) * 4 + field(word, 29, 2);

		to->operand.is_page = field(word, 31, 1);
		set_operand(to, TC_NO_REGISTER,
			    to->operand.is_page ? offset * PAGE - (s64)(pc % PAGE) : offset, 0);
	} else if ((word & 0x3b000000) == 0x18000000) { /* ldr of a literal */
		set_operand(to, TC_NO_REGISTER, (s64)signed_field(word, 5, 19) * SIZE,
			    field(word, 26, 1) ? 4 << field(word, 30, 2) : 4 << field(word, 30, 1));
	} else if ((word & 0xffc00000) == 0x91000000) { /* add of an immediate */
		set_operand(to, base, field(word, 10, 12), 0);
	} else if ((word & 0xffe0ffe0) == 0xaa0003e0) { /* mov */
		set_operand(to, field(word, 16, 5), 0, 0);
	} else if ((word & 0xffc00000) == 0xf9400000) { /* ldr at an offset */
		set_operand(to, base, (s64)field(word, 10, 12) * (s64)sizeof(u64), sizeof(u64));
	} else if ((word & 0xffe01c00) == 0xf8601800) { /* ldr at an index */
		set_operand(to, base, 0, sizeof(u64));
		to->operand.index = field(word, 16, 5);
		to->operand.scale = sizeof(u64);
	}
	if (to->has_operand)
		to->destination = result;
}

bool arm64_decode(const struct machine_code *code, struct instruction *instruction,
		  struct semantics *semantics)
{
	u32 word;

	if (!read_word(code, &word))
		return false;
	instruction->size = SIZE;
	if (!describe_branch(word, instruction))
		describe_data(word, code->link_address, instruction);
	if (semantics && instruction->flow != FLOW_NOP)
		arm64_describe_semantics(word, semantics);
	/* A branch has its distance in all but the highest bits. */
	instruction->opcode = instruction->flow == FLOW_ON ? word >> 22 : instruction->flow;
	return true;
}

u32 arm64_opposite_condition(u32 condition)
{
	return condition ^ (is_b_cond(condition) ? 1 : 1U << 24);
}

bool arm64_describe_pop(const struct machine_code *code, struct tc_user_return_settings *ret)
{
	u32 word;

	if (!read_word(code, &word))
		return false;
	if ((word & 0xff8003ff) == 0x910003ff) { /* add sp, sp, N */
		ret->displacement = (s32)(field(word, 10, 12) << 12 * field(word, 22, 1));
	} else if ((word & 0xffc003e0) == 0xa8c003e0) { /* ldp A, B, [sp], N */
		ret->displacement = signed_field(word, 15, 7) * (s32)sizeof(u64);
		ret->base = field(word, 0, 5);
		ret->index = field(word, 10, 5);
	} else if ((word & 0xffe00fe0) == 0xf84007e0) { /* ldr A, [sp], N */
		ret->displacement = signed_field(word, 12, 9);
		ret->base = field(word, 0, 5);
	}
	return ret->displacement > 0;
}
