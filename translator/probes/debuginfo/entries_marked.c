// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * When it optimises, gcc keeps a marker for each statement and for each entry of an inlined
 * function, copies them along with the code, and gives each a row in the line table. Two things are
 * left to find out: whether it has dropped one, and whether one at a label lies before the label or
 * after it.
 */
#include "translator/probes/debuginfo/region.h"

#define UNMARKED "the compiler has not marked all of its entries"

enum event { EVENT_NONE, EVENT_MARKER, EVENT_OWN, EVENT_OUTSIDE };
enum state { NOT_ENTERED = 1 << 0, INSIDE = 1 << 1, LEFT = 1 << 2 };

/* The copies of one function share their positions, so all are looked at together. */
struct search {
	struct region *region;
	struct function_body *body;
	struct arena arena;
	node_list copies;
	source_position marker, first_statement;
	u8 *events;    /* for each row */
	u32 *assigned; /* for each marker's row, its copy or NO_INSTANCE */
	bool *is_own;  /* for each node */
	struct data_flow states;
	bool has_effect, is_hoisted;
};

static void search_release(struct search *search)
{
	arena_release(&search->arena);
}

static struct body_instance *instance_of(const struct search *search, u32 index)
{
	return &search->body->instances.items[index];
}

static const struct flow_node *node_of(const struct search *search, u32 index)
{
	return &search->body->flow.nodes.items[index];
}

#define FOR_EACH_ROW(row, body, node)                 \
	for (u32 row = (body)->nodes[node].first_row; \
	     (row) < (body)->nodes[node].first_row + (body)->nodes[node].row_count; (row)++)

struct text {
	source_position start, end;
	enum event event;
};

typedef VEC(struct text) text_list;

static void add_text(struct search *search, text_list *texts, struct text text)
{
	VEC_FOR_EACH(known, texts) {
		if (known->start == text.start) {
			known->end = max_t(u64, known->end, text.end);
			return;
		}
	}
	if (text.start)
		VEC_PUSH_IN(&search->arena, texts, text);
}

/* A lambda's text lies within that of another function, so the one that starts last is meant. */
static void classify_statements(struct search *search)
{
	text_list texts = { 0 };

	VEC_FOR_EACH(copy, &search->copies)
		add_text(search, &texts,
			 (struct text){ search->marker, instance_of(search, *copy)->last,
					EVENT_OWN });
	VEC_FOR_EACH(copy, &search->copies) {
		for (u32 i = *copy + 1; i < instance_of(search, *copy)->end; i++)
			add_text(search, &texts,
				 (struct text){ instance_of(search, i)->start,
						instance_of(search, i)->last, EVENT_NONE });
	}
	VEC_FOR_EACH(copy, &search->copies) {
		for (u32 i = *copy; (i = instance_of(search, i)->parent) != NO_INSTANCE;)
			add_text(search, &texts,
				 (struct text){ instance_of(search, i)->start,
						instance_of(search, i)->last, EVENT_OUTSIDE });
	}
	VEC_FOR_EACH(row, &search->body->rows) {
		const struct text *best = NULL;

		VEC_FOR_EACH(text, &texts) {
			if (row->position >= text->start && row->position <= text->end &&
			    (!best || text->start > best->start))
				best = text;
		}
		if (best && row->is_statement)
			search->events[row - search->body->rows.items] = best->event;
	}
}

static void classify_lines(struct search *search)
{
	search->marker = U64_MAX;
	VEC_FOR_EACH(row, &search->body->rows) {
		bool is_own = position_line_start(row->position) == search->region->line;

		if (!row->is_statement)
			continue;
		search->events[row - search->body->rows.items] = is_own ? EVENT_OWN : EVENT_OUTSIDE;
		if (is_own)
			search->marker = min_t(u64, search->marker, row->position);
	}
}

/* All of a function that a macro defines has one position, so its statements look like entries. */
static bool comes_from_macro(const struct search *search, u32 entry_row)
{
	const struct function_body *body = search->body;

	for (u32 row = entry_row + 1; entry_row != U32_MAX && row < body->rows.count; row++) {
		if (body->rows.items[row].is_statement)
			return body->rows.items[row].position == search->marker &&
			       body->rows.items[row].node == body->rows.items[entry_row].node;
	}
	return false;
}

static void find_markers(struct search *search)
{
	const struct function_body *body = search->body;
	bool is_line = search->region->line;
	u32 own_start = body->nodes[body->flow.entry].first_row;

	search->first_statement = U64_MAX;
	for (u32 row = 0; row < body->rows.count; row++) {
		source_position position = body->rows.items[row].position;

		if (search->events[row] != EVENT_OWN)
			continue;
		if (position == search->marker && (is_line || row != own_start))
			search->events[row] = EVENT_MARKER;
		else if (row != own_start)
			search->first_statement = min_t(u64, search->first_statement, position);
	}
}

static u8 apply(enum event event, u8 state)
{
	if (event == EVENT_OUTSIDE)
		return (state & NOT_ENTERED) | (state == NOT_ENTERED ? 0 : LEFT);
	return event == EVENT_NONE ? state : INSIDE;
}

/* Other instructions are scheduled freely, but a branch of the caller's is outside. */
static u8 through_node(void *arg, u32 node, u8 state)
{
	const struct search *search = arg;

	FOR_EACH_ROW(row, search->body, node)
	state = state || search->events[row] != EVENT_OUTSIDE ? apply(search->events[row], state) :
								0;
	if (state && !search->is_own[node] &&
	    instruction_decides(&node_of(search, node)->instruction))
		state = apply(EVENT_OUTSIDE, state);
	return state;
}

/* The first node of the region from this one on, in its block; or NO_NODE. */
static u32 next_own_node(const struct search *search, u32 node)
{
	while (node != NO_NODE && !search->is_own[node])
		node = control_flow_after(&search->body->flow, node);
	return node;
}

static u32 copy_holding(const struct search *search, u32 node, u32 call_line)
{
	for (size_t i = search->copies.count; node != NO_NODE && i--;) {
		u32 copy = search->copies.items[i];

		if (body_is_within(search->body, search->body->nodes[node].owner, copy) &&
		    (!call_line || position_line(instance_of(search, copy)->call) == call_line))
			return copy;
	}
	return NO_INSTANCE;
}

/* The line of the caller's statement that comes last before a row, in its block; or 0. */
static u32 calling_line(const struct search *search, u32 row)
{
	const struct function_body *body = search->body;
	u32 first = body->rows.items[row].node;

	while (control_flow_before(&body->flow, first) != NO_NODE)
		first--;
	while (row-- > body->nodes[first].first_row && search->events[row] != EVENT_MARKER) {
		if (search->events[row] == EVENT_OUTSIDE)
			return position_line(body->rows.items[row].position);
	}
	return 0;
}

/* DWARF gives a copy only one of its entries. */
static u32 find_copy(const struct search *search, u32 row)
{
	u32 node = search->body->rows.items[row].node, found = NO_INSTANCE, count = 0;
	u32 line = search->region->line ? 0 : calling_line(search, row);

	if (search->copies.count == 1)
		return search->copies.items[0];
	VEC_FOR_EACH(copy, &search->copies) {
		if (instance_of(search, *copy)->entry_row == row)
			return *copy;
		if (line && position_line(instance_of(search, *copy)->call) == line) {
			found = *copy;
			count++;
		}
	}
	if (count == 1)
		return found;
	found = copy_holding(search, next_own_node(search, node), count ? line : 0);
	return found == NO_INSTANCE && search->region->line ? copy_holding(search, node, 0) : found;
}

static bool has_event(const struct search *search, u32 node, enum event event)
{
	FOR_EACH_ROW(row, search->body, node)
	{
		if (search->events[row] == event)
			return true;
	}
	return false;
}

/* By a row at the same address. */
static bool is_followed_by(const struct search *search, u32 own, enum event event)
{
	FOR_EACH_ROW(row, search->body, search->body->rows.items[own].node)
	{
		if (row > own && search->events[row] == event)
			return true;
	}
	return false;
}

static const struct natural_loop *loop_of_edge(const struct search *search, u32 from, u32 to)
{
	VEC_FOR_EACH(loop, &search->body->flow.loops) {
		if (loop->latch == from && loop->header == to)
			return loop;
	}
	return NULL;
}

static bool is_own_loop(const struct search *search, const struct natural_loop *loop)
{
	bool decides = false;

	VEC_FOR_EACH(node, &loop->nodes) {
		if (*node != loop->header && has_event(search, *node, EVENT_MARKER))
			return false;
		decides |= search->is_own[*node] &&
			   instruction_decides(&node_of(search, *node)->instruction);
	}
	return decides;
}

/*
 * Whether the straight code up to from has a marker of the same copy, and has not yet run the
 * instruction that comes next. Then both markers stand for the same call, and lead to shared code.
 */
static bool has_just_entered(const struct search *search, u32 from, u32 copy, u32 next)
{
	const struct function_body *body = search->body;

	for (u32 at = from; at != NO_NODE;) {
		if (search->is_own[at] && body->nodes[at].position == body->nodes[next].position)
			return false;
		for (u32 i = body->nodes[at].row_count; i--;) {
			u32 row = body->nodes[at].first_row + i;

			if (search->events[row] == EVENT_MARKER)
				return search->assigned[row] == copy;
		}

		const node_list *sources = &node_of(search, at)->predecessors;
		at = sources->count == 1 && sources->items[0] < at ? sources->items[0] : NO_NODE;
	}
	return false;
}

/* A statement that ends a branch of an `if` stands further right than the `if`. */
static bool is_after_if(const struct search *search, u32 row, u32 from)
{
	const struct function_body *body = search->body;
	const struct body_node *source = &body->nodes[from];
	u32 before = source->first_row + source->row_count;

	if (is_followed_by(search, row, EVENT_OUTSIDE))
		return false;
	while (before && !body->rows.items[before - 1].is_statement)
		before--;
	return search->region->line && before &&
	       position_column(body->rows.items[row].position) <=
		       position_column(body->rows.items[before - 1].position);
}

/* Whether a hit that comes by an edge is one of the marker at row. */
static bool passes_marker(struct search *search, u32 row, u32 from)
{
	u32 node = search->body->rows.items[row].node, next = next_own_node(search, node);
	const struct natural_loop *loop = loop_of_edge(search, from, node);
	bool is_fallen_to = node_of(search, node)->is_fallen_to;
	u8 state = search->states.after[from];

	if (loop && state & INSIDE && is_own_loop(search, loop)) {
		if (state != INSIDE)
			region_set_inexact(search->region,
					   "its own loop cannot be told from its caller's");
		return false;
	}
	/* What lies before a label is only fallen to. */
	if (is_fallen_to ? from + 1 == node : node != search->body->flow.entry)
		return true;
	if (next != NO_NODE)
		return state != INSIDE ||
		       !has_just_entered(search, from, search->assigned[row], next);
	if (loop || !is_after_if(search, row, from))
		region_set_inexact(
			search->region,
			"it has no code where paths meet, and may belong to only one of them");
	return true;
}

/* The same for a statement that stands in for a marker. */
static bool passes_statement(struct search *search, u32 row, u32 from)
{
	const struct function_body *body = search->body;
	u32 node = body->rows.items[row].node;
	const struct natural_loop *loop = loop_of_edge(search, from, node);
	u8 state = search->states.after[from];

	for (u32 i = body->nodes[node].first_row; !loop && i < row; i++)
		state = apply(search->events[i], state);
	if (state & INSIDE && state != INSIDE)
		region_set_inexact(search->region, UNMARKED);
	return !(state & INSIDE) && !(search->region->line && loop && !(state & NOT_ENTERED));
}

static bool is_shared(const struct search *search, u32 own)
{
	FOR_EACH_ROW(row, search->body, search->body->rows.items[own].node)
	{
		if (row != own && search->events[row] == EVENT_MARKER &&
		    search->assigned[row] == search->assigned[own])
			return true;
	}
	return false;
}

static void check_loops(struct search *search, u32 node)
{
	VEC_FOR_EACH(loop, &search->body->flow.loops) {
		if (loop_holds(loop, node) && region_may_be_vectorised(search->region, loop) &&
		    !(loop->header == node && search->states.after[loop->latch] == INSIDE))
			region_set_inexact(search->region,
					   "it is in a loop that may be vectorised");
	}
}

/* Whether the block that ends with node has code of the region, but no marker. */
static bool prepares_entry(const struct search *search, u32 node)
{
	bool has_code = false;

	for (; node != NO_NODE; node = control_flow_before(&search->body->flow, node)) {
		if (has_event(search, node, EVENT_MARKER) || search->states.after[node] == INSIDE)
			return false;
		has_code |= search->is_own[node] && search->body->nodes[node].row_count;
	}
	return has_code;
}

/* Cross-jumping gives two statements that end alike one end, and keeps the marker of one. */
static void check_join(struct search *search, u32 node)
{
	size_t ways = 0, prepared = 0;

	VEC_FOR_EACH(from, &node_of(search, node)->predecessors) {
		if (loop_of_edge(search, *from, node))
			continue;
		ways++;
		prepared += prepares_entry(search, *from);
	}
	if (prepared && prepared < ways)
		region_set_inexact(search->region, MERGED_CODE);
}

/*
 * For arm64, gcc schedules across blocks, and may then move a marker up above the branch that
 * decides whether its statement runs.
 */
static bool may_be_hoisted(const struct search *search, u32 node)
{
	const struct function_body *body = search->body;
	const struct body_instance *own = instance_of(search, search->region->instance);

	if (body->flow.binary->file->machine != TC_MACHINE_ARM64)
		return false;
	while (control_flow_before(&body->flow, node) != NO_NODE)
		node--;
	for (;; node++) {
		if (search->is_own[node] && node_has_effect(body, node))
			return false;
		if (control_flow_after(&body->flow, node) == NO_NODE)
			break;
	}

	const struct instruction *last = &node_of(search, node)->instruction;
	source_position branch = body_position_in(
		body, node, search->region->line ? search->region->instance : own->parent);
	return instruction_decides(last) &&
	       (search->has_effect ||
		(last->target > last->address &&
		 branch < position_line_start(search->region->line ?: own->call)));
}

static void add_entry(struct search *search, u32 row, bool is_marker)
{
	u32 node = search->body->rows.items[row].node;
	const struct flow_node *at = node_of(search, node);
	node_list again = { 0 };

	VEC_FOR_EACH(from, &at->predecessors) {
		if (!(is_marker ? passes_marker : passes_statement)(search, row, *from))
			VEC_PUSH_IN(&search->arena, &again, *from);
	}
	check_loops(search, node);
	check_join(search, node);
	search->is_hoisted |= may_be_hoisted(search, node);

	struct entry_point *entry = region_add_entry(search->region, node, &again);
	entry->view = row - search->body->nodes[node].first_row;
	if (is_shared(search, row))
		entry->no_values = "several of its passes start at one instruction";
	if (search->assigned[row] == NO_INSTANCE)
		entry->no_values = "the debug info does not say which of its copies this is";
}

/* One whose copy is not known goes with the first copy that can be asked for. */
static bool is_wanted(const struct search *search, u32 row)
{
	u32 copy = search->assigned[row];

	for (size_t i = 0; copy == NO_INSTANCE && i < search->copies.count; i++) {
		if (search->region->line ||
		    (search->copies.items[i] &&
		     !instance_of(search, search->copies.items[i])->continues_call))
			copy = search->copies.items[i];
	}
	return copy == search->region->instance;
}

static bool has_continuation(const struct search *search)
{
	VEC_FOR_EACH(copy, &search->copies) {
		if (instance_of(search, *copy)->continues_call)
			return true;
	}
	return false;
}

static bool has_first_statement(const struct search *search, u32 node)
{
	FOR_EACH_ROW(row, search->body, node)
	{
		if (position_line_start(search->body->rows.items[row].position) ==
		    position_line_start(search->first_statement))
			return true;
	}
	return false;
}

/* A statement that is reached from outside stands in for a marker that was dropped. */
static void consider_statement(struct search *search, u32 row, u8 state)
{
	const struct body_row *at = &search->body->rows.items[row];
	u8 outside = search->region->line ? NOT_ENTERED : NOT_ENTERED | LEFT;
	bool may_precede_label = node_of(search, at->node)->predecessors.count > 1 &&
				 (next_own_node(search, at->node) == NO_NODE ||
				  is_followed_by(search, row, EVENT_OUTSIDE));

	if (!(state & outside) || may_precede_label || is_followed_by(search, row, EVENT_MARKER) ||
	    (!search->region->line && search->copies.items[0] == 0))
		return;
	search->assigned[row] = find_copy(search, row);
	if (!is_wanted(search, row))
		return;
	if (search->region->line || has_first_statement(search, at->node))
		add_entry(search, row, false);
	else
		region_set_inexact(search->region, UNMARKED);
}

static void add_entries(struct search *search)
{
	const struct function_body *body = search->body;
	bool may_continue = !search->region->line && has_continuation(search);

	for (u32 node = 0; node < body->flow.nodes.count; node++) {
		u8 state = search->states.before[node];

		FOR_EACH_ROW(row, body, node)
		{
			bool is_named =
				body->instances.items[search->region->instance].entry_row == row;

			if (search->events[row] == EVENT_MARKER && is_wanted(search, row) &&
			    (is_named || !may_continue || state != INSIDE))
				add_entry(search, row, true);
			if (search->events[row] == EVENT_OWN)
				consider_statement(search, row, state);
			state = apply(search->events[row], state);
		}
	}
}

/* Its instructions may come before its marker, but only within a block. */
static void check_effects(struct search *search)
{
	const struct function_body *body = search->body;

	for (u32 node = 0; node < body->flow.nodes.count; node++) {
		const struct instruction *instruction = &node_of(search, node)->instruction;
		u32 last = node;

		if (instruction->flow != FLOW_CALL && !instruction->stores)
			continue;
		if (!region_holds(search->region, search->region->instance, node))
			continue;
		while (search->states.after[last] & NOT_ENTERED &&
		       control_flow_after(&body->flow, last) != NO_NODE)
			last++;
		if (search->states.after[last] & NOT_ENTERED)
			region_set_inexact(search->region, MERGED_CODE);
	}
}

static void prepare(struct search *search)
{
	struct function_body *body = search->body;
	size_t count = body->flow.nodes.count;

	search->marker = instance_of(search, search->region->instance)->start;
	for (u32 i = 0; i < body->instances.count; i++) {
		if (instance_of(search, i)->start == search->marker)
			VEC_PUSH_IN(&search->arena, &search->copies, i);
	}
	search->events = arena_alloc(&search->arena, body->rows.count + 1);
	search->assigned = arena_alloc(&search->arena, (body->rows.count + 1) * sizeof(u32));
	search->is_own = arena_alloc(&search->arena, count);
	for (u32 node = 0; node < count; node++) {
		for (u32 i = body->nodes[node].owner; i != NO_INSTANCE && !search->is_own[node];
		     i = instance_of(search, i)->parent)
			search->is_own[node] = instance_of(search, i)->start == search->marker &&
					       region_holds(search->region, i, node);
	}
	search->states = (struct data_flow){ .through_node = through_node,
					     .arg = search,
					     .before = arena_alloc(&search->arena, count),
					     .after = arena_alloc(&search->arena, count) };
	search->states.before[body->flow.entry] = NOT_ENTERED;
}

static bool has_code(const struct region *region, bool needs_effect)
{
	for (u32 node = 0; node < region->body->flow.nodes.count; node++) {
		if (region_holds(region, region->instance, node) &&
		    (!needs_effect || node_has_effect(region->body, node)))
			return true;
	}
	return false;
}

bool region_find_marked_entries(struct region *region)
{
	AUTO(search_release) struct search search = { .region = region, .body = region->body };
	const struct body_instance *own = instance_of(&search, region->instance);

	if (!own->start)
		return false;
	prepare(&search);
	search.has_effect = has_code(region, true);
	if (region->line) {
		classify_lines(&search);
	} else if (!comes_from_macro(&search, own->entry_row)) {
		classify_statements(&search);
	} else if (search.has_effect) {
		return false;
	} else {
		search.events[own->entry_row] = EVENT_OWN;
	}
	find_markers(&search);
	for (u32 row = 0; row < region->body->rows.count; row++) {
		if (search.events[row] == EVENT_MARKER)
			search.assigned[row] = find_copy(&search, row);
	}
	control_flow_solve(&region->body->flow, &search.states);
	add_entries(&search);
	if (search.is_hoisted) {
		region->entries =
			(struct entry_points){ .why_inexact =
						       search.has_effect ? NULL : MERGED_CODE };
		return !search.has_effect;
	}
	if (!region->entries.all.count && !region->entries.why_inexact) {
		if (!region->line)
			return false;
		if (search.marker == U64_MAX && has_code(region, false))
			region_set_inexact(region, MERGED_CODE);
	}
	check_effects(&search);
	return true;
}
