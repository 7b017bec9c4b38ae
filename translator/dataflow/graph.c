// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/dataflow/graph.h"

#include "runtime/image/builtins.h"

#define UNKNOWN (MAY_BE_POSITIVE | MAY_VARY | MAY_BE_OTHER)

struct flow_value {
	u32 first_edge; /* or TC_NONE */
	u32 walk;	/* the last that reached it */
	u32 joins_at;	/* the instruction at which it stands for several; or TC_NONE */
	u32 facts;
};

/* To a copy, or to the instruction that has the value as an operand. */
struct flow_edge {
	u32 next, to;
	u32 operand; /* TC_NONE for a copy */
};

/* One function, in the order of its instructions. A state has the value of each slot. */
struct tracer {
	struct dataflow *flow;
	const struct tc_function *function;
	struct arena arena;
	u32 first_of_kind[TC_SLOT_KINDS], slot_count;
	u32 *state;
	u32 **arriving; /* the state that jumps bring to each instruction; or NULL */
	bool *is_loop;
};

static u32 new_value(struct dataflow *flow, u32 facts)
{
	VEC_PUSH(&flow->values, (struct flow_value){ TC_NONE, 0, TC_NONE, facts });
	return flow->values.count - 1;
}

static void add_edge(struct dataflow *flow, u32 from, u32 to, u32 operand)
{
	u32 *first = &flow->values.items[from].first_edge;

	VEC_PUSH(&flow->edges, (struct flow_edge){ *first, to, operand });
	*first = flow->edges.count - 1;
}

static u32 facts_of_constant(const struct tc_image *image, u32 operand)
{
	u32 index = TC_OPERAND_INDEX(operand);
	s64 value = TC_OPERAND_KIND(operand) == TC_WILDCARD;

	if (TC_OPERAND_KIND(operand) == TC_LONG_CONST)
		value = image->longs[index];
	else if (TC_OPERAND_KIND(operand) == TC_STRING_CONST)
		value = image->text[image->strings[index]] != 0;
	return MAY_BE_OTHER | (!value ? MAY_BE_ZERO : value < 0 ? MAY_BE_NEGATED : MAY_BE_POSITIVE);
}

static u32 *slot_of(const struct tracer *t, u32 operand)
{
	return &t->state[t->first_of_kind[TC_OPERAND_KIND(operand)] + TC_OPERAND_INDEX(operand)];
}

/* Makes the value one that others can join at this instruction. */
static void open_join(struct tracer *t, u32 *value, u32 at)
{
	struct dataflow *flow = t->flow;
	u32 insn = t->function->first_insn + at, join;

	if (flow->values.items[*value].joins_at == insn)
		return;
	join = new_value(flow, 0);
	flow->values.items[join].joins_at = insn;
	add_edge(flow, *value, join, TC_NONE);
	*value = join;
}

static void go_to(struct tracer *t, u32 at)
{
	if (at == TC_NONE || !dataflow_spend(t->flow, t->slot_count))
		return;
	if (!t->arriving[at])
		t->arriving[at] = arena_memdup(&t->arena, t->state, t->slot_count * sizeof(u32));
	for (u32 i = 0; i < t->slot_count; i++) {
		if (t->arriving[at][i] == t->state[i])
			continue;
		open_join(t, &t->arriving[at][i], at);
		add_edge(t->flow, t->state[i], t->arriving[at][i], TC_NONE);
	}
}

static void arrive(struct tracer *t, u32 at, bool falls_in)
{
	if (t->arriving[at] ? falls_in : t->is_loop[at])
		go_to(t, at);
	if (!t->arriving[at])
		return;
	for (u32 i = 0; t->is_loop[at] && i < t->slot_count; i++)
		open_join(t, &t->arriving[at][i], at);
	memcpy(t->state, t->arriving[at], t->slot_count * sizeof(u32));
}

static void trace_insn(struct tracer *t, u32 number)
{
	struct dataflow *flow = t->flow;
	const struct tc_insn *insn = &flow->image.insns[number];
	const u32 *operands = tc_insn_operands(&flow->image, insn);

	flow->first_input[number] = flow->inputs.count;
	for (u32 i = 0; i < insn->operand_count; i++) {
		u32 value = TC_OPERAND_KIND(operands[i]) < TC_SLOT_KINDS ?
				    *slot_of(t, operands[i]) :
				    new_value(flow, facts_of_constant(&flow->image, operands[i]));

		VEC_PUSH(&flow->inputs, value);
		if (insn->op == TC_OP_MOVE)
			add_edge(flow, value, number, TC_NONE);
		else if (insn->op == TC_OP_CALL)
			add_edge(flow, value, flow->first_passed[insn->index] + 1 + i, TC_NONE);
		else if (insn->op == TC_OP_RETURN)
			add_edge(flow, value, flow->first_passed[flow->function_of[number]],
				 TC_NONE);
		else
			add_edge(flow, value, number, i);
	}
	if (insn->op == TC_OP_CALL)
		add_edge(flow, flow->first_passed[insn->index], number, TC_NONE);
	go_to(t, insn->target);
	go_to(t, insn->on_error);
	if (insn->result != TC_NONE)
		*slot_of(t, insn->result) = number;
}

static void trace_function(struct dataflow *flow, u32 number)
{
	const struct tc_function *function = &flow->image.functions[number];
	const struct tc_insn *insns = flow->image.insns + function->first_insn;
	const char *parameters = flow->image.text + function->parameters;
	struct tracer t = { .flow = flow, .function = function };
	u32 zero = new_value(flow, MAY_BE_ZERO | MAY_BE_OTHER), passed[TC_SLOT_KINDS] = {};

	for (u32 kind = 0; kind < TC_SLOT_KINDS; t.slot_count += function->slots[kind++])
		t.first_of_kind[kind] = t.slot_count;
	dataflow_spend(flow, t.slot_count);
	t.state = arena_alloc(&t.arena, (t.slot_count + 1) * sizeof(u32));
	t.arriving = arena_alloc(&t.arena, function->insn_count * sizeof(u32 *));
	t.is_loop = arena_alloc(&t.arena, function->insn_count);
	for (u32 i = 0; i < t.slot_count; i++)
		t.state[i] = zero;
	for (u32 i = 0; parameters[i]; i++) {
		enum tc_operand_kind kind = tc_slot_kind(parameters[i]);

		*slot_of(&t, TC_OPERAND(kind, passed[kind]++)) = flow->first_passed[number] + 1 + i;
	}
	for (u32 at = 0; at < function->insn_count; at++)
		if (insns[at].target <= at)
			t.is_loop[insns[at].target] = true;

	for (u32 at = 0; at < function->insn_count; at++) {
		if (!dataflow_spend(flow, insns[at].operand_count))
			break;
		arrive(&t, at, at && tc_op_falls_through(insns[at - 1].op));
		trace_insn(&t, function->first_insn + at);
	}
	arena_release(&t.arena);
}

u32 dataflow_facts(const struct dataflow *flow, u32 insn, u32 operand)
{
	return flow->values.items[flow->inputs.items[flow->first_input[insn] + operand]].facts;
}

static u32 facts_of_arithmetic(enum tc_binary op, u32 left, u32 right)
{
	u32 facts = MAY_VARY | MAY_BE_OTHER;

	if (op == TC_SUBTRACT)
		return facts | (left & MAY_BE_ZERO ? MAY_BE_NEGATED : 0) |
		       (left & (MAY_BE_POSITIVE | MAY_BE_NEGATED) ? MAY_BE_POSITIVE : 0);
	facts |= (left | right) & MAY_BE_TIME;
	if (op == TC_MULTIPLY || op == TC_DIVIDE)
		return facts | ((left | right) & MAY_BE_NEGATED) | (left & right & MAY_BE_POSITIVE);
	return facts | MAY_BE_POSITIVE;
}

static u32 facts_of_builtin(enum tc_builtin builtin)
{
	switch (builtin) {
	case TC_BUILTIN_tid:
		return MAY_BE_POSITIVE | MAY_VARY | MAY_BE_TID;
	case TC_BUILTIN_realtime_ns:
	case TC_BUILTIN_monotonic_ns:
	case TC_BUILTIN_get_cycles:
	case TC_BUILTIN_jiffies:
		return UNKNOWN | MAY_BE_TIME;
	default:
		return UNKNOWN;
	}
}

/* From what is known of its operands so far. */
static u32 facts_of_result(const struct dataflow *flow, u32 number)
{
	const struct tc_insn *insn = &flow->image.insns[number];

	switch (insn->op) {
	case TC_OP_MOVE:
	case TC_OP_CALL:
		return 0;
	case TC_OP_UNARY:
		return insn->mode == TC_NEGATE ? UNKNOWN ^ MAY_BE_POSITIVE ^ MAY_BE_NEGATED :
						 UNKNOWN;
	case TC_OP_BINARY:
		return facts_of_arithmetic(insn->mode, dataflow_facts(flow, number, 0),
					   dataflow_facts(flow, number, 1));
	case TC_OP_BUILTIN:
		return facts_of_builtin(insn->index);
	default:
		return UNKNOWN;
	}
}

static void find_facts(struct dataflow *flow)
{
	struct flow_value *values = flow->values.items;

	for (u32 i = 0; i < flow->image.counts[TC_SECTION_INSNS]; i++)
		values[i].facts = facts_of_result(flow, i);
	for (u32 i = flow->values.count; i--;)
		if (values[i].facts)
			VEC_PUSH(&flow->queue, i);
	/* A value comes again only with a new fact. */
	while (flow->queue.count) {
		u32 from = flow->queue.items[--flow->queue.count];

		for (u32 at = values[from].first_edge; at != TC_NONE;
		     at = flow->edges.items[at].next) {
			const struct flow_edge *edge = &flow->edges.items[at];
			u32 facts = edge->operand == TC_NONE ? values[from].facts :
							       facts_of_result(flow, edge->to);

			if (facts & ~values[edge->to].facts)
				VEC_PUSH(&flow->queue, edge->to);
			values[edge->to].facts |= facts;
		}
	}
}

static void spread(struct dataflow *flow, u8 *bits, bool to_callers)
{
	for (bool has_changed = true; has_changed && dataflow_spend(flow, flow->calls.count);) {
		has_changed = false;
		VEC_FOR_EACH(call, &flow->calls) {
			u8 *caller = &bits[flow->function_of[*call]];
			u8 *callee = &bits[flow->image.insns[*call].index];
			u8 *to = to_callers ? caller : callee, both = *caller | *callee;

			has_changed |= *to != both;
			*to = both;
		}
	}
}

void dataflow_spread_to_callers(struct dataflow *flow, u8 *bits)
{
	spread(flow, bits, true);
}

/* A handler with no site waits for a module, or is an entry handler. */
static void find_callers(struct dataflow *flow)
{
	u32 count = flow->image.counts[TC_SECTION_FUNCTIONS];

	VEC_FOR_EACH(site, &flow->bundle->sites) {
		if (site->handler >= count || site->kind == TC_SITE_BEGIN)
			continue;
		flow->callers[site->handler] |=
			site->kind <= TC_SITE_TIMER || site->kind == TC_SITE_PROCFS ?
				CALLED_BY_REPORT :
				CALLED_BY_EVENT;
	}
	for (u32 i = 0; i < count; i++)
		if (flow->image.functions[i].flags == TC_FUNCTION_HANDLER && !flow->callers[i])
			flow->callers[i] = CALLED_BY_EVENT;
	spread(flow, flow->callers, false);
}

bool dataflow_init(struct dataflow *flow, const struct bundle *bundle)
{
	const struct tc_image *image = &flow->image;
	char why[256];

	*flow = (struct dataflow){ .bundle = bundle };
	if (tc_image_open(bundle->image, bundle->image_size, &flow->image) ||
	    tc_image_verify(image, why, sizeof(why)))
		return false;

	u32 insns = image->counts[TC_SECTION_INSNS],
	    functions = image->counts[TC_SECTION_FUNCTIONS];
	flow->function_of = arena_alloc(&flow->arena, (insns + 1) * sizeof(u32));
	flow->first_input = arena_alloc(&flow->arena, (insns + 1) * sizeof(u32));
	flow->first_passed = arena_alloc(&flow->arena, (functions + 1) * sizeof(u32));
	flow->callers = arena_alloc(&flow->arena, functions + 1);
	for (u32 i = 0, function = 0; i < insns; i++) {
		function +=
			function + 1 < functions && image->functions[function + 1].first_insn == i;
		flow->function_of[new_value(flow, 0)] = function;
		if (image->insns[i].op == TC_OP_CALL)
			VEC_PUSH(&flow->calls, i);
	}
	for (u32 i = 0; i < functions; i++) {
		flow->first_passed[i] = new_value(flow, 0);
		for (const char *type = image->text + image->functions[i].parameters; *type; type++)
			new_value(flow, 0);
	}
	find_callers(flow);
	for (u32 i = 0; i < functions && dataflow_spend(flow, 1); i++)
		trace_function(flow, i);
	if (dataflow_spend(flow, 0))
		find_facts(flow);
	return true;
}

void dataflow_release(struct dataflow *flow)
{
	VEC_FREE(&flow->calls);
	VEC_FREE(&flow->values);
	VEC_FREE(&flow->edges);
	VEC_FREE(&flow->inputs);
	VEC_FREE(&flow->queue);
	arena_release(&flow->arena);
}

void dataflow_begin(struct dataflow *flow)
{
	flow->queue.count = 0;
	flow->walk++;
}

void dataflow_add(struct dataflow *flow, u32 value)
{
	if (flow->values.items[value].walk != flow->walk)
		VEC_PUSH(&flow->queue, value);
	flow->values.items[value].walk = flow->walk;
}

void dataflow_run(struct dataflow *flow, dataflow_visitor *visit, void *arg)
{
	while (flow->queue.count) {
		u32 at = flow->values.items[flow->queue.items[--flow->queue.count]].first_edge;

		for (; at != TC_NONE && dataflow_spend(flow, 1); at = flow->edges.items[at].next) {
			const struct flow_edge *edge = &flow->edges.items[at];

			if (edge->operand == TC_NONE || visit(arg, edge->to, edge->operand))
				dataflow_add(flow, edge->to);
		}
	}
}

void dataflow_follow(struct dataflow *flow, u32 insn, dataflow_visitor *visit, void *arg)
{
	dataflow_begin(flow);
	dataflow_add(flow, insn);
	dataflow_run(flow, visit, arg);
}
