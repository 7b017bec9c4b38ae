// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/object/cfi/rule.h"

#include "translator/object/cfi/arm64.h"

struct frame {
	enum tc_machine machine;
	struct cfi_value cfi_cfa; /* what the CFI's offsets count from */
	struct cfi_value cfa;	  /* the rule's, which is the caller's stack pointer */
	bool is_rebased;	  /* they differ */
};

static bool is_general_register(enum tc_machine machine, u16 number)
{
	static const u16 count[TC_MACHINE_COUNT] = {
		[TC_MACHINE_X86_64] = 16,
		[TC_MACHINE_I386] = 8,
		[TC_MACHINE_ARM64] = 32,
	};

	return number < count[machine];
}

/* i386's arithmetic wraps at 32 bits, so a negative offset may come as a large positive one. */
static s64 wrap(const struct frame *frame, s64 offset)
{
	return frame->machine == TC_MACHINE_I386 ? (s32)offset : offset;
}

/* The same value, counted from a register rather than from the CFA. */
static struct cfi_value without_cfa(struct cfi_value value, struct cfi_value cfa)
{
	if ((value.kind != CFI_SUM && value.kind != CFI_LOAD) || value.base != CFI_BASE_CFA)
		return value;
	if (cfa.kind != CFI_SUM)
		return cfa.kind == CFI_UNKNOWN ? cfa : cfi_unknown(CFI_OBSTACLE_INDIRECTION);
	value.base = cfa.base;
	value.offset = (s64)((u64)value.offset + cfa.offset);
	return value;
}

/* longjmp() and setcontext() point the CFA at a buffer and give the stack pointer a rule. */
static struct frame frame_of(const struct cie *cie, const struct cfi_state *state)
{
	struct frame frame = { cie->section->file->machine, state->cfa, state->cfa, false };
	struct cfi_value sp = state->columns[CFI_SP];

	if (sp.kind == CFI_UNDEFINED ||
	    (sp.kind == CFI_SUM && sp.base == CFI_BASE_CFA && !sp.offset))
		return frame;
	if (state->cfa.kind != CFI_UNKNOWN)
		frame.cfa = without_cfa(sp, state->cfa);
	frame.is_rebased = frame.cfa.kind != state->cfa.kind || frame.cfa.base != state->cfa.base ||
			   frame.cfa.offset != state->cfa.offset ||
			   frame.cfa.addend != state->cfa.addend;
	return frame;
}

static enum cfi_obstacle express_cfa(const struct frame *frame, struct tc_rule *rule)
{
	struct cfi_value cfa = frame->cfa;
	s64 offset = wrap(frame, cfa.offset), addend = wrap(frame, cfa.addend);

	if (cfa.kind != CFI_SUM && cfa.kind != CFI_LOAD)
		return cfa.obstacle ?: CFI_OBSTACLE_OPERATION;
	if (!is_general_register(frame->machine, cfa.base) ||
	    !is_general_register(frame->machine, cfa.index))
		return CFI_OBSTACLE_REGISTER;
	if (offset != (s32)offset || addend != (s16)addend)
		return CFI_OBSTACLE_OFFSET;

	rule->cfa_kind = cfa.kind == CFI_SUM ? TC_CFA_REGISTER :
			 cfa.scale	     ? TC_CFA_INDEXED :
					       TC_CFA_LOADED;
	rule->cfa_index = cfa.index;
	rule->cfa_scale = cfa.scale;
	rule->cfa_register = cfa.base;
	rule->cfa_offset = (s32)offset;
	rule->cfa_addend = (s16)addend;
	return CFI_NO_OBSTACLE;
}

static enum cfi_obstacle express_slot(const struct frame *frame, struct cfi_value value, u8 *kind,
				      s16 *ret)
{
	struct tc_machine_registers numbers = tc_machine_registers(frame->machine);
	enum tc_save_kind base;

	if (value.base == CFI_BASE_CFA) {
		base = TC_SAVE_AT_CFA;
	} else if (value.base == numbers.sp || value.base == numbers.fp) {
		base = value.base == numbers.sp ? TC_SAVE_AT_SP : TC_SAVE_AT_FP;
	} else if (frame->cfa.kind == CFI_SUM && value.base == frame->cfa.base) {
		base = TC_SAVE_AT_CFA;
		value.offset = (s64)((u64)value.offset - frame->cfa.offset);
	} else {
		return CFI_OBSTACLE_REGISTER;
	}

	s64 offset = wrap(frame, value.offset);
	/* arm64 keeps its frame record at the far end of a large frame. */
	if (offset != (s16)offset && value.base == CFI_BASE_CFA &&
	    frame->machine == TC_MACHINE_ARM64 && frame->cfa.kind == CFI_SUM &&
	    (frame->cfa.base == numbers.sp || frame->cfa.base == numbers.fp)) {
		base = frame->cfa.base == numbers.sp ? TC_SAVE_AT_SP : TC_SAVE_AT_FP;
		offset = without_cfa(value, frame->cfa).offset;
	}
	if (offset != (s16)offset)
		return CFI_OBSTACLE_OFFSET;
	*kind = base;
	*ret = (s16)offset;
	return CFI_NO_OBSTACLE;
}

static enum cfi_obstacle express_save(const struct frame *frame, struct cfi_value value, u8 *kind,
				      s16 *offset)
{
	if (frame->is_rebased)
		value = without_cfa(value, frame->cfi_cfa);

	*kind = TC_SAVE_UNSUPPORTED;
	if (value.kind == CFI_UNKNOWN)
		return value.obstacle;
	if (value.kind == CFI_UNDEFINED) {
		*kind = TC_SAVE_UNDEFINED;
		return CFI_NO_OBSTACLE;
	}
	if (value.kind == CFI_LOAD && !value.addend)
		return express_slot(frame, value, kind, offset);
	if (value.kind != CFI_SUM || value.offset || value.base == CFI_BASE_CFA)
		return CFI_OBSTACLE_COMPUTED;
	if (!is_general_register(frame->machine, value.base))
		return CFI_OBSTACLE_REGISTER;
	*kind = TC_SAVE_IN_REGISTER;
	*offset = (s16)value.base;
	return CFI_NO_OBSTACLE;
}

static void express_preserved(const struct frame *frame, struct cfi_value value, u8 number,
			      u8 *kind, s16 *offset)
{
	if (value.kind == CFI_SUM && value.base == number && !value.offset)
		*kind = TC_SAVE_SAME;
	else
		express_save(frame, value, kind, offset);
}

enum cfi_obstacle cfi_rule_from_state(const struct cie *cie, const struct cfi_state *state,
				      struct tc_rule *rule)
{
	struct frame frame = frame_of(cie, state);
	struct tc_machine_registers numbers = tc_machine_registers(frame.machine);
	struct cfi_value ra = state->columns[CFI_RA];

	*rule = (struct tc_rule){
		.cfa_kind = TC_CFA_UNSUPPORTED,
		.flags = cie->section->is_eh_frame ? 0 : TC_RULE_FROM_DEBUG_FRAME,
	};
	enum cfi_obstacle obstacle = express_cfa(&frame, rule);
	if (obstacle)
		return obstacle;

	rule->flags |= (cie->is_signal_frame ? TC_RULE_SIGNAL : 0) |
		       (state->is_return_signed ? TC_RULE_SIGNED_RETURN : 0);
	express_preserved(&frame, state->columns[CFI_FP], numbers.fp, &rule->fp_kind,
			  &rule->fp_offset);
	express_preserved(&frame, state->columns[CFI_AUX], numbers.aux, &rule->aux_kind,
			  &rule->aux_offset);

	/* Where it has not been saved, arm64's is in the link register. x86 has no such thing. */
	obstacle = express_save(&frame, ra, &rule->ra_kind, &rule->ra_offset);
	if (obstacle && ra.kind == CFI_SUM && ra.base == cie->return_column)
		return CFI_OBSTACLE_UNSPECIFIED;
	if (frame.machine == TC_MACHINE_ARM64)
		arm64_correct_rule(rule);
	return obstacle;
}
