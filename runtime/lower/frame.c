// SPDX-License-Identifier: GPL-2.0-or-later
/* The ways into and out of a function: empty slots, locks, and the end of a failure. */
#include "runtime/globals/foreach.h"
#include "runtime/image/builtins.h"
#include "runtime/lower/internal.h"

#define MAX_INLINE_CLEARS 24 /* for each kind of slot */
#define MAX_INLINE_LOCKS 4
#define ITERATOR_WORDS (sizeof(struct tc_iterator) / sizeof(u64))

static void mark_target(struct tc_lowering *l, u32 at, u32 target)
{
	const u32 *piece_of = l->program->piece_of + l->function->first_insn;

	if (target == TC_NONE)
		return;
	l->marks[target] |= TC_MARK_TARGET;
	if (piece_of[target] != piece_of[at])
		l->marks[target] |= TC_MARK_FAR_TARGET;
}

/* A slot must start empty unless, since the last jump target, a write comes before each read. */
static void find_slots_to_clear(struct tc_lowering *l)
{
	u32 run = 1;

	for (int kind = 0; kind < TC_SLOT_KINDS; kind++) {
		memset(l->written_in[kind], 0, l->function->slots[kind] * sizeof(u32));
		memset(l->is_cleared[kind], 0, l->function->slots[kind] * sizeof(bool));
	}
	for (u32 at = 0; at < l->function->insn_count; at++) {
		const struct tc_insn *insn = &l->insns[at];
		const u32 *operands = tc_insn_operands(&l->program->image, insn);

		run += l->marks[at] != 0;
		for (u32 i = 0; i < insn->operand_count; i++) {
			u32 kind = TC_OPERAND_KIND(operands[i]);
			u32 index = TC_OPERAND_INDEX(operands[i]);

			if (kind < TC_SLOT_KINDS && l->written_in[kind][index] != run)
				l->is_cleared[kind][index] = true;
		}
		if (insn->result != TC_NONE)
			l->written_in[TC_OPERAND_KIND(insn->result)]
				     [TC_OPERAND_INDEX(insn->result)] = run;
	}
}

/* It needs no lock, and leaves no trace if the hit is then skipped. */
static bool can_run_unlocked(const struct tc_lowering *l, const struct tc_insn *insn)
{
	switch (insn->op) {
	case TC_OP_BUILTIN:
		return tc_builtin_info(insn->index)->flags & TC_PURE;
	case TC_OP_PRINT:
		return insn->result != TC_NONE;
	case TC_OP_GET:
	case TC_OP_HAS:
		return !tc_insn_use(l->program, insn).access;
	default:
		return insn->op != TC_OP_CALL && !tc_op_names_global(insn->op);
	}
}

static bool jumps_past(const struct tc_lowering *l, u32 target, u32 limit)
{
	return target != TC_NONE && target > limit && !tc_leaves_handler(l, target);
}

/* Locks are taken at one point and as late as can be, so a hit that is filtered out takes none. */
static u32 find_lock_point(const struct tc_lowering *l, u32 first_piece_end)
{
	u32 point = 0;

	if (!l->routine->locks || !l->routine->locks->count)
		return 0;
	while (point < first_piece_end - 1 && can_run_unlocked(l, &l->insns[point]))
		point++;
	for (u32 at = 0; at < l->function->insn_count; at++)
		if (l->insns[at].target <= at)
			point = min_t(u32, point, l->insns[at].target);
	for (u32 at = point; at--;)
		if (jumps_past(l, l->insns[at].target, point) ||
		    jumps_past(l, l->insns[at].on_error, point))
			point = at;
	return point;
}

void tc_analyze_function(struct tc_lowering *l, u32 first_piece_end)
{
	for (u32 at = 0; at < l->function->insn_count; at++) {
		mark_target(l, at, l->insns[at].target);
		mark_target(l, at, l->insns[at].on_error);
	}
	find_slots_to_clear(l);
	tc_sum_costs(l);
	l->lock_at = find_lock_point(l, first_piece_end);
}

static void clear_by_call(struct tc_lowering *l, u32 first_slot, u32 count, u32 stride)
{
	tc_emit_address(l->e, TC_R1, tc_slot_address(l, first_slot));
	tc_emit_constant(l->e, TC_R2, count);
	tc_emit_constant(l->e, TC_R3, stride);
	tc_emit_call(l->e, tc_clear_slots);
}

/* A zero word is 0, "" and the empty stack alike. */
static void clear_slots(struct tc_lowering *l, char type)
{
	enum tc_operand_kind kind = tc_slot_kind(type);
	u32 first = 0, end = l->function->slots[kind], count = 0;

	for (const char *at = l->program->image.text + l->function->parameters; *at; at++)
		first += *at == type;
	for (u32 i = first; i < end; i++)
		count += l->is_cleared[kind][i];
	if (count > MAX_INLINE_CLEARS) {
		clear_by_call(l, TC_OPERAND(kind, first), end - first,
			      type == 's' ? l->program->string_stride : sizeof(u64));
		return;
	}
	for (u32 i = first; i < end; i++)
		if (l->is_cleared[kind][i])
			tc_emit_store_immediate(l->e, BPF_DW,
						tc_slot_address(l, TC_OPERAND(kind, i)), 0);
}

void tc_lower_entry(struct tc_lowering *l)
{
	if (l->function->flags & TC_FUNCTION_CONTROL) {
		struct tc_stub stub = {
			.kind = TC_STUB_RAISE,
			.function = tc_fail_wrong_lane,
			.failed = l->fail_unlocked_label,
		};

		tc_emit_load(l->e, BPF_B, TC_R0, TC_IN_LANE(context.is_control));
		tc_emit_branch_immediate(l->e, BPF_JEQ, TC_R0, 0, tc_add_stub(l, stub));
	}
	if (l->routine->has_budget) {
		tc_emit_constant(l->e, TC_R2, l->routine->cost);
		tc_call_with_lane(l, tc_start_budget);
	}
	if (l->routine->uses_hit_state) {
		tc_emit_store_immediate(l->e, BPF_DW, TC_IN_LANE(next_token), 0);
		tc_emit_store_immediate(l->e, BPF_DW, TC_IN_LANE(match), 0);
	}
	if (tc_is_handler(l) && l->program->in_flight)
		tc_begin_pairing(l);

	for (const char *type = "lsk"; *type; type++)
		clear_slots(l, *type);
	if (l->function->slots[TC_ITERATOR])
		clear_by_call(l, TC_OPERAND(TC_ITERATOR, 0),
			      l->function->slots[TC_ITERATOR] * ITERATOR_WORDS, sizeof(u64));
}

static bool locks_inline(const struct tc_lock_set *set)
{
	for (u32 i = 0; i < set->count; i++)
		if (set->locks[i].kind != TC_LOCK_LANE && set->locks[i].kind != TC_LOCK_WRITE)
			return false;
	return set->count <= MAX_INLINE_LOCKS;
}

static struct tc_address lock_word(struct tc_lowering *l, const struct tc_lock *lock)
{
	if (lock->kind == TC_LOCK_LANE)
		return TC_IN_LANE(shard_lock);
	tc_emit_pointer(l->e, TC_R1, lock->word);
	return TC_AT(TC_R1, 0);
}

/* For a JIT without atomic instructions. */
static u64 try_lock_in_c(u64 *word)
{
	return cmpxchg(word, 0, TC_SPIN_WRITER);
}

/* Leaves 0 in R0 if it got the lock. */
static void try_lock(struct tc_lowering *l, const struct tc_lock *lock)
{
	struct tc_address word = lock_word(l, lock);

	if (!tc_native_has_atomics()) {
		tc_emit_address(l->e, TC_R1, word);
		tc_emit_call(l->e, try_lock_in_c);
		return;
	}
	tc_emit_constant(l->e, TC_R0, 0);
	tc_emit_constant(l->e, TC_R2, TC_SPIN_WRITER);
	tc_emit_atomic(l->e, BPF_CMPXCHG, word, TC_R2);
}

void tc_lower_locking(struct tc_lowering *l)
{
	const struct tc_lock_set *set = l->routine->locks;
	struct tc_stub stub = { .kind = TC_STUB_LOCK };

	if (!set || !set->count)
		return;
	stub.back = tc_new_label(l->e);
	tc_bind_label(l->e, l->lock_label);
	if (locks_inline(set)) {
		for (; stub.at < set->count; stub.at++) {
			try_lock(l, &set->locks[stub.at]);
			tc_emit_branch_immediate(l->e, BPF_JNE, TC_R0, 0, tc_add_stub(l, stub));
		}
		/* A handler that only writes can run beside any report. */
		if (set->access & (TC_READS | TC_SCANS)) {
			tc_emit_pointer(l->e, TC_R0, &l->program->overlaid);
			tc_emit_load(l->e, BPF_DW, TC_R0, TC_AT(TC_R0, 0));
			tc_emit_branch_immediate(l->e, BPF_JNE, TC_R0, 0, tc_add_stub(l, stub));
		}
	} else {
		tc_emit_jump(l->e, tc_add_stub(l, stub));
	}
	tc_bind_label(l->e, stub.back);
}

static void release_word(struct tc_lowering *l, struct tc_address word)
{
#ifdef __x86_64__
	/* Every store is a release here. */
	tc_emit_store_immediate(l->e, BPF_B, word, 0);
#else
	if (!tc_native_has_atomics()) {
		tc_emit_address(l->e, TC_R1, word);
		tc_emit_call(l->e, tc_spin_unlock);
		return;
	}
	tc_emit_constant(l->e, TC_R0, ~TC_SPIN_WRITER);
	tc_emit_atomic(l->e, BPF_AND | BPF_FETCH, word, TC_R0);
#endif
}

static void clean_up(struct tc_lowering *l)
{
	const struct tc_lock_set *set = l->routine->locks;

	if (l->function->slots[TC_ITERATOR]) {
		tc_load_operand(l, TC_R2, TC_OPERAND(TC_ITERATOR, 0));
		tc_emit_constant(l->e, TC_R3, l->function->slots[TC_ITERATOR]);
		tc_call_with_lane(l, tc_foreach_release);
	}
	if (!set)
		return;
	if (locks_inline(set)) {
		for (u32 i = set->count; i--;)
			release_word(l, lock_word(l, &set->locks[i]));
	} else {
		tc_emit_pointer(l->e, TC_R2, set);
		tc_call_with_lane(l, tc_unlock_all);
	}
}

static void report_failure(struct tc_lowering *l)
{
	tc_call_with_lane(l, tc_report_failure);
	tc_emit_exit(l->e);
}

/* Follows the piece's last instruction, which falls into it if that is a RETURN. */
void tc_lower_exits(struct tc_lowering *l)
{
	tc_bind_label(l->e, l->leave_label);
	clean_up(l);
	tc_bind_label(l->e, l->leave_unlocked_label);
	if (tc_is_handler(l))
		tc_emit_constant(l->e, TC_R0, TC_RESULT_DONE);
	else
		tc_emit_load(l->e, BPF_W, TC_R0, TC_IN_HEADER(l, 0, resume));
	tc_emit_exit(l->e);

	/* These expect the position in R2. A function returns, and its caller sees the failure. */
	tc_bind_label(l->e, l->fail_label);
	tc_call_with_lane(l, tc_note_position);
	if (!tc_is_handler(l)) {
		tc_emit_jump(l->e, l->leave_label);
		return;
	}
	clean_up(l);
	report_failure(l);

	tc_bind_label(l->e, l->fail_unlocked_label);
	tc_call_with_lane(l, tc_note_position);
	report_failure(l);
}
