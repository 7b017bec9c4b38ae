// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/probes/debuginfo/entries.h"

#include "translator/object/elf/go.h"
#include "translator/probes/code/extents.h"
#include "translator/probes/code/refusal.h"
#include "translator/probes/debuginfo/region.h"
#include "translator/probes/debuginfo/wrappers.h"
#include "translator/probes/types/die.h"

#define UNREADABLE "the code around it cannot be followed"
#define UNPROBED_LOOP "a loop leads back to it by an instruction that cannot be probed"

static const struct instruction *instruction_of(const struct control_flow *flow, u32 node)
{
	return &flow->nodes.items[node].instruction;
}

bool region_holds(const struct region *region, u32 instance, u32 node)
{
	const struct function_body *body = region->body;

	if (region->line)
		return position_line_start(body_position_in(body, node, instance)) == region->line;
	return body_is_within(body, body->nodes[node].owner, instance);
}

bool node_has_effect(const struct function_body *body, u32 node)
{
	const struct flow_node *at = &body->flow.nodes.items[node];
	const struct instruction *instruction = &at->instruction;

	return instruction->stores || instruction->flow == FLOW_CALL ||
	       instruction_decides(instruction) ||
	       (instruction->flow == FLOW_JUMP && !at->successors.count);
}

bool region_may_be_vectorised(const struct region *region, const struct natural_loop *loop)
{
	bool has_vectors = false;

	VEC_FOR_EACH(node, &loop->nodes) {
		const struct instruction *instruction = instruction_of(&region->body->flow, *node);

		if (instruction->flow == FLOW_CALL)
			return false;
		has_vectors |=
			instruction->is_vector && region_holds(region, region->instance, *node);
	}
	return has_vectors;
}

void region_set_inexact(struct region *region, const char *why_inexact)
{
	region->entries.why_inexact = region->entries.why_inexact ?: why_inexact;
}

static bool takes_probe(struct binary *binary, u32 address)
{
	return !site_refusal(binary,
			     binary_is_user(binary) ? TC_SITE_USER_ADDRESS : TC_SITE_KERNEL_ADDRESS,
			     OBJECT_ADDRESS(address),
			     symbols_function_at(&binary->symbols, OBJECT_ADDRESS(address)));
}

/* The module knows the pass by its stack pointer, which therefore has to stay. */
static bool add_back_edge(const struct control_flow *flow, u32 from, u32 to,
			  struct entry_point *entry)
{
	const struct instruction *last = instruction_of(flow, from);
	struct back_edge edge = { .address = { last->address } };
	bool jumps = last->flow == FLOW_JUMP && last->target == instruction_of(flow, to)->address;
	bool falls = from + 1 == to && flow->nodes.items[to].is_fallen_to;

	if (last->flow == FLOW_JUMP && jumps != falls)
		edge.condition =
			jumps ? last->condition :
				opposite_condition(flow->binary->file->machine, last->condition);
	VEC_PUSH_IN(&flow->binary->probes->arena, &entry->back_edges, edge);
	return (jumps || falls) && !last->is_unfollowed && !last->writes_sp &&
	       last->address != entry->address.value && takes_probe(flow->binary, last->address);
}

static bool is_listed(const node_list *list, u32 node)
{
	VEC_FOR_EACH(each, list) {
		if (*each == node)
			return true;
	}
	return false;
}

/* A jump or padding changes nothing that a handler could see, and spares the loop its traps. */
static u32 find_only_way(const struct control_flow *flow, u32 node, const node_list *again)
{
	const node_list *sources = &flow->nodes.items[node].predecessors;

	if (node == flow->entry || sources->count != again->count + 1)
		return 0;
	VEC_FOR_EACH(from, sources) {
		const struct instruction *last = instruction_of(flow, *from);

		if (!is_listed(again, *from) &&
		    (last->flow == FLOW_NOP || (last->flow == FLOW_JUMP && !last->condition)) &&
		    takes_probe(flow->binary, last->address))
			return last->address;
	}
	return 0;
}

/* Go on arm64 starts a sequence that builds a value in x27 again, if it is preempted within. */
static bool may_be_repeated(struct binary *binary, const struct instruction *instruction)
{
	enum { GO_TEMPORARY = 27 };

	return binary->file->machine == TC_MACHINE_ARM64 && instruction->flow == FLOW_ON &&
	       !instruction->stores && instruction->written & 1U << GO_TEMPORARY &&
	       is_built_by_go(binary->file);
}

/* Within its block. In the kernel a static call returns, and a nop may be a static branch. */
static void move_to_probeable(const struct control_flow *flow, u32 node, struct entry_point *entry)
{
	enum flow passable = binary_is_user(flow->binary) ? FLOW_NOP : FLOW_CALL;

	for (u32 at = node; at != NO_NODE; at = control_flow_after(flow, at)) {
		const struct instruction *instruction = instruction_of(flow, at);

		if (takes_probe(flow->binary, instruction->address) &&
		    !may_be_repeated(flow->binary, instruction)) {
			entry->address.value = instruction->address;
			return;
		}
		if (instruction->stores || instruction->writes_sp ||
		    (instruction->flow != FLOW_ON && instruction->flow != passable))
			break;
	}

	u32 before = control_flow_before(flow, node);
	if (before != NO_NODE && instruction_of(flow, before)->flow != FLOW_CALL &&
	    takes_probe(flow->binary, instruction_of(flow, before)->address)) {
		entry->address.value = instruction_of(flow, before)->address;
		entry->no_values = "its first instruction cannot be probed, so the one before is";
	}
}

struct entry_point *region_add_entry(struct region *region, u32 node, const node_list *again)
{
	const struct control_flow *flow = &region->body->flow;
	struct entry_point entry = { .address = { instruction_of(flow, node)->address } };
	u32 start = node;

	move_to_probeable(flow, node, &entry);
	while (again->count && control_flow_before(flow, start) != NO_NODE) {
		if (instruction_of(flow, --start)->writes_sp)
			region_set_inexact(region, UNPROBED_LOOP);
	}
	if (again->count && entry.address.value == instruction_of(flow, start)->address)
		entry.only_way.value = find_only_way(flow, start, again);
	VEC_FOR_EACH(from, again) {
		if (!entry.only_way.value && !add_back_edge(flow, *from, start, &entry))
			region_set_inexact(region, UNPROBED_LOOP);
	}
	VEC_PUSH_IN(&flow->binary->probes->arena, &region->entries.all, entry);
	return &region->entries.all.items[region->entries.all.count - 1];
}

/* A deleting destructor that was inlined, while the one that it calls was not. */
static bool calls_other_variant(const struct region *region)
{
	struct function_body *body = region->body;
	Dwarf_Die *die = &body->instances.items[region->instance].die;

	if (*(dwarf_diename(die) ?: "") != '~')
		return false;
	for (u32 i = 0; i < body->flow.nodes.count; i++) {
		const struct instruction *instruction = instruction_of(&body->flow, i);

		if (!region_holds(region, region->instance, i))
			continue;
		if (instruction_decides(instruction))
			break;
		if (body->nodes[i].owner == region->instance &&
		    wrapper_calls_variant(body->flow.binary, instruction, die))
			return true;
	}
	return false;
}

static bool is_coroutine(Dwarf_Die *die)
{
	Dwarf_Die origin = *die;

	die_follow(die, DW_AT_abstract_origin, &origin);
	DIE_FOR_EACH_CHILD(child, &origin) {
		if (dwarf_tag(&child) == DW_TAG_variable &&
		    !strcmp(dwarf_diename(&child) ?: "", "__promise"))
			return true;
	}
	return false;
}

/* clang describes all parts of a coroutine as the coroutine itself. */
static bool resumes_coroutine(struct function_body *body, struct body_instance *copy)
{
	Dwarf_Die *caller = &body->instances.items[copy->parent].die;

	return !source_is_by_gcc(&copy->die) && is_coroutine(&copy->die) &&
	       strstr(source_linkage_name(caller) ?: "", "coroutine_handle");
}

/* It can be resumed inline only where its call was inlined too, perhaps without a trace. */
static bool has_call_of_coroutine(struct function_body *body, const struct body_instance *piece)
{
	for (size_t i = 1; i < body->instances.count; i++) {
		struct body_instance *other = &body->instances.items[i];

		if (other->start == piece->start && !resumes_coroutine(body, other))
			return true;
	}
	return false;
}

static struct entry_points find_entries(struct binary *binary, struct instance *instance, u32 line)
{
	struct function_body *body = function_body_of(binary, &instance->function);
	struct region region = { .body = body,
				 .instance = body_find_instance(body, &instance->die) };

	if (!body->is_usable || region.instance == NO_INSTANCE)
		return (struct entry_points){ .why_inexact = UNREADABLE };

	struct body_instance *own = &body->instances.items[region.instance];
	if (line) {
		region.line = own->start >> 48 << 48 | (source_position)line << 16;
	} else if (own->continues_call || calls_other_variant(&region)) {
		return region.entries;
	} else if (resumes_coroutine(body, own)) {
		if (!has_call_of_coroutine(body, own))
			region_set_inexact(&region, NO_CODE);
		return region.entries;
	}
	if (!body->has_markers || !region_find_marked_entries(&region))
		region_infer_entries(&region);
	if (body->is_copied_into_thunk && region.entries.all.count)
		region_set_inexact(&region,
				   "gcc has copied it into a thunk, which has no debug info");
	return region.entries;
}

struct entry_points entries_of_copy(struct binary *binary, struct instance *copy)
{
	return find_entries(binary, copy, 0);
}

struct entry_points entries_of_line(struct binary *binary, struct instance *instance, u32 line)
{
	return find_entries(binary, instance, line);
}

static void add_symbol_code(const struct symbol *symbol, struct spans *to)
{
	VEC_PUSH(to,
		 { .start = symbol->address.value, .end = symbol->address.value + symbol->size });
}

static void find_code(struct binary *binary, const struct function_start *start, struct spans *to)
{
	Dwarf_Die function = start->die;
	struct extent extent;

	if (function.addr) {
		add_code_of_die(binary, &function, to);
	} else if (start->symbol && start->symbol->size) {
		AUTO(freep)
		char *cold = xasprintf("%s.cold", symbol_name(&binary->symbols, start->symbol));
		struct symbol_range parts = symbols_starting(&binary->symbols, cold, strlen(cold));

		add_symbol_code(start->symbol, to);
		VEC_FOR_EACH(part, &parts)
			add_symbol_code(part, to);
	} else {
		AUTO(extents_release) struct extents extents;

		extents_init(&extents, binary);
		if (extent_at(&extents, start->address.value, &extent) &&
		    extent.source == EXTENT_FDE)
			VEC_PUSH(to, { .start = extent.start, .end = extent.end });
	}
}

/* Whatever joins the straight code before the site, with the same stack pointer, is a loop. */
static bool add_loops_to(const struct control_flow *flow, u32 site, struct entry_point *entry)
{
	bool is_possible = true;

	for (u32 to = site;; to--) {
		const struct flow_node *node = &flow->nodes.items[to];
		bool goes_on = to != flow->entry && node->is_fallen_to;

		VEC_FOR_EACH(loop, &flow->loops) {
			if (loop->header == to && flow->nodes.items[loop->latch].is_reached)
				is_possible &= add_back_edge(flow, loop->latch, to, entry);
		}
		if (!goes_on || node[-1].instruction.flow > FLOW_NOP ||
		    node[-1].instruction.writes_sp)
			return is_possible;
	}
}

struct entry_points entries_of_function(struct binary *binary, const struct function_start *start,
					struct object_address site)
{
	AUTO(control_flow_release) struct control_flow flow = { 0 };
	AUTO(spans_release) struct spans code = { 0 };
	struct entry_point entry = { .address = start->address };
	struct entry_points entries = { 0 };
	struct instruction first;

	/* A jump to where the frame is made is a tail call. */
	if (instruction_at(binary, site.value, &first) && !first.writes_sp)
		find_code(binary, start, &code);
	if (code.count && control_flow_build(&flow, binary, &code, start->address)) {
		u32 node = control_flow_node_at(&flow, site.value);

		entry.address = site;
		if (node != NO_NODE && !add_loops_to(&flow, node, &entry))
			entries.why_inexact = UNPROBED_LOOP;
	}
	VEC_PUSH_IN(&binary->probes->arena, &entries.all, entry);
	return entries;
}
