// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtime/stack/x86_scan.h"

#define MAX_INSTRUCTIONS 512
#define MAX_BRANCHES 48
#define MAX_WAITING 8
#define WORD 8

enum opcode {
	PUSH = 0x50,
	POP = 0x58,
	PUSH_32 = 0x68,
	PUSH_8 = 0x6a,
	JCC_8 = 0x70,
	ARITHMETIC_32 = 0x81,
	ARITHMETIC_8 = 0x83,
	STORE = 0x89,
	LOAD = 0x8b,
	LEA = 0x8d,
	POP_MEMORY = 0x8f,
	PUSHF = 0x9c,
	POPF = 0x9d,
	RET = 0xc3,
	LEAVE = 0xc9,
	INT3 = 0xcc,
	LOOP = 0xe0,
	CALL = 0xe8,
	JMP_32 = 0xe9,
	JMP_8 = 0xeb,
	GROUP_5 = 0xff,
	JCC_32 = TC_X86_0F + 0x80,
};

/* In the reg field of ARITHMETIC_*, and of GROUP_5. */
enum { ADD = 0, SUB = 5, CMP = 7 };
enum { DEC = 1, CALL_INDIRECT = 2, JMP_INDIRECT = 4, PUSH_MEMORY = 6 };

/* Places on the stack count from the stack pointer at the start. These two are none. */
#define UNKNOWN (-0x8000)
#define UNCHANGED (-0x7fff)

struct path {
	u64 pc;
	s16 sp;
	s16 fp;	       /* UNCHANGED, UNKNOWN, or the place that it has been loaded from */
	s16 intact;    /* from here up, the path has not written to the stack */
	s16 pushed_at; /* where it has pushed the frame pointer, or UNKNOWN */
	s16 pushed;    /* what fp was then */
};

struct scan {
	const struct tc_x86_text *text;
	struct path at, waiting[MAX_WAITING];
	u32 waiting_count, branch_count;
	u32 branches[MAX_BRANCHES]; /* the low halves of the addresses of those seen */
	struct tc_step step, guess;
};

enum progress { GO_ON, DEAD_END, FOUND };

static s16 moved(s16 place, s64 distance)
{
	s64 sum = place + distance;

	return place != UNKNOWN && sum > UNCHANGED && sum < -UNCHANGED ? sum : UNKNOWN;
}

static bool is_intact(const struct path *at, s16 place)
{
	return place >= at->intact;
}

static void overwrite_top(struct path *at)
{
	if (at->sp >= at->intact)
		at->intact = moved(at->sp, WORD) == UNKNOWN ? -UNCHANGED : at->sp + WORD;
}

static enum progress push(struct path *at, u8 number)
{
	at->sp = moved(at->sp, -WORD);
	overwrite_top(at);
	if (number == TC_X86_RBP && at->pushed_at == UNKNOWN) {
		at->pushed_at = at->sp;
		at->pushed = at->fp;
	}
	return GO_ON;
}

static bool has_first_fp(const struct path *at)
{
	return at->fp == UNCHANGED && at->pushed_at == UNKNOWN;
}

/* The instruction is right only if the frame pointer is the function's own. */
static enum progress need_frame(struct scan *scan)
{
	if (!has_first_fp(&scan->at))
		return DEAD_END;
	scan->step = TC_STEP_BY_FRAME_POINTER;
	return FOUND;
}

/* The return address is at that place, and the frame pointer is the caller's. */
static bool step_to(const struct path *at, s16 place, struct tc_step *ret)
{
	if (!is_intact(at, place) || at->fp == UNKNOWN || at->fp >= place)
		return false;
	*ret = (struct tc_step){ .kind = TC_STEP_FROM_SP,
				 .cfa_offset = place + WORD,
				 .ra_offset = -WORD,
				 .fp_offset = at->fp == UNCHANGED ? 0 : at->fp - place - WORD };
	return true;
}

static enum progress load_fp(struct scan *scan, s16 place)
{
	struct path *at = &scan->at;

	if (place == UNKNOWN)
		return need_frame(scan);
	if (is_intact(at, place)) {
		at->fp = place;
	} else {
		/* The ABI has it get back its value, by whatever way that has gone. */
		at->fp = at->pushed_at == UNKNOWN ? UNKNOWN : at->pushed;
		at->pushed_at = UNKNOWN;
	}
	return GO_ON;
}

static enum progress pop(struct scan *scan, u8 number)
{
	s16 place = scan->at.sp;

	scan->at.sp = number == TC_X86_RSP ? UNKNOWN : moved(place, WORD);
	return number == TC_X86_RBP ? load_fp(scan, place) : GO_ON;
}

static enum progress jump_indirectly(struct scan *scan)
{
	if (scan->guess.kind != TC_STEP_FROM_SP)
		step_to(&scan->at, scan->at.sp, &scan->guess);
	return DEAD_END;
}

static enum progress take_return(struct scan *scan)
{
	struct path *at = &scan->at;

	if (is_intact(at, at->sp))
		return step_to(at, at->sp, &scan->step) ? FOUND : DEAD_END;
	/* A retpoline. */
	at->sp = moved(at->sp, WORD);
	return jump_indirectly(scan);
}

static bool is_first_visit(struct scan *scan)
{
	for (u32 i = 0; i < scan->branch_count; i++)
		if (scan->branches[i] == (u32)scan->at.pc)
			return false;
	if (scan->branch_count == MAX_BRANCHES)
		return false;
	scan->branches[scan->branch_count++] = scan->at.pc;
	return true;
}

static enum progress jump(struct scan *scan, s32 distance, bool is_conditional)
{
	if (!is_first_visit(scan))
		return DEAD_END;
	if (!is_conditional) {
		scan->at.pc += distance;
	} else if (scan->waiting_count < MAX_WAITING) {
		scan->waiting[scan->waiting_count] = scan->at;
		scan->waiting[scan->waiting_count++].pc += distance;
	}
	return GO_ON;
}

static bool decode_at(const struct scan *scan, u64 address, struct tc_x86_instruction *ret)
{
	u8 bytes[TC_X86_MAX_SIZE];

	scan->text->read(scan->text, address, bytes);
	return tc_x86_decode(bytes, ret);
}

static bool addresses_stack(const struct tc_x86_instruction *insn)
{
	return insn->is_wide && insn->base == TC_X86_RSP && !insn->has_index;
}

static bool stores_to_top(const struct tc_x86_instruction *insn)
{
	return insn->opcode == STORE && addresses_stack(insn) && !insn->displacement;
}

/* What it adds to the stack pointer, if that is all it does; or else 0. */
static s64 sp_change(const struct tc_x86_instruction *insn)
{
	if (insn->opcode == LEA && insn->reg == TC_X86_RSP && addresses_stack(insn))
		return insn->displacement;
	if ((insn->opcode != ARITHMETIC_8 && insn->opcode != ARITHMETIC_32) || !insn->is_wide ||
	    insn->rm != TC_X86_RSP)
		return 0;
	return insn->reg == ADD ? insn->immediate : insn->reg == SUB ? -(s64)insn->immediate : 0;
}

/* Code without a frame makes no calls, apart from a few that the compiler does not see. */
static enum progress call(struct scan *scan, const struct tc_x86_instruction *insn)
{
	const u64 target = scan->at.pc + insn->immediate;
	struct tc_x86_instruction first;

	if (insn->opcode == CALL && scan->text->needs_no_frame(scan->text, target))
		return GO_ON;
	if (insn->opcode == CALL && decode_at(scan, target, &first) &&
	    (stores_to_top(&first) || sp_change(&first) > 0)) {
		scan->at.pc = target;
		return push(&scan->at, TC_X86_NO_REGISTER);
	}
	return need_frame(scan) == FOUND ? FOUND : GO_ON;
}

/* Only of the instructions that code uses for addresses. */
static u8 written_register(const struct tc_x86_instruction *insn)
{
	const u16 opcode = insn->opcode;

	/* add, or, adc, sbb, and, sub and xor, but not cmp. */
	if (opcode < 0x38 && (opcode & 5) == 1)
		return opcode & 2 ? insn->reg : insn->rm;
	if (opcode == ARITHMETIC_8 || opcode == ARITHMETIC_32)
		return insn->reg == CMP ? TC_X86_NO_REGISTER : insn->rm;
	/* mov of a constant. */
	if (opcode == STORE || opcode == 0xc7 || (opcode & ~7) == 0xb8)
		return insn->rm;
	return opcode == LOAD || opcode == LEA ? insn->reg : TC_X86_NO_REGISTER;
}

static bool copies_sp_to_fp(const struct tc_x86_instruction *insn)
{
	return insn->is_wide && (insn->opcode == STORE || insn->opcode == LOAD) &&
	       (insn->reg == TC_X86_RSP || insn->rm == TC_X86_RSP);
}

static enum progress compute(struct scan *scan, const struct tc_x86_instruction *insn)
{
	const u8 written = written_register(insn);
	struct path *at = &scan->at;

	if (stores_to_top(insn))
		overwrite_top(at);
	if (written == TC_X86_RSP)
		at->sp = sp_change(insn) ? moved(at->sp, sp_change(insn)) : UNKNOWN;
	if (written != TC_X86_RBP)
		return GO_ON;
	if (insn->opcode == LOAD && addresses_stack(insn))
		return load_fp(scan, moved(at->sp, insn->displacement));
	if (copies_sp_to_fp(insn) && step_to(at, moved(at->sp, WORD), &scan->step))
		return FOUND;
	at->fp = UNKNOWN;
	return GO_ON;
}

/* int3, the other returns, iret, sysret, sysexit, and ud0 to ud2. */
static bool ends_flow(u16 opcode)
{
	static const u16 opcodes[] = { INT3,
				       0xc2,
				       0xca,
				       0xcb,
				       0xcf,
				       TC_X86_0F + 0x07,
				       TC_X86_0F + 0x35,
				       TC_X86_0F + 0xff,
				       TC_X86_0F + 0xb9,
				       TC_X86_0F + 0x0b };

	for (u32 i = 0; i < ARRAY_SIZE(opcodes); i++)
		if (opcode == opcodes[i])
			return true;
	return false;
}

static enum progress run_group_5(struct scan *scan, const struct tc_x86_instruction *insn)
{
	switch (insn->reg) {
	case CALL_INDIRECT:
		return call(scan, insn);
	case JMP_INDIRECT:
		return jump_indirectly(scan);
	case PUSH_MEMORY:
		return push(&scan->at, insn->rm);
	default:
		return insn->reg <= DEC ? GO_ON : DEAD_END;
	}
}

static enum progress run(struct scan *scan, const struct tc_x86_instruction *insn)
{
	if (insn->base == TC_X86_RBP && insn->opcode != TC_X86_NOP && need_frame(scan) == FOUND)
		return FOUND;

	switch (insn->opcode) {
	case PUSH ... PUSH + 7:
	case PUSH_8:
	case PUSH_32:
	case PUSHF:
		return push(&scan->at, insn->rm);
	case POP ... POP + 7:
	case POP_MEMORY:
	case POPF:
		return pop(scan, insn->rm);
	case JCC_8 ... JCC_8 + 15:
	case JCC_32 ... JCC_32 + 15:
	case LOOP ... LOOP + 3:
		return jump(scan, insn->immediate, true);
	case JMP_8:
	case JMP_32:
		return jump(scan, insn->immediate, false);
	case CALL:
		return call(scan, insn);
	case RET:
		return take_return(scan);
	case LEAVE:
		return need_frame(scan);
	case GROUP_5:
		return run_group_5(scan, insn);
	default:
		return ends_flow(insn->opcode) ? DEAD_END : compute(scan, insn);
	}
}

static enum progress take_known_step(struct scan *scan, struct tc_step step)
{
	struct path *at = &scan->at;

	if (step.kind != TC_STEP_FROM_SP)
		return step.kind == TC_STEP_FROM_FP ? need_frame(scan) : DEAD_END;
	at->sp = moved(at->sp, step.cfa_offset - WORD);
	if (step.fp_offset && load_fp(scan, moved(at->sp, WORD + step.fp_offset)) == FOUND)
		return FOUND;
	return step_to(at, at->sp, &scan->step) ? FOUND : DEAD_END;
}

static enum progress advance(struct scan *scan)
{
	struct tc_x86_instruction insn;
	struct tc_step step;

	if (!decode_at(scan, scan->at.pc, &insn))
		return DEAD_END;
	if ((insn.opcode == INT3 || insn.opcode == JMP_32) &&
	    scan->text->find_probe(scan->text, scan->at.pc, &step))
		return take_known_step(scan, step);
	scan->at.pc += insn.size;
	return run(scan, &insn);
}

/* At a retpoline's ret, the top of the stack is where it jumps to. */
static bool is_end_of_retpoline(const struct scan *scan, u64 pc)
{
	const u32 store_size = 4;
	struct tc_x86_instruction insn;

	return decode_at(scan, pc, &insn) && insn.opcode == RET &&
	       decode_at(scan, pc - store_size, &insn) && insn.size == store_size &&
	       stores_to_top(&insn);
}

struct tc_step tc_x86_scan(const struct tc_x86_text *text, u64 pc, bool *ret_is_guess)
{
	struct scan scan = { .text = text,
			     .at = { .pc = pc, .fp = UNCHANGED, .pushed_at = UNKNOWN },
			     .guess.kind = TC_STEP_OTHER };

	if (is_end_of_retpoline(&scan, pc))
		overwrite_top(&scan.at);
	for (u32 left = MAX_INSTRUCTIONS; left; left--) {
		enum progress progress = advance(&scan);

		if (progress == FOUND) {
			*ret_is_guess = false;
			return scan.step;
		}
		if (progress == GO_ON)
			continue;
		if (!scan.waiting_count)
			break;
		scan.at = scan.waiting[--scan.waiting_count];
	}
	*ret_is_guess = true;
	return scan.guess;
}
