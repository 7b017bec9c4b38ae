// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtime/lower/lower.h"

#include "runtime/globals/in_flight.h"
#include "runtime/globals/report.h"
#include "runtime/lower/internal.h"

/* Of TC_EMIT_CAPACITY; the rest is for a piece's entry, locking and exits. */
#define BODY_CAPACITY 10000

/* No instruction comes to more than this, with its stubs. */
static u32 worst_size(const struct tc_program *program, const struct tc_routine *routine,
		      const struct tc_insn *insn)
{
	bool is_long =
		insn->op == TC_OP_CALL || insn->op == TC_OP_SAMPLE || insn->op == TC_OP_PRINT;

	return (36 + 6 * insn->operand_count) * (is_long ? 2 : 1) +
	       (routine->uses_fuel ? 40 + 6 * insn->operand_count : 0) +
	       (routine->is_preemptible && tc_insn_prints(insn) ? 8 : 0) +
	       (tc_pairing_mode(program, insn) ? 48 + 12 * insn->operand_count : 0);
}

static void cut_into_pieces(struct tc_program *program)
{
	const struct tc_image *image = &program->image;

	for (u32 i = 0; i < image->counts[TC_SECTION_FUNCTIONS]; i++) {
		const struct tc_function *function = &image->functions[i];
		u32 room = 0;

		for (u32 at = function->first_insn;
		     at < function->first_insn + function->insn_count; at++) {
			u32 size = worst_size(program, &program->routines[i], &image->insns[at]);

			if (room < size) {
				program->piece_count++;
				room = BODY_CAPACITY;
			}
			room -= size;
			program->piece_of[at] = program->piece_count - 1;
		}
	}
}

static u32 end_of_piece(const struct tc_lowering *l, u32 first)
{
	const u32 *piece_of = l->program->piece_of + l->function->first_insn;
	u32 end = first;

	while (end < l->function->insn_count && piece_of[end] == piece_of[first])
		end++;
	return end;
}

static void begin_piece(struct tc_lowering *l)
{
	tc_emit_begin(l->e);
	for (u32 i = 0; i < 2 * (l->end - l->first); i++)
		tc_new_label(l->e);
	l->lock_label = tc_new_label(l->e);
	l->leave_label = tc_new_label(l->e);
	l->leave_unlocked_label = tc_new_label(l->e);
	l->fail_label = tc_new_label(l->e);
	l->fail_unlocked_label = tc_new_label(l->e);
	l->stub_count = 0;
}

/* Goes on to what lane->continuation names. Falls through for the piece's own beginning. */
static void dispatch(struct tc_lowering *l)
{
	bool is_loaded = l->routine->is_preemptible;

	if (l->routine->is_preemptible) {
		tc_emit_load(l->e, BPF_W, TC_R0, TC_IN_LANE(continuation));
		tc_emit_alu(l->e, BPF_MOV, TC_R1, TC_R0);
		tc_emit_alu_immediate(l->e, BPF_AND, TC_R1, TC_ENTRY_KIND_MASK);
		tc_emit_branch_immediate(
			l->e, BPF_JEQ, TC_R1, TC_ENTER_RESUMED,
			tc_add_stub(l, (struct tc_stub){ .kind = TC_STUB_RESUME }));
	}
	for (u32 at = l->first; at < l->end; at++) {
		u32 insn = l->function->first_insn + at;
		bool is_call = l->insns[at].op == TC_OP_CALL;
		bool is_far_target = l->marks[at] & TC_MARK_FAR_TARGET;

		if ((is_call || is_far_target) && !is_loaded) {
			tc_emit_load(l->e, BPF_W, TC_R0, TC_IN_LANE(continuation));
			is_loaded = true;
		}
		if (is_call)
			tc_emit_branch_immediate(l->e, BPF_JEQ, TC_R0,
						 TC_CONTINUATION(insn, TC_ENTER_RETURNING),
						 tc_resume_label(l, at));
		if (is_far_target)
			tc_emit_branch_immediate(l->e, BPF_JEQ, TC_R0,
						 TC_CONTINUATION(insn, TC_ENTER_BY_JUMP),
						 at - l->first);
	}
}

static int lower_piece(struct tc_lowering *l, struct tc_native *ret)
{
	begin_piece(l);
	tc_emit_alu(l->e, BPF_MOV, TC_LANE, TC_R1);
	if (!tc_is_handler(l))
		tc_emit_load(l->e, BPF_DW, TC_FRAME, TC_IN_LANE(frame));
	dispatch(l);
	if (!l->first)
		tc_lower_entry(l);

	for (u32 at = l->first; at < l->end; at++) {
		tc_seek_insn(l, at);
		if (l->at == l->lock_at)
			tc_lower_locking(l);
		if (l->marks[l->at] || l->routine->is_preemptible)
			tc_bind_label(l->e, l->at - l->first);
		tc_lower_fuel_before(l);
		tc_lower_insn(l);
		tc_lower_fuel_after(l);
	}
	if (tc_op_falls_through(l->insn->op))
		tc_continue_at(l, l->function->first_insn + l->end, TC_ENTER_BY_JUMP);

	tc_lower_exits(l);
	tc_lower_stubs(l);
	return tc_emit_end(l->e, ret);
}

static bool runs_in_one_go(const struct tc_lowering *l)
{
	for (u32 at = 0; at < l->function->insn_count; at++)
		if (l->insns[at].op == TC_OP_CALL)
			return false;
	return !l->first;
}

static int lower_function(struct tc_lowering *l, u32 number, u8 *marks)
{
	struct tc_program *program = l->program;
	struct tc_routine *routine = &program->routines[number];

	l->function = &program->image.functions[number];
	l->routine = routine;
	l->insns = program->image.insns + l->function->first_insn;
	l->marks = marks + l->function->first_insn;
	tc_analyze_function(l, end_of_piece(l, 0));

	for (l->end = 0; l->end < l->function->insn_count; program->pieces_compiled++) {
		/* A piece is charged once its size is known, and this tells if it was too much. */
		int err = program->alloc_error = tc_quota_charge(program->quota, 0);

		if (err)
			return err;
		l->first = l->end;
		l->end = end_of_piece(l, l->first);
		err = lower_piece(l, &program->pieces[program->pieces_compiled]);
		if (err)
			return err;
		tc_quota_force(program->quota, program->pieces[program->pieces_compiled].size);
		tc_yield();
	}

	routine->first_continuation = TC_CONTINUATION(l->function->first_insn, TC_ENTER_CALLED);
	if (routine->report_locks)
		routine->entry =
			(struct tc_native){ .entry = tc_run_preemptible, .argument = routine };
	else if (runs_in_one_go(l))
		routine->entry = program->pieces[program->pieces_compiled - 1];
	else
		routine->entry = (struct tc_native){ .entry = tc_run_pieces, .argument = routine };
	routine->entry.writes_in_flight =
		tc_is_handler(l) && tc_handler_writes_in_flight(program, number);
	return 0;
}

int tc_lower(struct tc_program *program)
{
	u32 insn_count = program->image.counts[TC_SECTION_INSNS];
	struct tc_lowering *l = tc_alloc(sizeof(*l));
	struct tc_emitter *e = tc_alloc(sizeof(*e));
	u8 *marks = tc_alloc(insn_count + 1);
	u64 *costs = tc_alloc((insn_count + 1) * sizeof(*costs));
	int err = -ENOMEM;

	might_sleep();
	if (!l || !e || !marks || !costs)
		goto out;
	program->piece_of = tc_program_alloc(program, (insn_count + 1) * sizeof(u32));
	if (program->piece_of) {
		cut_into_pieces(program);
		program->pieces = tc_program_alloc(program, (program->piece_count + 1) *
								    sizeof(*program->pieces));
	}
	err = program->alloc_error;
	if (err)
		goto out;

	l->costs = costs;
	l->program = program;
	l->e = e;
	for (u32 i = 0; !err && i < program->image.counts[TC_SECTION_FUNCTIONS]; i++)
		err = lower_function(l, i, marks);
out:
	tc_free(costs);
	tc_free(marks);
	tc_free(e);
	tc_free(l);
	return err;
}
