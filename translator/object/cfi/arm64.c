// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/object/cfi/arm64.h"

#include <stdint.h>

#include "runtime/stack/arm64.h"
#include "translator/instruction/instruction.h"
#include "translator/instruction/semantics.h"

#define SIZE TC_ARM64_INSTRUCTION_SIZE
#define WORD 8
/* Larger than any C library, which besides the vDSO is where a signal handler may return to. */
#define MAX_SEARCHED_SIZE (4U << 20)

#define PUSH_X16_AND_LR 0xa9bf7bf0 /* stp x16, x30, [sp, #-16]! */
#define JUMP_TO_X17 0xd61f0220
#define PUSH_ARGUMENTS 0xa9b327e8 /* stp x8, x9, [sp, #-208]! */
#define NOP 0xd503201f
#define CHOOSE_SIGRETURN 0xd2801168 /* mov x8, #__NR_rt_sigreturn */
#define SYSTEM_CALL 0xd4000001

/* In the kernel's signal frame: after the siginfo, the head of the ucontext and fault_address. */
#define SAVED_REGISTER(number) (128 + 176 + WORD + (number)*WORD)

enum shape { HAS_NO_FRAME, HAS_PUSHED_LR, RETURNS_FROM_SIGNAL };

struct code {
	const u8 *bytes;
	u32 start, end;
};

static struct code code_of_section(struct elf_file *file, const char *name)
{
	Elf_Scn *section = elf_file_section(file, name);
	struct span whole;
	Elf_Data *data;

	if (!section || elf_file_section_data(file, section, &data, NULL) || !data->d_buf ||
	    !elf_file_code_span(file, elf_file_section_address(file, section),
				min_t(size_t, data->d_size, MAX_SEARCHED_SIZE), &whole))
		return (struct code){ 0 };
	return (struct code){ data->d_buf, whole.start,
			      whole.end - (whole.end - whole.start) % SIZE };
}

static u32 word_at(const struct code *code, u32 address)
{
	u32 instruction;

	memcpy(&instruction, code->bytes + (address - code->start), sizeof(instruction));
	return instruction;
}

static void add(struct spans *ranges, u32 start, u32 end, enum shape shape)
{
	if (start < end)
		VEC_PUSH(ranges, { .start = start, .end = end, .value = shape });
}

/* Only the stub that enters ld.so touches the stack. */
static void decode_plt(const struct code *code, struct spans *ranges)
{
	enum shape shape = HAS_NO_FRAME;
	u32 start = code->start;

	for (u32 at = start; at < code->end; at += SIZE) {
		if (word_at(code, at) == (shape == HAS_NO_FRAME ? PUSH_X16_AND_LR : JUMP_TO_X17)) {
			add(ranges, start, at + SIZE, shape);
			start = at + SIZE;
			shape = shape == HAS_NO_FRAME ? HAS_PUSHED_LR : HAS_NO_FRAME;
		}
	}
	add(ranges, start, code->end, shape);
}

/* A return address is looked up one byte back, so the span starts at the nop before it. */
static void find_signal_return(const struct code *code, struct spans *ranges)
{
	static const u32 sequence[] = { NOP, CHOOSE_SIGRETURN, SYSTEM_CALL };
	const u8 *found = code->bytes ? memmem(code->bytes, code->end - code->start, sequence,
					       sizeof(sequence)) :
					NULL;

	if (found) {
		u32 start = code->start + (found - code->bytes);

		add(ranges, start, start + sizeof(sequence), RETURNS_FROM_SIGNAL);
	}
}

/* Errs on the side of yes: a call, any use of the stack, or anything that may write to sp. */
static bool may_make_frame(const struct code *code, u32 address)
{
	const struct machine_code word = { .machine = TC_MACHINE_ARM64,
					   .bytes = code->bytes + (address - code->start),
					   .size = SIZE,
					   .address = address };
	struct semantics semantics;

	return !semantics_decode(&word, &semantics) || semantics.instruction.flow == FLOW_CALL ||
	       (semantics.bases | semantics.written) & register_bit(TC_ARM64_SP);
}

/* For the vDSO and musl. Their other functions have frame records. */
static void add_leaves(struct elf_file *file, const struct code *code, struct spans *ranges)
{
	u32 done = code->start;

	VEC_FOR_EACH(symbol, &elf_file_symbols(file)->all) {
		u32 start = symbol->address.value, at = start;

		if (start < done || start >= code->end || (start - code->start) % SIZE ||
		    symbol->size > code->end - start || strstr(symbol->name, ".cold"))
			continue;
		done = start + symbol->size;
		while (at < done && !may_make_frame(code, at))
			at += SIZE;
		if (at >= done && word_at(code, start) != CHOOSE_SIGRETURN)
			add(ranges, start, done, HAS_NO_FRAME);
	}
}

/* gcc starts a kernel function's CFI after the two instructions that ftrace patches. */
static void add_ftrace_padding(struct spans *ranges)
{
	for (size_t i = ranges->count; i--;) {
		u32 start = ranges->items[i].start;

		if (start >= 2 * SIZE)
			add(ranges, start - 2 * SIZE, start, HAS_NO_FRAME);
	}
}

/* The CFI of glibc's lazy resolver starts as if the PLT had pushed nothing. */
static void correct_resolver(const struct code *code, struct spans *ranges)
{
	for (size_t i = ranges->count; i--;) {
		u32 start = ranges->items[i].start;

		if (start >= code->start && start < code->end && code->end - start >= 2 * SIZE &&
		    word_at(code, start + SIZE) == PUSH_ARGUMENTS)
			VEC_PUSH(ranges, { start, start + SIZE, ARM64_CORRECTION, HAS_PUSHED_LR });
	}
}

void arm64_correct_rule(struct tc_rule *rule)
{
	if (rule->cfa_kind == TC_CFA_REGISTER && rule->cfa_register == TC_ARM64_SP &&
	    rule->cfa_offset <= INT32_MAX - 2 * WORD && rule->ra_kind == TC_SAVE_AT_CFA &&
	    rule->ra_offset == WORD && rule->fp_kind == TC_SAVE_SAME &&
	    rule->aux_kind == TC_SAVE_SAME) {
		rule->cfa_offset += 2 * WORD;
		rule->ra_offset = -WORD;
	}
}

void arm64_find_frames(struct elf_file *file, struct spans *ranges)
{
	if (file->type == ET_REL || (s64)file->link_base.value < 0) {
		add_ftrace_padding(ranges);
		return;
	}

	struct code text = code_of_section(file, ".text");
	correct_resolver(&text, ranges);
	add_leaves(file, &text, ranges);
	find_signal_return(&text, ranges);

	const struct code plts[] = { code_of_section(file, ".plt"),
				     code_of_section(file, ".iplt") };
	for (size_t i = 0; i < ARRAY_SIZE(plts); i++)
		decode_plt(&plts[i], ranges);
}

struct tc_rule arm64_rule(u32 value)
{
	static const struct tc_rule rules[] = {
		[HAS_NO_FRAME] = { .cfa_kind = TC_CFA_REGISTER,
				   .ra_kind = TC_SAVE_IN_REGISTER,
				   .ra_offset = TC_ARM64_LR },
		[HAS_PUSHED_LR] = { .cfa_kind = TC_CFA_REGISTER,
				    .cfa_offset = 2 * WORD,
				    .ra_kind = TC_SAVE_AT_CFA,
				    .ra_offset = -WORD },
		[RETURNS_FROM_SIGNAL] = { .cfa_kind = TC_CFA_LOADED,
					  .cfa_offset = SAVED_REGISTER(TC_ARM64_SP),
					  .ra_kind = TC_SAVE_AT_SP,
					  .ra_offset = SAVED_REGISTER(TC_ARM64_PC),
					  .fp_kind = TC_SAVE_AT_SP,
					  .fp_offset = SAVED_REGISTER(TC_ARM64_FP),
					  .aux_kind = TC_SAVE_AT_SP,
					  .aux_offset = SAVED_REGISTER(19),
					  .flags = TC_RULE_SIGNAL },
	};
	struct tc_rule rule = rules[value];

	rule.cfa_register = TC_ARM64_SP;
	rule.flags |= TC_RULE_FROM_CODE;
	return rule;
}
