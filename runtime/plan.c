// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtime/plan.h"

#include "runtime/builtins/builtins.h"
#include "runtime/each.h"
#include "runtime/run.h"

#define RECURSION_ALLOWANCE 32
#define MAX_FRAMES_SIZE (64U << 20)
#define MAX_VISITS (1ULL << 28) /* of instructions, over all handlers */

/* A function in the call graph. */
struct node {
	u32 walk;     /* the last that reached it */
	u32 next;     /* the instruction to look at */
	u32 caller;   /* in this walk */
	bool is_open; /* on the path from the handler */
	u32 height;   /* of the calls below it */
	u64 below;    /* the bytes that their frames take */
};

struct planner {
	struct tc_program *program;
	struct node *nodes;
	u32 walk;
	u64 visits;
	bool is_recursive;

	/* What this walk has met. */
	u8 *locks; /* each variable's enum tc_lock_kind */
	bool spends_actions, uses_hit_state;
};

static u32 slot_size(const struct tc_program *program, enum tc_operand_kind kind)
{
	if (kind == TC_STRING_SLOT)
		return program->string_stride;
	return kind == TC_ITERATOR ? sizeof(struct tc_iterator) : sizeof(u64);
}

/* Strings come last, so that the other slots are within a short offset's reach. */
u32 tc_slot_offset(const struct tc_program *program, const struct tc_function *function, u32 slot)
{
	static const u8 order[] = { TC_LONG_SLOT, TC_STACK_SLOT, TC_ITERATOR, TC_STRING_SLOT };
	u32 offset = sizeof(struct tc_frame_header);

	for (const u8 *kind = order; *kind != TC_OPERAND_KIND(slot); kind++)
		offset += function->slots[*kind] * slot_size(program, *kind);
	return offset + TC_OPERAND_INDEX(slot) * slot_size(program, TC_OPERAND_KIND(slot));
}

static bool writes(const struct tc_insn *insn)
{
	return insn->op == TC_OP_SET || insn->op == TC_OP_INCREASE || insn->op == TC_OP_SAMPLE ||
	       insn->op == TC_OP_DELETE || insn->op == TC_OP_BUILTIN;
}

static struct tc_variable *variable_of(const struct tc_program *program, const struct tc_insn *insn)
{
	if (tc_op_names_global(insn->op))
		return &program->variables[insn->index];
	if (insn->op == TC_OP_BUILTIN && tc_builtin_info(insn->index)->flags & TC_SPECULATES)
		return &program->variables[program->variable_count - 1];
	return NULL;
}

struct tc_lock tc_insn_lock(const struct tc_program *program, const struct tc_insn *insn)
{
	struct tc_lock lock = { variable_of(program, insn), TC_LOCK_NONE };

	if (!lock.variable || !lock.variable->changes)
		return lock;
	if (tc_has_lane_locks(lock.variable))
		lock.kind = insn->op == TC_OP_SAMPLE ? TC_LOCK_LANE : TC_LOCK_ALL_LANES;
	else
		lock.kind = writes(insn) ? TC_LOCK_WRITE : TC_LOCK_READ;
	return lock;
}

typedef void visitor(struct planner *p, const struct tc_insn *insn, u32 at);

static void note_change(struct planner *p, const struct tc_insn *insn, u32 at)
{
	struct tc_variable *variable = variable_of(p->program, insn);

	if (variable && writes(insn))
		variable->changes = true;
}

static void note_needs(struct planner *p, const struct tc_insn *insn, u32 at)
{
	struct tc_lock lock = tc_insn_lock(p->program, insn);

	if (lock.kind) {
		u8 *kind = &p->locks[lock.variable - p->program->variables];

		*kind = max_t(u8, *kind, lock.kind);
	}
	if (insn->op == TC_OP_CALL || insn->target <= at)
		p->spends_actions = true;
	if (insn->op == TC_OP_BUILTIN && tc_builtin_info(insn->index)->flags & TC_HIT_STATE)
		p->uses_hit_state = true;
}

static void open_node(struct planner *p, u32 number, u32 caller)
{
	p->nodes[number] = (struct node){ .walk = p->walk, .caller = caller, .is_open = true };
}

static void count_callee(struct planner *p, u32 caller, u32 callee)
{
	struct node *above = &p->nodes[caller], *below = &p->nodes[callee];

	p->is_recursive |= below->is_open;
	above->height = max_t(u32, above->height, below->height + 1);
	above->below =
		max_t(u64, above->below, below->below + p->program->routines[callee].frame_size);
}

/* Visits, depth first, all that the handler can reach and this walk has not. */
static void walk_from(struct planner *p, u32 handler, visitor *visit)
{
	const struct tc_image *image = &p->program->image;
	u32 number = handler;

	open_node(p, handler, TC_NONE);
	while (number != TC_NONE) {
		const struct tc_function *function = &image->functions[number];
		struct node *node = &p->nodes[number];
		const struct tc_insn *insn = &image->insns[function->first_insn + node->next];

		if (node->next == function->insn_count) {
			node->is_open = false;
			if (node->caller != TC_NONE)
				count_callee(p, node->caller, number);
			number = node->caller;
			continue;
		}
		visit(p, insn, node->next++);
		p->visits++;
		if (insn->op != TC_OP_CALL)
			continue;
		if (p->nodes[insn->index].walk == p->walk) {
			count_callee(p, number, insn->index);
		} else {
			open_node(p, insn->index, number);
			number = insn->index;
		}
	}
}

static struct tc_lock_set *collect_locks(struct planner *p)
{
	struct tc_program *program = p->program;
	struct tc_lock_set *set;
	u32 count = 0;

	for (u32 i = 0; i < program->variable_count; i++)
		count += p->locks[i] != TC_LOCK_NONE;
	p->visits += program->variable_count + 64 * count;
	set = tc_alloc(sizeof(*set) + count * sizeof(set->locks[0]));
	for (u32 i = 0; set && i < program->variable_count; i++)
		if (p->locks[i])
			set->locks[set->count++] =
				(struct tc_lock){ &program->variables[i], p->locks[i] };
	return set;
}

static int plan_handler(struct planner *p, u32 number)
{
	struct tc_routine *routine = &p->program->routines[number];

	p->walk++;
	p->spends_actions = p->uses_hit_state = false;
	memset(p->locks, 0, p->program->variable_count);
	walk_from(p, number, note_needs);
	if (p->program->image.functions[number].flags & TC_FUNCTION_CONTROL)
		memset(p->locks, 0, p->program->variable_count);

	routine->spends_actions = p->spends_actions;
	routine->uses_hit_state = p->uses_hit_state;
	routine->locks = collect_locks(p);
	if (!routine->locks)
		return -ENOMEM;
	tc_yield();
	return p->visits > MAX_VISITS ? -E2BIG : 0;
}

static void measure_function(struct tc_program *program, u32 number)
{
	const struct tc_function *function = &program->image.functions[number];
	struct tc_routine *routine = &program->routines[number];

	routine->frame_size = tc_slot_offset(
		program, function, TC_OPERAND(TC_STRING_SLOT, function->slots[TC_STRING_SLOT]));
	for (u32 i = 0; i < function->insn_count; i++)
		routine->declines |=
			program->image.insns[function->first_insn + i].op == TC_OP_DECLINE;
}

/* Each call checks its depth, which keeps recursion within the room that is worked out here. */
static int size_frames(struct planner *p)
{
	struct tc_program *program = p->program;
	u64 size = 0, largest_handler = 0, largest_function = 0;
	u32 height = 0;

	for (u32 i = 0; i < program->image.counts[TC_SECTION_FUNCTIONS]; i++) {
		u32 frame_size = program->routines[i].frame_size;

		if (program->image.functions[i].flags) {
			largest_handler = max_t(u64, largest_handler, frame_size);
			size = max_t(u64, size, frame_size + p->nodes[i].below);
			height = max_t(u32, height, p->nodes[i].height);
		} else {
			largest_function = max_t(u64, largest_function, frame_size);
		}
	}
	if (!program->limits.max_nesting)
		program->limits.max_nesting = height + (p->is_recursive ? RECURSION_ALLOWANCE : 1);
	if (p->is_recursive)
		size = largest_handler + largest_function * program->limits.max_nesting;
	program->frames_size = size;
	return size > MAX_FRAMES_SIZE ? -E2BIG : 0;
}

/* Any sample may propose the constant, and then all have to agree. */
static void note_sample(struct tc_program *program, const struct tc_insn *insn, bool proposes)
{
	struct tc_variable *variable = &program->variables[insn->index];
	u32 operand = tc_insn_operands(&program->image, insn)[variable->key_count];
	bool is_constant = TC_OPERAND_KIND(operand) == TC_LONG_CONST;
	s64 value = is_constant ? program->image.longs[TC_OPERAND_INDEX(operand)] : 0;

	if (proposes) {
		variable->is_counter = variable->is_plain_stat;
		variable->only_sample = value;
	} else if (!is_constant || value != variable->only_sample) {
		variable->is_counter = false;
	}
}

static void find_counters(struct tc_program *program)
{
	const struct tc_image *image = &program->image;

	for (u32 pass = 0; pass < 2; pass++) {
		for (u32 i = 0; i < image->counts[TC_SECTION_INSNS]; i++) {
			const struct tc_insn *insn = &image->insns[i];

			if (insn->op == TC_OP_SAMPLE)
				note_sample(program, insn, pass == 0);
		}
	}
}

static int plan(struct planner *p)
{
	const struct tc_image *image = &p->program->image;
	u32 count = image->counts[TC_SECTION_FUNCTIONS];

	for (u32 i = 0; i < count; i++)
		measure_function(p->program, i);

	find_counters(p->program);

	p->walk++;
	for (u32 i = 0; i < count; i++)
		if (image->functions[i].flags && !(image->functions[i].flags & TC_FUNCTION_CONTROL))
			walk_from(p, i, note_change);

	for (u32 i = 0; i < count; i++) {
		int err = image->functions[i].flags ? plan_handler(p, i) : 0;

		if (err)
			return err;
	}
	return size_frames(p);
}

int tc_plan(struct tc_program *program)
{
	struct planner p = {
		.program = program,
		.nodes = tc_alloc((program->image.counts[TC_SECTION_FUNCTIONS] + 1) *
				  sizeof(struct node)),
		.locks = tc_alloc(program->variable_count),
	};
	int err = p.nodes && p.locks ? plan(&p) : -ENOMEM;

	tc_free(p.locks);
	tc_free(p.nodes);
	return err;
}
