// SPDX-License-Identifier: GPL-2.0-or-later
/* Jumps, failures and the action budget, and the stubs that they lead to. */
#include "runtime/lower/internal.h"

u32 tc_add_stub(struct tc_lowering *l, struct tc_stub stub)
{
	stub.label = tc_new_label(l->e);
	if (l->stub_count == TC_MAX_STUBS)
		l->e->error = -E2BIG;
	else
		l->stubs[l->stub_count++] = stub;
	return stub.label;
}

/* Such a jump skips the RETURN itself, since whether locks are held depends on where it is from. */
bool tc_leaves_handler(const struct tc_lowering *l, u32 target)
{
	return tc_is_handler(l) && l->insns[target].op == TC_OP_RETURN;
}

u32 tc_leave_label(const struct tc_lowering *l)
{
	return l->at < l->lock_at ? l->leave_unlocked_label : l->leave_label;
}

u32 tc_label_of(struct tc_lowering *l, u32 target)
{
	if (tc_leaves_handler(l, target))
		return tc_leave_label(l);
	if (target == l->lock_at && l->at < l->lock_at)
		return l->lock_label;
	if (target >= l->first && target < l->end)
		return target - l->first;
	return tc_add_stub(l, (struct tc_stub){ .kind = TC_STUB_FAR_JUMP, .at = target });
}

u32 tc_failure_label(struct tc_lowering *l)
{
	if (l->failure_label == TC_NONE)
		l->failure_label =
			tc_add_stub(l, (struct tc_stub){ .kind = TC_STUB_FAILURE, .at = l->at });
	return l->failure_label;
}

u32 tc_raising_label(struct tc_lowering *l, void (*function)(struct tc_lane *lane))
{
	struct tc_stub stub = {
		.kind = TC_STUB_RAISE,
		.function = function,
		.failed = tc_failure_label(l),
	};

	return tc_add_stub(l, stub);
}

static void branch_if_failed(struct tc_lowering *l, u32 label)
{
	tc_emit_load(l->e, BPF_W, TC_R1, TC_IN_LANE(failure));
	tc_emit_branch_immediate(l->e, BPF_JNE, TC_R1, 0, label);
}

void tc_check_failure(struct tc_lowering *l)
{
	branch_if_failed(l, tc_failure_label(l));
}

void tc_charge_action(struct tc_lowering *l)
{
	tc_emit_load(l->e, BPF_DW, TC_R0, TC_IN_LANE(actions_left));
	tc_emit_alu_immediate(l->e, BPF_SUB, TC_R0, 1);
	tc_emit_store(l->e, BPF_DW, TC_IN_LANE(actions_left), TC_R0);
	tc_emit_branch_immediate(l->e, BPF_JSLT, TC_R0, 0, tc_raising_label(l, tc_fail_actions));
}

void tc_continue_at(struct tc_lowering *l, u32 insn, enum tc_entry_kind entry_kind)
{
	tc_emit_constant(l->e, TC_R0, TC_CONTINUATION(insn, entry_kind));
	tc_emit_exit(l->e);
}

static u32 resumption(const struct tc_lowering *l, u32 at)
{
	return TC_CONTINUATION(l->function->first_insn + at, TC_ENTER_RESUMED);
}

/* Leaves with all frames as they are. A callee does so itself, and its CALL never sees it. */
static void leave_if_suspended(struct tc_lowering *l)
{
	u32 stays = tc_new_label(l->e);

	tc_emit_load(l->e, BPF_W, TC_R0, TC_IN_LANE(failure));
	tc_emit_branch_immediate(l->e, BPF_JNE, TC_R0, TC_FAILURE_SUSPEND, stays);
	tc_emit_store_immediate(l->e, BPF_W, TC_IN_LANE(continuation), resumption(l, l->at));
	tc_emit_constant(l->e, TC_R0, TC_RESULT_SUSPENDED);
	tc_emit_exit(l->e);
	tc_bind_label(l->e, stays);
}

/* Any instruction that can fail can have been suspended. */
static void lower_resume(struct tc_lowering *l)
{
	tc_emit_load(l->e, BPF_W, TC_R0, TC_IN_LANE(continuation));
	for (const struct tc_stub *stub = l->stubs; stub < l->stubs + l->stub_count; stub++)
		if (stub->kind == TC_STUB_FAILURE)
			tc_emit_branch_immediate(l->e, BPF_JEQ, TC_R0, resumption(l, stub->at),
						 stub->at - l->first);
	/* Never reached. */
	tc_emit_jump(l->e, l->leave_label);
}

static void lower_failure(struct tc_lowering *l, u32 at)
{
	const struct tc_insn *insn = &l->insns[at];

	l->at = at;
	if (l->routine->is_preemptible)
		leave_if_suspended(l);
	if (insn->on_error != TC_NONE) {
		tc_call_with_lane(l, tc_catch);
		tc_emit_branch_immediate(l->e, BPF_JNE, TC_R0, 0, tc_label_of(l, insn->on_error));
	}
	tc_emit_constant(l->e, TC_R2, min_t(u32, insn->position, TC_MAX_POSITION));
	tc_emit_jump(l->e, at < l->lock_at ? l->fail_unlocked_label : l->fail_label);
}

static void lower_stub(struct tc_lowering *l, const struct tc_stub *stub)
{
	switch (stub->kind) {
	case TC_STUB_FAR_JUMP:
		tc_continue_at(l, l->function->first_insn + stub->at, TC_ENTER_BY_JUMP);
		break;
	case TC_STUB_FAILURE:
		lower_failure(l, stub->at);
		break;
	case TC_STUB_RAISE:
		tc_call_with_lane(l, stub->function);
		tc_emit_constant(l->e, TC_R2, TC_MAX_POSITION);
		tc_emit_jump(l->e, stub->failed);
		break;
	case TC_STUB_REFUEL:
		tc_call_with_lane(l, tc_refuel);
		branch_if_failed(l, stub->failed);
		tc_emit_jump(l->e, stub->back);
		break;
	case TC_STUB_RESUME:
		lower_resume(l);
		break;
	case TC_STUB_BUILTIN:
		tc_seek_insn(l, stub->at);
		tc_call_builtin(l);
		tc_emit_jump(l->e, stub->back);
		break;
	case TC_STUB_LOCK:
		tc_emit_pointer(l->e, TC_R2, l->routine->locks);
		tc_emit_constant(l->e, TC_R3, stub->at);
		tc_call_with_lane(l, tc_lock_rest);
		tc_emit_branch_immediate(l->e, BPF_JEQ, TC_R0, TC_RESULT_DONE, stub->back);
		tc_emit_exit(l->e);
		break;
	}
}

/* A stub may add another. */
void tc_lower_stubs(struct tc_lowering *l)
{
	for (u32 i = 0; i < l->stub_count; i++) {
		tc_bind_label(l->e, l->stubs[i].label);
		lower_stub(l, &l->stubs[i]);
	}
}
