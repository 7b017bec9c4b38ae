// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * LLVM and Go say only which instructions belong to an inlined copy, or to a line. A pass through
 * those begins with the first that has an effect, in each round of a loop around them. Unrolling
 * repeats that instruction, but so do macros and the copying of structures, so a repetition counts
 * only if the caller's code has run in between.
 */
#include "translator/probes/binary/machine.h"
#include "translator/probes/debuginfo/region.h"
#include "translator/probes/types/die.h"

#define MAX_PREPARATION 8 /* instructions */
#define MAX_CONTEXT 32
#define UNCLEAR_COPIES "the compiler may have unrolled it, and does not say where each pass begins"
#define MOVED_CODE "the compiler has moved parts of it out of a loop"

/* What has happened since the pass began. */
enum state {
	NOT_ENTERED = 1 << 0,
	INSIDE = 1 << 1,
	INTERLEAVED =
		1 << 2,	   /* an instruction of the caller's, which may just be scheduled there */
	LEFT = 1 << 3,	   /* its call or branch, or a new value for one of its variables */
	FINISHED = 1 << 4, /* besides any of those: the region's last statement */
};

enum node_flag {
	IS_OWN = 1 << 0,
	IS_ANCHOR = 1 << 1, /* it runs only in a pass, so one may begin with it */
	IS_FIRST = 1 << 2,  /* a pass begins with it, or with one like it */
	SETS_VARIABLE = 1 << 3,
	IN_OWN_LOOP = 1 << 4,
	HEADS_OUTER_LOOP = 1 << 5,
	IS_LAST = 1 << 6,
};

struct search {
	struct region *region;
	struct function_body *body;
	struct arena arena;
	u8 *flags;
	bool *is_own_loop;
	node_list anchors, firsts, entries;
	bool is_go, has_frame_slots, may_be_unrolled;
	struct data_flow states;
};

static void search_release(struct search *search)
{
	arena_release(&search->arena);
}

static const struct instruction *instruction_of(const struct search *search, u32 node)
{
	return &search->body->flow.nodes.items[node].instruction;
}

/* LLVM gives line 0 to what it has merged or moved. */
static bool has_line(const struct search *search, u32 node)
{
	return position_line(search->body->nodes[node].position);
}

static bool does_work(const struct search *search, u32 node)
{
	const struct instruction *instruction = instruction_of(search, node);

	return has_line(search, node) && instruction->flow != FLOW_NOP &&
	       (instruction->flow != FLOW_JUMP || node_has_effect(search->body, node));
}

/* Tail merging leaves each branch what prepares an effect, and the effect itself with no line. */
static bool prepares_merged_effect(const struct search *search, u32 node)
{
	for (u32 steps = 0; steps < MAX_PREPARATION; steps++) {
		const node_list *next = &search->body->flow.nodes.items[node].successors;

		if (node_has_effect(search->body, node))
			return !has_line(search, node) &&
			       !instruction_decides(instruction_of(search, node));
		if (next->count != 1)
			break;
		node = next->items[0];
	}
	return false;
}

/* What a pass can be known by, from the best. */
enum anchor_kind { BY_EFFECT, BY_COMPUTATION, BY_ANYTHING };

/* The register allocator puts these wherever it likes. */
static bool only_copies(const struct search *search, u32 node)
{
	const struct instruction *instruction = instruction_of(search, node);
	const struct operand *from = &instruction->operand;

	return instruction->destination != TC_NO_REGISTER && from->base != TC_NO_REGISTER &&
	       from->index == TC_NO_REGISTER &&
	       (from->memory_size ? from->base == binary_abi(search->body->flow.binary)->sp :
				    !from->displacement);
}

static bool can_anchor(const struct search *search, u32 node, enum anchor_kind kind)
{
	if (kind == BY_ANYTHING)
		return true;
	if (!does_work(search, node))
		return false;
	if (kind == BY_COMPUTATION)
		return !only_copies(search, node);
	if (node_has_effect(search->body, node))
		return true;
	for (u32 at = node; at != NO_NODE; at = control_flow_after(&search->body->flow, at)) {
		if (search->flags[at] & IS_OWN && has_line(search, at) &&
		    node_has_effect(search->body, at))
			return false;
	}
	return prepares_merged_effect(search, node);
}

static enum anchor_kind find_anchors(struct search *search)
{
	enum anchor_kind kind = BY_EFFECT;
	node_list own = { 0 };

	for (u32 node = 0; node < search->body->flow.nodes.count; node++) {
		const struct flow_node *at = &search->body->flow.nodes.items[node];

		if (!region_holds(search->region, search->region->instance, node) ||
		    (at->instruction.flow == FLOW_NOP && !at->is_reached))
			continue;
		search->flags[node] |= IS_OWN;
		VEC_PUSH_IN(&search->arena, &own, node);
	}
	for (;; kind++) {
		VEC_FOR_EACH(node, &own) {
			if (!can_anchor(search, *node, kind))
				continue;
			search->flags[*node] |= IS_ANCHOR;
			VEC_PUSH_IN(&search->arena, &search->anchors, *node);
		}
		if (search->anchors.count || kind == BY_ANYTHING)
			return kind;
	}
}

static bool loop_has_position(const struct search *search, const struct natural_loop *loop,
			      source_position position)
{
	VEC_FOR_EACH(node, &loop->nodes) {
		if (search->body->nodes[*node].position == position &&
		    instruction_of(search, *node)->flow != FLOW_JUMP)
			return true;
	}
	return false;
}

/* As a `for` does: the line ends the loop, and has code before it that the loop does not repeat. */
static bool line_starts_loop(const struct search *search, const struct natural_loop *loop)
{
	const struct control_flow *flow = &search->body->flow;
	bool ends_it = false;

	VEC_FOR_EACH(node, &loop->nodes) {
		VEC_FOR_EACH(to, &flow->nodes.items[*node].successors)
			ends_it |= search->flags[*node] & IS_OWN && !loop_holds(loop, *to);
	}
	VEC_FOR_EACH(from, &flow->nodes.items[loop->header].predecessors) {
		for (u32 at = *from; ends_it && at != NO_NODE && !loop_holds(loop, at);
		     at = control_flow_before(flow, at)) {
			if (search->flags[at] & IS_OWN &&
			    !instruction_decides(instruction_of(search, at)) &&
			    !loop_has_position(search, loop, search->body->nodes[at].position))
				return true;
		}
	}
	return false;
}

static bool is_own_loop(const struct search *search, const struct natural_loop *loop)
{
	bool decides = false;

	VEC_FOR_EACH(node, &loop->nodes) {
		if (!node_has_effect(search->body, *node))
			continue;
		if (search->flags[*node] & IS_OWN)
			decides |= instruction_decides(instruction_of(search, *node));
		else if (has_line(search, *node))
			return search->region->line && line_starts_loop(search, loop);
	}
	return decides;
}

static u8 flags_in_loop(const struct search *search, const struct natural_loop *loop)
{
	u8 flags = 0;

	VEC_FOR_EACH(node, &loop->nodes) {
		if (does_work(search, *node) || search->flags[*node] & IS_ANCHOR)
			flags |= search->flags[*node];
	}
	return flags;
}

static void classify_loops(struct search *search)
{
	const struct control_flow *flow = &search->body->flow;

	VEC_FOR_EACH(loop, &flow->loops) {
		u8 flags = flags_in_loop(search, loop);

		if (!(flags & IS_OWN))
			continue;
		if (is_own_loop(search, loop)) {
			search->is_own_loop[loop - flow->loops.items] = true;
			VEC_FOR_EACH(node, &loop->nodes)
				search->flags[*node] |= IN_OWN_LOOP;
		} else if (flags & IS_ANCHOR) {
			search->flags[loop->header] |= HEADS_OUTER_LOOP;
		}
	}
}

static u8 raise_to(u8 state, enum state least)
{
	u8 below = (least - 1) & ~NOT_ENTERED;

	return state & below ? (state & ~below) | least : state;
}

/* A value that is set at the head of a loop is set before the loop. */
static u8 state_at(const struct search *search, u32 node, u8 state)
{
	return (search->flags[node] & (SETS_VARIABLE | IN_OWN_LOOP)) == SETS_VARIABLE ?
		       raise_to(state, LEFT) :
		       state;
}

static u8 along_edge(void *arg, u32 from, u32 to, u8 state)
{
	const struct search *search = arg;
	const struct control_flow *flow = &search->body->flow;

	if (search->flags[to] & SETS_VARIABLE && !(search->flags[from] & IN_OWN_LOOP))
		state = raise_to(state, LEFT);
	if (!(search->flags[to] & HEADS_OUTER_LOOP) || !state)
		return state;
	VEC_FOR_EACH(loop, &flow->loops) {
		if (loop->header == to && loop->latch == from &&
		    search->is_own_loop[loop - flow->loops.items])
			return state;
	}
	return NOT_ENTERED;
}

static u8 through_node(void *arg, u32 node, u8 state)
{
	const struct search *search = arg;
	const struct instruction *instruction = instruction_of(search, node);
	u8 flags = search->flags[node];

	state = state_at(search, node, state);
	if (flags & IS_FIRST)
		return state ? INSIDE : 0;
	if (flags & IS_LAST && state)
		state |= FINISHED;
	if (flags & IS_ANCHOR)
		return state & NOT_ENTERED ? (state & ~NOT_ENTERED) | INSIDE : state;
	if (flags & (IS_OWN | IN_OWN_LOOP) || !does_work(search, node))
		return state;
	return raise_to(state, instruction->flow == FLOW_ON ? INTERLEAVED : LEFT);
}

/* If only landing pads have the region, they are its callers. Else they are parts of a pass. */
static void solve(struct search *search)
{
	const struct control_flow *flow = &search->body->flow;
	bool is_reached = false;

	VEC_FOR_EACH(node, &search->anchors)
		is_reached |= flow->nodes.items[*node].is_reached;
	for (u32 node = 0; node < flow->nodes.count; node++)
		search->states.before[node] =
			node == flow->entry || (!is_reached &&
						!flow->nodes.items[node].predecessors.count) ?
				NOT_ENTERED :
				0;
	control_flow_solve(flow, &search->states);
}

/* The last of several calls may have become a jump. */
static u32 kind_of(const struct search *search, u32 node)
{
	const struct flow_node *at = &search->body->flow.nodes.items[node];

	if (at->instruction.flow == FLOW_CALL ||
	    (!at->successors.count && at->instruction.flow != FLOW_RETURN))
		return U32_MAX;
	return at->instruction.stores ? U32_MAX - 1 : at->instruction.opcode;
}

static u64 destination_of(const struct search *search, u32 node)
{
	const struct instruction *instruction = instruction_of(search, node);

	return instruction->flow == FLOW_JUMP && !instruction->condition ? instruction->target :
									   instruction->effect_key;
}

static bool are_alike(const struct search *search, u32 a, u32 b)
{
	return search->body->nodes[a].position == search->body->nodes[b].position &&
	       search->body->nodes[a].owner == search->body->nodes[b].owner &&
	       kind_of(search, a) == kind_of(search, b);
}

/* Whether another that is like it calls the same function, or stores to the same address. */
static bool has_exact_twin(const struct search *search, u32 node)
{
	u64 destination = destination_of(search, node);

	VEC_FOR_EACH(other, &search->anchors) {
		if (destination && *other != node && are_alike(search, node, *other) &&
		    destination_of(search, *other) == destination)
			return true;
	}
	return false;
}

/* The counter of an unrolled loop is a constant in each round, or an offset from a register. */
static void mark_new_values(struct search *search, Dwarf_Die *variable)
{
	struct binary *binary = search->body->flow.binary;
	struct object_address address;
	Dwarf_Addr base, start, end;
	Dwarf_Attribute attribute;
	Dwarf_Op *ops;
	size_t count;

	if (!dwarf_attr(variable, DW_AT_location, &attribute))
		return;
	for (ptrdiff_t at = 0;
	     (at = dwarf_getlocations(&attribute, at, &base, &start, &end, &ops, &count)) > 0;) {
		search->has_frame_slots |=
			end == (Dwarf_Addr)-1 && count && ops->atom == DW_OP_fbreg;
		if (count < 2 || ops[0].atom == DW_OP_entry_value ||
		    ops[0].atom == DW_OP_GNU_entry_value ||
		    ops[count - 1].atom != DW_OP_stack_value ||
		    !binary_from_dwarf(binary, start, &address))
			continue;

		u32 node = control_flow_node_at(&search->body->flow, address.value);
		if (node != NO_NODE)
			search->flags[node] |= SETS_VARIABLE;
		search->may_be_unrolled = true;
	}
}

/* Returns whether there is any variable. */
static bool visit_variables(struct search *search, Dwarf_Die *block, bool marks, u32 depth)
{
	bool has_any = false;

	DIE_FOR_EACH_CHILD(child, block) {
		int tag = dwarf_tag(&child);

		if (tag == DW_TAG_lexical_block && depth < MAX_DIE_DEPTH)
			has_any |= visit_variables(search, &child, marks, depth + 1);
		if (tag == DW_TAG_variable && marks)
			mark_new_values(search, &child);
		has_any |= tag == DW_TAG_variable;
	}
	return has_any;
}

static void mark_variables_of_callers(struct search *search)
{
	struct body_instance *instances = search->body->instances.items;
	u32 own = search->region->instance;

	for (u32 i = search->region->line ? own : instances[own].parent; i != NO_INSTANCE;
	     i = instances[i].parent)
		visit_variables(search, &instances[i].die, true, 0);
	/* Unoptimised code keeps its variables in the frame. */
	search->may_be_unrolled |= search->body->instances.count > 1 && !search->has_frame_slots;
}

static void mark_last(struct search *search)
{
	source_position last = 0;

	VEC_FOR_EACH(node, &search->anchors)
		last = max_t(u64, last,
			     body_position_in(search->body, *node, search->region->instance));
	VEC_FOR_EACH(node, &search->anchors) {
		if (body_position_in(search->body, *node, search->region->instance) == last &&
		    !(search->flags[*node] & IN_OWN_LOOP))
			search->flags[*node] |= IS_LAST;
	}
}

static void find_firsts(struct search *search)
{
	solve(search);
	VEC_FOR_EACH(node, &search->anchors) {
		if (search->states.before[*node] & NOT_ENTERED) {
			search->flags[*node] |= IS_FIRST;
			VEC_PUSH_IN(&search->arena, &search->firsts, *node);
		}
	}
	if (search->is_go)
		return;
	mark_variables_of_callers(search);
	VEC_FOR_EACH(node, &search->anchors) {
		VEC_FOR_EACH(first, &search->firsts) {
			if (search->may_be_unrolled && are_alike(search, *node, *first))
				search->flags[*node] |= IS_FIRST;
		}
	}
	if (!search->region->line)
		mark_last(search);
	solve(search);
}

/* The region's first instruction on the straight way to node, where its parameters are known. */
static u32 first_own_before(const struct search *search, u32 node, bool is_repeated)
{
	u32 first = NO_NODE;

	for (u32 at = node; at != NO_NODE; at = control_flow_before(&search->body->flow, at)) {
		bool is_own = search->flags[at] & IS_OWN;

		if (at != node &&
		    (search->flags[at] & IS_ANCHOR ||
		     instruction_of(search, at)->flow == FLOW_CALL || (is_repeated && !is_own)))
			break;
		if (is_own && (has_line(search, at) || !is_repeated) &&
		    instruction_of(search, at)->flow != FLOW_NOP)
			first = at;
		if (is_repeated && search->flags[at] & SETS_VARIABLE)
			break;
	}
	return first;
}

static void add_entry(struct search *search, u32 anchor, u8 state, u8 new_pass)
{
	const struct control_flow *flow = &search->body->flow;
	u32 site = first_own_before(search, anchor, !(state & NOT_ENTERED)), start = anchor;
	node_list again = { 0 }, anew = { 0 };

	while (control_flow_before(flow, start) != NO_NODE)
		start--;
	VEC_FOR_EACH(from, &flow->nodes.items[start].predecessors) {
		u8 edge = along_edge(search, *from, start, search->states.after[*from]) & ~FINISHED;

		if (!(state & ~new_pass))
			break;
		if (edge & new_pass && edge & ~new_pass)
			region_set_inexact(search->region, UNCLEAR_COPIES);
		VEC_PUSH_IN(&search->arena, edge & new_pass ? &anew : &again, *from);
	}
	if (state & ~new_pass && !anew.count && start != flow->entry)
		region_set_inexact(search->region, UNCLEAR_COPIES);

	/* gcc's cross-jumping leaves shared code with the position of one of its sources. */
	if (search->body->has_markers && search->region->line && !again.count &&
	    flow->nodes.items[start].predecessors.count > 1 &&
	    !(search->flags[start] & HEADS_OUTER_LOOP))
		region_set_inexact(search->region, MERGED_CODE);

	/* A loop that begins the region may have code of the region before it. */
	if (anew.count == 1 && start != flow->entry &&
	    !(search->flags[anew.items[0]] & IS_ANCHOR) &&
	    flow->nodes.items[anew.items[0]].successors.count == 1 &&
	    first_own_before(search, anew.items[0], false) != NO_NODE) {
		site = first_own_before(search, anew.items[0], false);
		again.count = 0;
	}
	region_add_entry(search->region, site == NO_NODE ? anchor : site, &again);
	VEC_PUSH_IN(&search->arena, &search->entries, anchor);
}

/* A function with no variable has no loop of its own that could have been unrolled. */
static bool may_repeat_itself(struct search *search)
{
	Dwarf_Die origin = search->body->instances.items[search->region->instance].die;

	die_follow(&origin, DW_AT_abstract_origin, &origin);
	return !search->region->line && visit_variables(search, &origin, false, 0);
}

static void consider(struct search *search, u32 node)
{
	u8 state = state_at(search, node, search->states.before[node]) & ~FINISHED;
	bool is_exact = search->may_be_unrolled && has_exact_twin(search, node);
	u8 new_pass = NOT_ENTERED | (search->may_be_unrolled ? LEFT : 0) |
		      (is_exact && !(search->flags[node] & IN_OWN_LOOP) ? INTERLEAVED : 0);

	if (state & new_pass)
		add_entry(search, node, state, new_pass);
	else if (search->states.before[node] & FINISHED && !(search->flags[node] & IS_LAST))
		region_set_inexact(search->region, UNCLEAR_COPIES);
	else if (state && !(search->flags[node] & IN_OWN_LOOP) &&
		 (state & INTERLEAVED || (is_exact && !may_repeat_itself(search))))
		region_set_inexact(search->region, UNCLEAR_COPIES);
}

/* The passes of an unrolled loop may share the test that they begin with. */
static void check_repetitions(struct search *search)
{
	VEC_FOR_EACH(node, &search->anchors) {
		size_t count = 0;

		if (search->flags[*node] & (IS_FIRST | IN_OWN_LOOP) ||
		    !(state_at(search, *node, search->states.before[*node]) & LEFT))
			continue;
		VEC_FOR_EACH(other, &search->anchors)
			count += are_alike(search, *node, *other);
		if (count > search->entries.count && search->may_be_unrolled)
			region_set_inexact(search->region, UNCLEAR_COPIES);
	}
}

static bool is_in_own_loop(const struct search *search, const struct natural_loop *loop)
{
	VEC_FOR_EACH(node, &loop->nodes) {
		if (!(search->flags[*node] & IN_OWN_LOOP))
			return false;
	}
	return true;
}

/* Whether a pass that began before the loop may still be under way at its header. */
static bool is_entered_within_pass(const struct search *search, const struct natural_loop *loop)
{
	VEC_FOR_EACH(from, &search->body->flow.nodes.items[loop->header].predecessors) {
		if (!loop_holds(loop, *from) && search->states.after[*from] & ~NOT_ENTERED)
			return true;
	}
	return false;
}

static void check_outer_loop(struct search *search, const struct natural_loop *loop)
{
	u8 flags = flags_in_loop(search, loop);

	if (!(flags & IS_OWN) || is_in_own_loop(search, loop))
		return;
	if (!(flags & IS_ANCHOR) && !search->is_go)
		region_set_inexact(search->region, MOVED_CODE);
	if (region_may_be_vectorised(search->region, loop) && search->may_be_unrolled)
		region_set_inexact(search->region, "it is in a loop that may be vectorised");
	if (!is_entered_within_pass(search, loop))
		return;
	VEC_FOR_EACH(entry, &search->entries) {
		if (search->body->nodes[*entry].position !=
		    search->body->nodes[search->entries.items[0]].position)
			region_set_inexact(search->region, MOVED_CODE);
	}
}

/* For a line with no code: whether the one before it leads to an effect that has lost its line. */
static bool may_be_merged(const struct search *search)
{
	const struct region *region = search->region;
	const struct control_flow *flow = &search->body->flow;
	source_position before = 0;

	for (u32 node = 0; node < flow->nodes.count; node++) {
		source_position position = body_position_in(search->body, node, region->instance);

		if (position < region->line)
			before = max_t(u64, before, position_line_start(position));
	}
	for (u32 node = 0; position_line(before) && node < flow->nodes.count; node++) {
		if (position_line_start(body_position_in(search->body, node, region->instance)) !=
		    before)
			continue;
		VEC_FOR_EACH(next, &flow->nodes.items[node].successors) {
			if (!has_line(search, *next) && prepares_merged_effect(search, *next))
				return true;
		}
	}
	return false;
}

/* Whether one of the last effects before node has that position. */
static bool follows_effect(const struct search *search, u32 node, source_position position,
			   u32 *steps_left)
{
	VEC_FOR_EACH(from, &search->body->flow.nodes.items[node].predecessors) {
		if (!*steps_left)
			break;
		--*steps_left;
		if (node_has_effect(search->body, *from) ?
			    search->body->nodes[*from].position == position :
			    follows_effect(search, *from, position, steps_left))
			return true;
	}
	return false;
}

/* The other follows the entry's statement or the one before that. A copy may follow anything. */
static bool has_like_context(const struct search *search, u32 entry, u32 other)
{
	u32 before = entry, steps_left = MAX_CONTEXT;

	if (follows_effect(search, other, search->body->nodes[entry].position, &steps_left))
		return true;
	while (before && !node_has_effect(search->body, --before))
		;
	if (search->region->instance &&
	    (!search->region->line ||
	     !body_is_within(search->body, search->body->nodes[before].owner,
			     search->region->instance)))
		return true;
	steps_left = MAX_CONTEXT;
	return follows_effect(search, other, search->body->nodes[before].position, &steps_left);
}

/* An effect that has lost its line by tail merging may be that of another copy. */
static bool may_have_merged_copy(const struct search *search)
{
	for (u32 other = 0; other < search->body->flow.nodes.count; other++) {
		if (has_line(search, other) || !destination_of(search, other) ||
		    !node_has_effect(search->body, other))
			continue;
		VEC_FOR_EACH(entry, &search->entries) {
			if (kind_of(search, other) == kind_of(search, *entry) &&
			    destination_of(search, other) == destination_of(search, *entry) &&
			    has_like_context(search, *entry, other))
				return true;
		}
	}
	return false;
}

void region_infer_entries(struct region *region)
{
	AUTO(search_release) struct search search = { .region = region, .body = region->body };
	const struct control_flow *flow = &region->body->flow;

	/* Go neither copies code nor moves it out of loops. */
	search.is_go = die_language(&region->body->instances.items->die) == DW_LANG_Go;
	search.flags = arena_alloc(&search.arena, flow->nodes.count);
	search.is_own_loop = arena_alloc(&search.arena, flow->loops.count + 1);
	search.states = (struct data_flow){ through_node, along_edge, &search,
					    arena_alloc(&search.arena, flow->nodes.count),
					    arena_alloc(&search.arena, flow->nodes.count) };

	/* gcc drops the markers of what it computes whether or not it is needed. */
	if (find_anchors(&search) != BY_EFFECT && region->body->has_markers && !region->line)
		region_set_inexact(region, MERGED_CODE);
	if (!search.anchors.count) {
		if (!region->line)
			region_set_inexact(region, NO_CODE);
		else if (may_be_merged(&search))
			region_set_inexact(region, MERGED_CODE);
		return;
	}
	classify_loops(&search);
	find_firsts(&search);
	VEC_FOR_EACH(node, &search.anchors) {
		if (search.flags[*node] & IS_FIRST)
			consider(&search, *node);
	}
	if (!search.entries.count)
		region_set_inexact(region, "no way to it can be found");
	if (!region->line)
		check_repetitions(&search);
	VEC_FOR_EACH(loop, &flow->loops)
		check_outer_loop(&search, loop);
	if (may_have_merged_copy(&search))
		region_set_inexact(region, MERGED_CODE);
}
