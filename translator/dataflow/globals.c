// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/dataflow/globals.h"

#define WRITE_ASSIGNS (WRITE_CONSTANT | WRITE_ONCE_ONLY | WRITE_INITIAL | WRITE_VALUE)

/* One instruction that reads a global, whose result is being followed. */
struct reading {
	struct global_uses *uses;
	u32 insn;
	struct global_use *global;
};

static const struct tc_insn *insn_at(const struct global_uses *uses, u32 number)
{
	return &uses->flow.image.insns[number];
}

static u32 facts_of_last(const struct global_uses *uses, u32 insn)
{
	return dataflow_facts(&uses->flow, insn, insn_at(uses, insn)->operand_count - 1);
}

static u32 signs_of(u32 facts)
{
	return (facts & MAY_BE_NEGATED ? WRITE_SUBTRACTS : 0) |
	       (facts & MAY_BE_POSITIVE ? WRITE_ADDS : 0);
}

static u32 kind_of_write(const struct global_uses *uses, u32 insn)
{
	if (insn_at(uses, insn)->op == TC_OP_DELETE)
		return WRITE_CLEARS;

	u32 facts = facts_of_last(uses, insn);
	if (insn_at(uses, insn)->op != TC_OP_SET)
		return signs_of(facts) ?: WRITE_ADDS;
	if (facts & MAY_VARY)
		return WRITE_VALUE;
	return (facts & MAY_BE_ZERO ? WRITE_CLEARS : 0) | (signs_of(facts) ? WRITE_CONSTANT : 0);
}

static void note_access(struct global_uses *uses, u32 number)
{
	const struct dataflow *flow = &uses->flow;
	const struct tc_insn *insn = insn_at(uses, number);
	struct global_use *global = global_use_of(uses, number);

	if (insn_reads_global(insn) && dataflow_is_called_by(flow, number, CALLED_BY_REPORT))
		global->is_read_by_reports = true;
	if (!dataflow_is_called_by(flow, number, CALLED_BY_EVENT))
		return;
	global->is_read_by_events |= insn_reads_global(insn);
	global->has_other_keys |=
		!insn->operand_count || dataflow_facts(flow, number, 0) & MAY_BE_OTHER ||
		strcmp(flow->image.text + flow->image.globals[insn->index].keys, "l") != 0;
	if (insn_writes_global(insn))
		uses->kinds[number] = kind_of_write(uses, number);
	if (insn->op == TC_OP_SET) {
		global->holds_time |= (facts_of_last(uses, number) & MAY_BE_TIME) != 0;
		VEC_PUSH_IN(&uses->flow.arena, &global->sets, number);
	}
}

static bool is_plain_assignment(const struct global_uses *uses, u32 insn)
{
	return uses->kinds[insn] == WRITE_VALUE && !(facts_of_last(uses, insn) & MAY_BE_TIME);
}

/* Whether the operand is what an event assigns to the global that was read. */
static bool is_written_back(const struct reading *r, u32 insn, u32 operand)
{
	const struct tc_insn *at = insn_at(r->uses, insn);

	return at->op == TC_OP_SET && global_use_of(r->uses, insn) == r->global &&
	       operand + 1 == at->operand_count &&
	       dataflow_is_called_by(&r->uses->flow, insn, CALLED_BY_EVENT);
}

/* The branch compares the global that was read with something else. */
static void note_branch(const struct reading *r, u32 branch, u32 other_facts)
{
	struct global_uses *uses = r->uses;
	enum tc_comparison comparison = insn_at(uses, branch)->mode;
	bool is_order = comparison >= TC_LT;
	u32 join = is_order ? dataflow_join(&uses->flow, branch) : 0;

	VEC_FOR_EACH(set, &r->global->sets) {
		if (!dataflow_spend(&uses->flow, 1))
			return;
		if (is_order && other_facts & MAY_VARY && *set > branch && *set < join &&
		    is_plain_assignment(uses, *set))
			uses->kinds[*set] = WRITE_EXTREME;
		else if (!is_order && other_facts == (MAY_BE_ZERO | MAY_BE_OTHER) &&
			 dataflow_is_behind(&uses->flow, *set, branch, comparison == TC_EQ))
			uses->kinds[*set] = facts_of_last(uses, *set) & MAY_VARY ? WRITE_ONCE_ONLY :
										   WRITE_INITIAL;
	}
}

static bool note_direct_use(void *arg, u32 number, u32 operand)
{
	const struct reading *r = arg;
	const struct tc_insn *insn = insn_at(r->uses, number);
	bool is_test = insn->op == TC_OP_UNARY && insn->mode == TC_NOT;

	if (insn->op == TC_OP_COMPARE || insn->op == TC_OP_JUMP_IF) {
		u32 other = dataflow_facts(&r->uses->flow, number, !operand);

		is_test = !(other & MAY_VARY);
		r->global->is_ordered |= !is_test && insn->mode >= TC_LT;
		if (insn->op == TC_OP_JUMP_IF)
			note_branch(r, number, other);
	}
	/* `max = x > max ? x : max` */
	if (is_written_back(r, number, operand) && is_plain_assignment(r->uses, number))
		r->uses->kinds[number] = WRITE_EXTREME;
	r->uses->kinds[r->insn] |= is_test ? READ_TESTED : READ_USED;
	return false;
}

struct sum {
	const struct reading *reading;
	u32 signs; /* enum write_kind, of the arithmetic so far */
};

/* A value that is changed and written back is a counter, as if by += or -=. */
static bool note_arithmetic(void *arg, u32 number, u32 operand)
{
	struct sum *sum = arg;
	const struct reading *r = sum->reading;
	const struct tc_insn *insn = insn_at(r->uses, number);

	if (sum->signs && is_written_back(r, number, operand) &&
	    !(facts_of_last(r->uses, number) & MAY_BE_TIME))
		r->uses->kinds[number] = sum->signs;
	if (insn->op == TC_OP_CONCAT)
		sum->signs |= WRITE_ADDS;
	if (insn->op != TC_OP_BINARY || insn->mode == TC_XOR)
		return insn->op == TC_OP_CONCAT;

	if (insn->mode == TC_SUBTRACT)
		r->uses->kinds[r->insn] |= READ_SUBTRACTED;
	if (insn->mode == TC_ADD)
		sum->signs |= signs_of(dataflow_facts(&r->uses->flow, number, !operand));
	else if (!sum->signs)
		sum->signs = insn->mode == TC_SUBTRACT && !operand ? WRITE_SUBTRACTS : WRITE_ADDS;
	return true;
}

static void follow_read(struct global_uses *uses, u32 insn)
{
	struct reading r = { uses, insn, global_use_of(uses, insn) };

	dataflow_follow(&uses->flow, insn, note_direct_use, &r);
	dataflow_follow(&uses->flow, insn, note_arithmetic, &(struct sum){ &r, 0 });
	if (uses->kinds[insn] & READ_SUBTRACTED) {
		r.global->is_subtracted = true;
		r.global->is_subtracted_by_events |=
			dataflow_is_called_by(&uses->flow, insn, CALLED_BY_EVENT);
	}
}

/* The first value of a minimum is simply assigned, next to where it is lowered. */
static void find_first_extremes(struct global_uses *uses, const struct global_use *global)
{
	for (size_t i = 1; i < global->sets.count; i++) {
		u32 first = global->sets.items[i - 1], second = global->sets.items[i];

		if (uses->flow.function_of[first] != uses->flow.function_of[second])
			continue;
		if (uses->kinds[second] == WRITE_EXTREME && is_plain_assignment(uses, first))
			uses->kinds[first] = WRITE_EXTREME;
		if (uses->kinds[first] == WRITE_EXTREME && is_plain_assignment(uses, second))
			uses->kinds[second] = WRITE_EXTREME;
	}
}

static void note_write(struct global_uses *uses, u32 number)
{
	const struct tc_insn *insn = insn_at(uses, number);
	struct global_use *global = global_use_of(uses, number);
	u32 kind = uses->kinds[number];

	if (!global->writes)
		global->writer = uses->flow.function_of[number];
	/* `if (seq > last) { missing += seq - last; last = seq }` keeps no maximum. */
	if (kind == WRITE_EXTREME && (!global->is_ordered || global->is_subtracted_by_events))
		kind = WRITE_VALUE;
	if (kind & WRITE_CONSTANT) {
		u32 constant = tc_insn_operands(&uses->flow.image, insn)[insn->operand_count - 1];

		global->has_several_constants |=
			global->writes & WRITE_CONSTANT && constant != global->constant;
		global->constant = constant;
	}
	global->writes |= kind;
}

static bool is_in_flight(const struct global_use *global)
{
	u32 writes = global->writes;

	if ((writes & WRITE_CLEARS && writes != WRITE_CLEARS) ||
	    (writes & WRITE_ADDS && writes & WRITE_SUBTRACTS) || global->has_several_constants)
		return true;
	/* One event sets what others count from, or marks what they have stored as done with. */
	if ((writes & WRITE_CONSTANT && writes != WRITE_CONSTANT) ||
	    (writes & WRITE_VALUE && writes & (WRITE_ADDS | WRITE_SUBTRACTS)))
		return true;
	return writes & WRITE_VALUE &&
	       (global->is_read_by_events || (global->holds_time && global->is_subtracted));
}

/* `foreach (p in allocated) if (!(p in freed))`, where different events fill the two. */
static bool note_join(void *arg, u32 number, u32 operand)
{
	const struct reading *r = arg;
	struct global_use *other = global_use_of(r->uses, number);
	u32 op = insn_at(r->uses, number)->op;

	if ((op == TC_OP_HAS || (op == TC_OP_GET && r->uses->kinds[number] == READ_TESTED)) &&
	    other->writes & WRITE_ASSIGNS && other->writer != r->global->writer)
		other->is_in_flight = r->global->is_in_flight = true;
	return false;
}

/* `allocations - frees`, where different events count the two. */
static bool note_comparison(void *arg, u32 number, u32 operand)
{
	const struct reading *r = arg;
	const struct tc_insn *insn = insn_at(r->uses, number);
	struct global_use *other = r->uses->compared[number];

	if (insn->op != TC_OP_COMPARE && insn->op != TC_OP_JUMP_IF &&
	    (insn->op != TC_OP_BINARY || insn->mode != TC_SUBTRACT))
		return insn->op == TC_OP_BINARY && insn->mode == TC_ADD;
	if (other && other->writer != r->global->writer)
		other->is_compared = r->global->is_compared = true;
	r->uses->compared[number] = r->global;
	return false;
}

static void study(struct global_uses *uses)
{
	const struct tc_image *image = &uses->flow.image;
	u32 count = image->counts[TC_SECTION_INSNS];

	for (u32 i = 0; i < count; i++)
		if (global_use_of(uses, i))
			note_access(uses, i);
	for (u32 i = 0; i < count; i++)
		if (image->insns[i].op == TC_OP_GET || image->insns[i].op == TC_OP_HAS)
			follow_read(uses, i);
	for (u32 i = 0; i < image->counts[TC_SECTION_GLOBALS]; i++)
		find_first_extremes(uses, &uses->of[i]);
	for (u32 i = 0; i < count; i++)
		if (insn_writes_global(&image->insns[i]) && uses->kinds[i])
			note_write(uses, i);
	for (u32 i = 0; i < image->counts[TC_SECTION_GLOBALS]; i++)
		uses->of[i].is_in_flight = is_in_flight(&uses->of[i]);
	for (u32 i = 0; i < count; i++) {
		struct reading r = { uses, i, global_use_of(uses, i) };

		if (image->insns[i].op == TC_OP_FOREACH_GET && r.global->writes & WRITE_ASSIGNS)
			dataflow_follow(&uses->flow, i, note_join, &r);
		if (insn_reads_global(&image->insns[i]) && r.global->writes & WRITE_ADDS &&
		    !r.global->is_in_flight)
			dataflow_follow(&uses->flow, i, note_comparison, &r);
	}
}

static void assume_the_worst(struct global_uses *uses)
{
	const struct tc_image *image = &uses->flow.image;

	for (u32 i = 0; i < image->counts[TC_SECTION_INSNS]; i++) {
		const struct tc_insn *insn = &image->insns[i];

		if (!insn_writes_global(insn) ||
		    dataflow_function(&uses->flow, i)->flags & TC_FUNCTION_CONTROL)
			continue;

		struct global_use *global = global_use_of(uses, i);
		global->writes |= WRITE_ADDS;
		global->is_in_flight |= insn->op == TC_OP_SET || insn->op == TC_OP_DELETE;
	}
}

/*
 * What carries @entry() values is looked up by a call id that is never given twice. Bundles of the
 * first release keep the processes of target_set_pid() in an array, which can only lack some.
 */
static bool is_always_true(const char *name)
{
	static const char *const prefixes[] = { "__entry_ticket", "__entry_waiting",
						"__entry_value", "__target_set" };

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (!strncmp(name, prefixes[i], strlen(prefixes[i])))
			return true;
	return false;
}

bool global_uses_init(struct global_uses *uses, const struct bundle *bundle)
{
	struct dataflow *flow = &uses->flow;
	const struct tc_image *image = &flow->image;

	*uses = (struct global_uses){};
	if (tc_image_open(bundle->image, bundle->image_size, &flow->image) ||
	    !image->counts[TC_SECTION_GLOBALS] || !dataflow_init(flow, bundle))
		return false;
	uses->of = arena_alloc(&flow->arena, image->counts[TC_SECTION_GLOBALS] * sizeof(*uses->of));
	uses->kinds = arena_alloc(&flow->arena, image->counts[TC_SECTION_INSNS] + 1);
	uses->compared = arena_alloc(&flow->arena, (image->counts[TC_SECTION_INSNS] + 1) *
							   sizeof(struct global_use *));
	if (dataflow_spend(flow, 0))
		study(uses);
	uses->is_exact = dataflow_spend(flow, 0);
	if (!uses->is_exact)
		assume_the_worst(uses);
	for (u32 i = 0; i < image->counts[TC_SECTION_GLOBALS]; i++)
		if (is_always_true(image->text + image->globals[i].name))
			uses->of[i] = (struct global_use){};
	return true;
}

void global_uses_release(struct global_uses *uses)
{
	dataflow_release(&uses->flow);
}
