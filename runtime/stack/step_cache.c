// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtime/stack/step_cache.h"

void tc_step_cache_add(struct tc_step_cache *steps, const struct tc_frame *frame,
		       struct tc_step step)
{
	struct tc_step *set = tc_step_cache_set(steps, frame->key);

	if (tc_frame_mapped_object(frame) == TC_MAPPED_OBJECT_NONE)
		return;
	step.key = frame->key;
	/* A profile interrupts anywhere, and seldom there again: that must not push a call out. */
	if (!frame->is_return && set[0].key) {
		set[1] = step;
		return;
	}
	set[1] = set[0];
	set[0] = step;
}

static bool is_plain(const struct tc_rule *rule, struct tc_machine_registers registers)
{
	return rule->cfa_kind == TC_CFA_REGISTER &&
	       (rule->cfa_register == registers.sp || rule->cfa_register == registers.fp) &&
	       rule->cfa_offset > 0 && rule->cfa_offset <= U16_MAX &&
	       rule->ra_kind == TC_SAVE_AT_CFA &&
	       (rule->fp_kind == TC_SAVE_SAME ||
		(rule->fp_kind == TC_SAVE_AT_CFA && rule->fp_offset));
}

struct tc_step tc_step_of_rule(const struct tc_rule *rule, struct tc_machine_registers registers)
{
	if (rule->cfa_kind == TC_CFA_NONE || rule->flags & TC_RULE_SIGNAL)
		return (struct tc_step){ .kind = TC_STEP_OTHER };
	if (rule->ra_kind == TC_SAVE_UNDEFINED)
		return (struct tc_step){ .kind = TC_STEP_OUTERMOST };
	if (!is_plain(rule, registers))
		return (struct tc_step){ .kind = TC_STEP_OTHER };
	return (struct tc_step){
		.kind = rule->cfa_register == registers.sp ? TC_STEP_FROM_SP : TC_STEP_FROM_FP,
		.cfa_offset = rule->cfa_offset,
		.ra_offset = rule->ra_offset,
		.fp_offset = rule->fp_kind == TC_SAVE_AT_CFA ? rule->fp_offset : 0,
	};
}
