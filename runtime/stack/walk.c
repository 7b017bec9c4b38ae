// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtime/stack/walk.h"

/* A step that found the caller. Every other result ends the walk. */
#define STEPPED TC_END_COUNT

/* No frame that a frame pointer spans is believed to be larger. */
#define MAX_FRAME_POINTER_SPAN (8U << 20)

/* svc, or x86's syscall and int $0x80; and so the distance back to the code before them. */
#define SYSTEM_CALL_SIZE(machine) (tc_is_arm64(machine) ? TC_ARM64_INSTRUCTION_SIZE : 2)

/* How many words below the saved pc a sigcontext keeps each register, by DWARF number. */
static const u8 sigcontext_words[TC_MACHINE_COUNT][16] = {
	[TC_MACHINE_X86_64] = { 3, 4, 2, 5, 7, 8, 6, 1, 16, 15, 14, 13, 12, 11, 10, 9 },
	[TC_MACHINE_I386] = { 3, 4, 5, 6, 7, 8, 9, 10 },
};

static struct tc_saved known(u64 value)
{
	return (struct tc_saved){ .kind = TC_SAVED_VALUE, .word = value };
}

static const struct tc_saved lost = { .kind = TC_SAVED_LOST };

static __always_inline enum tc_stack_end load(struct tc_walk *walk, struct tc_saved saved, u64 *ret)
{
	if (saved.kind == TC_SAVED_IN_MEMORY)
		return walk->ops->read(walk, saved.word, ret) ? STEPPED : TC_END_UNREADABLE;
	*ret = saved.word;
	return saved.kind == TC_SAVED_VALUE ? STEPPED : TC_END_LOST_REGISTER;
}

static struct tc_saved interrupted_register(struct tc_walk *walk, u32 number)
{
	u64 value;

	if (!walk->sigcontext_pc)
		return walk->ops->read_register(walk, number, &value) ? known(value) : lost;
	if (tc_is_arm64(walk->machine) && number < TC_ARM64_PC)
		return tc_saved_in_memory(walk->sigcontext_pc -
					  (TC_ARM64_PC - number) * sizeof(u64));
	if (number >= ARRAY_SIZE(sigcontext_words[0]) || !sigcontext_words[walk->machine][number])
		return lost;
	return tc_saved_in_memory(walk->sigcontext_pc -
				  (u64)sigcontext_words[walk->machine][number] *
					  walk->registers.word_size);
}

static __always_inline struct tc_saved find_register(struct tc_walk *walk, u32 number)
{
	if (likely(number == walk->registers.sp))
		return known(walk->sp);
	if (number == walk->registers.fp)
		return walk->fp;
	if (number == walk->registers.aux)
		return walk->aux;
	return walk->is_interrupted ? interrupted_register(walk, number) : lost;
}

static noinline struct tc_saved find_unusual_save(struct tc_walk *walk, u8 kind, s16 offset)
{
	u64 fp;

	switch (kind) {
	case TC_SAVE_AT_SP:
		return tc_saved_in_memory(walk->sp + offset);
	case TC_SAVE_AT_FP:
		return tc_walk_frame_pointer(walk, &fp) ? tc_saved_in_memory(fp + offset) : lost;
	case TC_SAVE_IN_REGISTER:
		return find_register(walk, offset);
	default:
		return lost;
	}
}

static __always_inline struct tc_saved find_save(struct tc_walk *walk, u8 kind, s16 offset, u64 cfa,
						 struct tc_saved same)
{
	if (kind == TC_SAVE_AT_CFA)
		return tc_saved_in_memory(cfa + offset);
	return likely(kind == TC_SAVE_SAME) ? same : find_unusual_save(walk, kind, offset);
}

static noinline enum tc_stack_end add_index(struct tc_walk *walk, const struct tc_rule *rule,
					    u64 *address)
{
	u64 index;
	enum tc_stack_end end = load(walk, find_register(walk, rule->cfa_index), &index);

	if (end != STEPPED)
		return end;
	*address += index * rule->cfa_scale;
	return index <= TC_MAX_CFA_INDEX ? STEPPED : TC_END_LOST_REGISTER;
}

static __always_inline enum tc_stack_end find_cfa(struct tc_walk *walk, const struct tc_rule *rule,
						  u64 *ret)
{
	enum tc_stack_end end = load(walk, find_register(walk, rule->cfa_register), ret);

	*ret += rule->cfa_offset;
	if (likely(rule->cfa_kind == TC_CFA_REGISTER))
		return end;
	if (rule->cfa_kind == TC_CFA_INDEXED && end == STEPPED)
		end = add_index(walk, rule, ret);
	if (end == STEPPED) {
		end = load(walk, tc_saved_in_memory(*ret), ret);
		*ret += rule->cfa_addend;
	}
	return end;
}

static __always_inline bool locate(struct tc_walk *walk, u64 address)
{
	return likely(address - walk->code.start < walk->code.size) ||
	       walk->ops->locate(walk, address, &walk->code);
}

/* address is in walk->code. */
static __always_inline const struct tc_rule *find_rule(const struct tc_walk *walk, u64 address)
{
	static const struct tc_rule none = { .cfa_kind = TC_CFA_NONE };
	const struct tc_unwind_table *table = walk->code.table;

	if (unlikely(!table || table->machine != walk->machine))
		return &none;
	return tc_unwind_find(table, address - walk->code.table_bias);
}

/* What undivert() takes for a call whose return address an x86 would have just below cfa. */
static __always_inline u64 slot_below(const struct tc_walk *walk, u64 cfa)
{
	return tc_is_arm64(walk->machine) ? cfa : cfa - walk->registers.word_size;
}

static __always_inline enum tc_stack_end step_by_rule(struct tc_walk *walk,
						      const struct tc_rule *rule)
{
	bool is_signal = rule->flags & TC_RULE_SIGNAL;
	struct tc_saved return_address, fp;
	enum tc_stack_end end;
	u64 cfa, pc;

	if (unlikely(rule->ra_kind == TC_SAVE_UNDEFINED))
		return TC_END_COMPLETE;
	if (unlikely(rule->cfa_kind == TC_CFA_UNSUPPORTED || rule->ra_kind == TC_SAVE_UNSUPPORTED))
		return TC_END_UNSUPPORTED;

	end = find_cfa(walk, rule, &cfa);
	if (unlikely(end != STEPPED))
		return end;
	/* A handler may run on another stack, and an interrupted function may have no frame. */
	if (unlikely(cfa <= walk->sp) && !is_signal && !(cfa == walk->sp && walk->is_interrupted))
		return TC_END_STUCK;

	return_address = find_save(walk, rule->ra_kind, rule->ra_offset, cfa, lost);
	end = load(walk, return_address, &pc);
	if (unlikely(end != STEPPED))
		return end;
	pc = tc_walk_strip(walk, pc);
	if (unlikely(walk->is_diverted))
		pc = walk->ops->recover_address(walk,
						is_signal || tc_is_arm64(walk->machine) ?
							slot_below(walk, cfa) :
							return_address.word,
						pc);
	if (unlikely(!locate(walk, pc - !is_signal)))
		return TC_END_BAD_RETURN;

	fp = find_save(walk, rule->fp_kind, rule->fp_offset, cfa, walk->fp);
	walk->aux = find_save(walk, rule->aux_kind, rule->aux_offset, cfa, walk->aux);
	walk->fp = fp;
	walk->sp = cfa;
	walk->pc = pc;
	walk->is_interrupted = is_signal;
	if (unlikely(is_signal))
		walk->sigcontext_pc = return_address.word;
	return STEPPED;
}

/* Code without frame pointers leaves anything in the register, so every sign is checked. */
static bool step_by_frame_pointer(struct tc_walk *walk)
{
	u32 word_size = walk->registers.word_size;
	u64 fp, pc;

	if (!walk->ops->follows_call || !tc_walk_frame_pointer(walk, &fp) || fp & (word_size - 1) ||
	    fp - walk->sp > MAX_FRAME_POINTER_SPAN || !walk->ops->read(walk, fp + word_size, &pc))
		return false;
	pc = tc_walk_strip(walk, pc);
	if (walk->is_diverted)
		pc = walk->ops->recover_address(walk, fp + word_size, pc);
	if (!locate(walk, pc - 1))
		return false;
	if (!(find_rule(walk, pc - 1)->flags & TC_RULE_SIGNAL) &&
	    !walk->ops->follows_call(walk, pc))
		return false;

	walk->pc = pc;
	walk->sp = fp + 2 * (u64)word_size;
	walk->fp = tc_saved_in_memory(fp);
	walk->aux = lost;
	walk->is_interrupted = false;
	return true;
}

/*
 * arm64 code without CFI may have no frame record. A link register that points at code with CFI
 * cannot be left from a call of its own, so it has the caller; unless the record has that too.
 */
static bool step_by_link_register(struct tc_walk *walk)
{
	const struct tc_code own_code = walk->code;
	u64 link, fp, recorded;

	if (!walk->ops->follows_call || !walk->is_interrupted ||
	    load(walk, interrupted_register(walk, TC_ARM64_LR), &link) != STEPPED)
		return false;
	link = tc_walk_strip(walk, link);
	if (tc_walk_frame_pointer(walk, &fp) &&
	    walk->ops->read(walk, fp + sizeof(u64), &recorded) &&
	    tc_walk_strip(walk, recorded) == link)
		return false;
	if (walk->is_diverted)
		link = walk->ops->recover_address(walk, walk->sp, link);
	if (!locate(walk, link - 1) || (walk->code.state != TC_CODE_PENDING &&
					find_rule(walk, link - 1)->cfa_kind == TC_CFA_NONE)) {
		walk->code = own_code;
		return false;
	}
	walk->pc = link;
	walk->aux = lost;
	walk->is_interrupted = false;
	return true;
}

/* The frame at which the walk stands, which is in walk->code. */
static __always_inline struct tc_frame next_frame(const struct tc_walk *walk)
{
	return (struct tc_frame){
		.pc = walk->pc,
		.offset = walk->pc - walk->code.offset_bias,
		.id = walk->code.id,
		.kind = walk->code.kind,
		.found_by = walk->found_by,
		.is_return = !walk->is_interrupted,
	};
}

/* After a step without a rule on arm64, sp is only a lower bound, from which no rule may go on. */
static enum tc_stack_end recover_sp(struct tc_walk *walk)
{
	const struct tc_rule *rule = find_rule(walk, walk->pc - 1);
	u64 fp, sp;

	if (rule->cfa_kind == TC_CFA_NONE || rule->ra_kind == TC_SAVE_UNDEFINED)
		return STEPPED;
	if (tc_walk_frame_pointer(walk, &fp) && tc_arm64_recover_sp(rule, fp, &sp) &&
	    sp - walk->sp <= MAX_FRAME_POINTER_SPAN) {
		walk->sp = sp;
		return STEPPED;
	}
	if (walk->depth == walk->max_depth)
		return TC_END_DEPTH;
	walk->frames[walk->depth++] = next_frame(walk);
	return TC_END_LOST_REGISTER;
}

/*
 * The dynamic loader's entry code has no CFI, but it alone runs with the stack pointer that the
 * process began with, less the arguments that i386 pushes.
 */
static bool is_entry_frame(const struct tc_walk *walk, const struct tc_walk_start *start)
{
	return start->stack_base - walk->sp <= (walk->machine == TC_MACHINE_I386 ? 32 : 0);
}

static noinline enum tc_stack_end step_without_rule(struct tc_walk *walk,
						    const struct tc_walk_start *start)
{
	enum tc_code_state state = walk->code.state;

	if (state == TC_CODE_PENDING)
		return TC_END_PENDING;
	if (start->stack_base && is_entry_frame(walk, start))
		return TC_END_COMPLETE;
	if (tc_is_arm64(walk->machine) && step_by_link_register(walk))
		return recover_sp(walk);
	if (step_by_frame_pointer(walk))
		return tc_is_arm64(walk->machine) ? recover_sp(walk) : STEPPED;
	return state == TC_CODE_UNAVAILABLE ? TC_END_NO_TABLE : TC_END_NO_CFI;
}

static void begin(struct tc_walk *walk, const struct tc_walk_start *start)
{
	walk->machine = start->machine;
	walk->registers = tc_machine_registers(start->machine);
	if (tc_is_arm64(start->machine))
		walk->address_bits = start->address_bits;
	walk->pc = start->pc;
	walk->sp = start->sp;
	walk->is_interrupted = !start->is_return;
	walk->found_by = start->found_by;
	walk->sigcontext_pc = 0;
	walk->fp = interrupted_register(walk, walk->registers.fp);
	walk->aux = interrupted_register(walk, walk->registers.aux);
	if (unlikely(walk->is_diverted))
		walk->pc = walk->ops->recover_address(walk, slot_below(walk, walk->sp), walk->pc);
	walk->code = (struct tc_code){ .offset_bias = walk->pc };
}

/* Offsets beyond 32 bits would share keys. */
static void remember(struct tc_walk *walk, const struct tc_frame *frame, const struct tc_rule *rule)
{
	struct tc_step step = tc_step_of_rule(rule, walk->registers);

	if (step.kind != TC_STEP_OTHER && walk->pc - walk->code.offset_bias <= U32_MAX)
		tc_step_cache_add(walk->steps, frame, step);
}

/* Adds the frame at which the walk stands, and steps to its caller. */
static enum tc_stack_end step(struct tc_walk *walk, const struct tc_walk_start *start,
			      bool is_first, bool is_new)
{
	bool is_in_code = locate(walk, walk->pc - !walk->is_interrupted);
	const struct tc_rule *rule = find_rule(walk, walk->pc - !walk->is_interrupted);
	struct tc_frame *frame = &walk->frames[walk->depth++];

	*frame = next_frame(walk);
	if (is_new)
		remember(walk, frame, rule);
	/* The CFI of clone and sigreturn stops at the system call, which leaves the frame alone. */
	if (unlikely(rule->cfa_kind == TC_CFA_NONE) && is_first && start->in_system_call)
		rule = find_rule(walk, walk->pc - SYSTEM_CALL_SIZE(walk->machine) - 1);
	/* No call precedes the trampoline to which a signal handler returns. */
	if (unlikely(rule->flags & TC_RULE_SIGNAL))
		frame->is_return = false;

	if (likely(rule->cfa_kind != TC_CFA_NONE)) {
		enum tc_stack_end end;

		walk->found_by = TC_FOUND_BY_TABLE;
		end = step_by_rule(walk, rule);
		/* The code was taken for a function, but may run in the frame of another. */
		if (likely(end != TC_END_BAD_RETURN) || !(rule->flags & TC_RULE_FROM_CODE))
			return end;
		is_in_code = locate(walk, walk->pc - !walk->is_interrupted);
	}
	walk->found_by = TC_FOUND_BY_FRAME_POINTER;
	return is_in_code ? step_without_rule(walk, start) : TC_END_NO_CFI;
}

static enum tc_stack_end walk_from(struct tc_walk *walk, const struct tc_walk_start *start,
				   bool may_use_cache)
{
	const u32 first = walk->depth;
	enum tc_stack_end end;

	begin(walk, start);
	do {
		const struct tc_step *cached = NULL;

		if (may_use_cache &&
		    (walk->depth == first || tc_step_cache_find(walk->steps, next_frame(walk).key)))
			cached = walk->ops->walk_cached(walk);
		if (cached && cached->kind == TC_STEP_OUTERMOST)
			return TC_END_COMPLETE;
		if (walk->depth == walk->max_depth)
			return TC_END_DEPTH;
		end = step(walk, start, walk->depth == first, may_use_cache && !cached);
	} while (end == STEPPED);
	return end;
}

enum tc_stack_end tc_walk(struct tc_walk *walk, const struct tc_walk_start *start)
{
	const u32 first = walk->depth;
	enum tc_stack_end end = walk_from(walk, start, walk->ops->walk_cached);

	/* Cached steps do not follow the auxiliary register. */
	if (unlikely(end == TC_END_LOST_REGISTER) && walk->ops->walk_cached) {
		walk->depth = first;
		end = walk_from(walk, start, false);
	}
	return end;
}

bool tc_walk_frame_pointer(struct tc_walk *walk, u64 *ret)
{
	return load(walk, walk->fp, ret) == STEPPED;
}
