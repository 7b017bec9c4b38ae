// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtime/lower/plan.h"

#include "runtime/exec/run.h"
#include "runtime/globals/foreach.h"
#include "runtime/globals/in_flight.h"
#include "runtime/image/builtins.h"
#include "runtime/lower/cost.h"

#define RECURSION_ALLOWANCE 32
#define VISITS_PER_YIELD 1024
#define SLOT_COST 3
#define ITERATOR_COST 80
#define MAX_FRAMES_SIZE (64U << 20)
#define MAX_VISITS (1ULL << 29) /* of instructions, over all handlers */

/* A function in the call graph. */
struct node {
	u32 walk;     /* the last that reached it */
	u32 next;     /* the instruction to look at */
	u32 caller;   /* in this walk */
	bool is_open; /* on the path from the handler */
	u32 height;   /* of the calls below it */
	u64 below;    /* the bytes that their frames take */
	u64 worst;    /* its cost with theirs, were there no loops */
};

struct planner {
	struct tc_program *program;
	struct node *nodes;
	u32 walk;
	u64 visits;
	bool is_recursive;

	/* What this walk has met. */
	u32 function;
	u32 needs;
	u8 *access; /* each variable's enum tc_access */
	bool calls, is_unbounded, prints, uses_hit_state;
	const struct tc_routine *handler; /* for mark_callee() */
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

static u32 access_of(const struct tc_image *image, const struct tc_insn *insn)
{
	u32 scans = tc_insn_scans(image, insn) ? TC_SCANS : 0;

	switch (insn->op) {
	case TC_OP_SAMPLE:
		return TC_ADDS;
	case TC_OP_SET:
	case TC_OP_DELETE:
		return TC_WRITES | scans;
	case TC_OP_INCREASE:
		return TC_WRITES | (insn->result == TC_NONE ? 0 : TC_READS);
	case TC_OP_BUILTIN:
		return TC_WRITES | TC_SCANS;
	default:
		return TC_READS | scans;
	}
}

bool tc_insn_prints(const struct tc_insn *insn)
{
	if (insn->op == TC_OP_BUILTIN)
		return tc_builtin_info(insn->index)->flags & TC_PRINTS;
	return (insn->op == TC_OP_PRINT || insn->op == TC_OP_PRINT_HISTOGRAM) &&
	       insn->result == TC_NONE;
}

static u32 needs_of_task(const struct tc_program *program, const struct tc_insn *insn)
{
	if (insn->op == TC_OP_PRINT)
		return program->printers[insn->index].reads_memory ? TC_NEED_USER_MEMORY : 0;
	if (insn->op != TC_OP_BUILTIN)
		return 0;

	switch (insn->index) {
	case TC_BUILTIN_kernel_stack:
	case TC_BUILTIN_task_stack:
		return TC_NEED_OWN_KERNEL_STACK;
	case TC_BUILTIN_user_stack:
	case TC_BUILTIN_normalized_user_stack:
		return TC_NEED_OWN_USER_STACK;
	case TC_BUILTIN_read_user:
	case TC_BUILTIN_read_user_string:
	case TC_BUILTIN_read_user_utf:
	case TC_BUILTIN_quote_user:
	case TC_BUILTIN_write_user:
	case TC_BUILTIN_write_user_string:
		return TC_NEED_USER_MEMORY;
	default:
		return 0;
	}
}

static struct tc_variable *variable_of(const struct tc_program *program, const struct tc_insn *insn)
{
	if (tc_op_names_global(insn->op))
		return &program->variables[insn->index];
	if (insn->op == TC_OP_BUILTIN && tc_builtin_info(insn->index)->flags & TC_SPECULATES)
		return &program->variables[program->variable_count - 1];
	return NULL;
}

struct tc_use tc_insn_use(const struct tc_program *program, const struct tc_insn *insn)
{
	struct tc_variable *variable = variable_of(program, insn);

	return (struct tc_use){ variable, variable && variable->changes ?
						  access_of(&program->image, insn) :
						  0 };
}

typedef void visitor(struct planner *p, const struct tc_insn *insn, u32 at);

static void note_change(struct planner *p, const struct tc_insn *insn, u32 at)
{
	struct tc_variable *variable = variable_of(p->program, insn);

	if (variable && access_of(&p->program->image, insn) & (TC_ADDS | TC_WRITES))
		variable->changes = true;
}

/* Beyond the limit it makes no difference, and the calls of a call could overflow. */
static void add_worst(struct node *node, u64 cost)
{
	node->worst = min_t(u64, node->worst + cost, U32_MAX);
}

static void note_needs(struct planner *p, const struct tc_insn *insn, u32 at)
{
	struct tc_use use = tc_insn_use(p->program, insn);
	struct tc_cost cost = tc_insn_cost(p->program, insn);

	if (use.access)
		p->access[use.variable - p->program->variables] |= use.access;
	add_worst(&p->nodes[p->function],
		  cost.fixed + tc_insn_worst_extra(p->program, insn, &cost));
	p->calls |= insn->op == TC_OP_CALL;
	p->is_unbounded |= insn->target <= at || cost.is_unbounded;
	p->prints |= tc_insn_prints(insn);
	p->needs |= needs_of_task(p->program, insn);
	if (insn->op == TC_OP_BUILTIN && tc_builtin_info(insn->index)->flags & TC_HIT_STATE)
		p->uses_hit_state = true;
}

static void mark_callee(struct planner *p, const struct tc_insn *insn, u32 at)
{
	struct tc_routine *routine = &p->program->routines[p->function];

	routine->uses_fuel = true;
	routine->is_preemptible |= p->handler->is_preemptible;
}

static void open_node(struct planner *p, u32 number, u32 caller)
{
	p->nodes[number] = (struct node){ .walk = p->walk, .caller = caller, .is_open = true };
}

static void count_callee(struct planner *p, u32 caller, u32 callee)
{
	struct node *above = &p->nodes[caller], *below = &p->nodes[callee];

	p->is_recursive |= below->is_open;
	p->is_unbounded |= below->is_open;
	add_worst(above, below->worst);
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
		p->function = number;
		visit(p, insn, node->next++);
		if (++p->visits % VISITS_PER_YIELD == 0)
			tc_yield();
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

static struct tc_lock_set *collect_locks(struct planner *p, bool is_report)
{
	struct tc_program *program = p->program;
	struct tc_lock_set *set;
	u32 count = 0;

	for (u32 i = 0; i < program->variable_count; i++)
		count += p->access[i] != 0;
	p->visits += program->variable_count + 64 * count;
	set = tc_lock_set_new(program, count);
	if (!set)
		return NULL;
	for (u32 i = 0; i < program->variable_count; i++) {
		if (!p->access[i])
			continue;
		set->uses[set->use_count++] =
			(struct tc_use){ &program->variables[i], p->access[i] };
		if (is_report && p->access[i] & (TC_ADDS | TC_WRITES))
			program->variables[i].is_written_by_report = true;
	}
	tc_lock_set_finish(set, is_report);
	return set;
}

static int plan_handler(struct planner *p, u32 number)
{
	struct tc_program *program = p->program;
	struct tc_routine *routine = &program->routines[number];
	u32 flags = program->image.functions[number].flags;
	bool is_control = flags & TC_FUNCTION_CONTROL;
	struct tc_lock_set *locks;

	p->walk++;
	p->needs = 0;
	p->calls = p->is_unbounded = p->prints = p->uses_hit_state = false;
	memset(p->access, 0, program->variable_count);
	walk_from(p, number, note_needs);
	if (is_control)
		memset(p->access, 0, program->variable_count);

	routine->uses_fuel = p->is_unbounded || p->nodes[number].worst > TC_MAX_ATOMIC_WORK;
	routine->is_preemptible =
		flags & TC_FUNCTION_PREEMPTIBLE && !is_control && (routine->uses_fuel || p->prints);
	routine->uses_fuel |= routine->is_preemptible;
	routine->has_budget = routine->uses_fuel || p->calls;
	routine->needs = p->needs;
	routine->uses_hit_state = p->uses_hit_state;
	if (p->prints && !is_control) {
		program->reports_print |= routine->is_preemptible;
		program->events_print |= !routine->is_preemptible || flags & TC_FUNCTION_EVENTS;
	}

	locks = collect_locks(p, routine->is_preemptible);
	if (!locks)
		return program->alloc_error;
	*(routine->is_preemptible ? &routine->report_locks : &routine->locks) = locks;
	if (routine->uses_fuel) {
		p->walk++;
		p->handler = routine;
		walk_from(p, number, mark_callee);
	}
	tc_yield();
	return p->visits > MAX_VISITS ? -E2BIG : 0;
}

static void measure_function(struct tc_program *program, u32 number)
{
	const struct tc_function *function = &program->image.functions[number];
	struct tc_routine *routine = &program->routines[number];
	u64 cost = 0;

	routine->frame_size = tc_slot_offset(
		program, function, TC_OPERAND(TC_STRING_SLOT, function->slots[TC_STRING_SLOT]));
	for (u32 i = 0; i < function->insn_count; i++) {
		const struct tc_insn *insn = &program->image.insns[function->first_insn + i];

		routine->declines |= insn->op == TC_OP_DECLINE;
		cost += tc_insn_cost(program, insn).fixed;
	}
	for (u32 kind = 0; kind < TC_SLOT_KINDS; kind++)
		cost += function->slots[kind] * (kind == TC_ITERATOR ? ITERATOR_COST : SLOT_COST);
	routine->cost = min_t(u64, cost, 2 * TC_MAX_ATOMIC_WORK);
	tc_yield();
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

	find_counters(p->program);
	for (u32 i = 0; i < count; i++)
		measure_function(p->program, i);

	p->walk++;
	for (u32 i = 0; i < count; i++)
		if (image->functions[i].flags && !(image->functions[i].flags & TC_FUNCTION_CONTROL))
			walk_from(p, i, note_change);

	for (u32 i = 0; i < count; i++) {
		int err = image->functions[i].flags ? plan_handler(p, i) : 0;

		if (err)
			return err;
	}
	return size_frames(p) ?: tc_in_flight_init(p->program);
}

int tc_plan(struct tc_program *program)
{
	struct planner p = {
		.program = program,
		.nodes = tc_alloc((program->image.counts[TC_SECTION_FUNCTIONS] + 1) *
				  sizeof(struct node)),
		.access = tc_alloc(program->variable_count),
	};
	int err = p.nodes && p.access ? plan(&p) : -ENOMEM;

	might_sleep();
	tc_free(p.access);
	tc_free(p.nodes);
	return err;
}
