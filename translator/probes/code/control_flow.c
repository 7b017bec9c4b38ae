// SPDX-License-Identifier: GPL-2.0-or-later
/* Compilers keep data out of the code, so the instructions are decoded one after the other. */
#include "translator/probes/code/control_flow.h"

#define MAX_CODE_SIZE (1U << 20)
#define MAX_LOOP_NODES (1U << 24) /* of all loops together */
#define MAX_CASES 4096
#define MAX_TABLE_DISTANCE 16 /* instructions from a table's address to its jump */

static struct flow_node *node_of(const struct control_flow *flow, u32 index)
{
	return &flow->nodes.items[index];
}

u32 control_flow_node_from(const struct control_flow *flow, u32 address)
{
	u32 low = 0, high = flow->nodes.count;

	while (low < high) {
		u32 middle = low + (high - low) / 2;

		if (node_of(flow, middle)->instruction.address < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

u32 control_flow_node_at(const struct control_flow *flow, u32 address)
{
	u32 index = control_flow_node_from(flow, address);

	return index < flow->nodes.count && node_of(flow, index)->instruction.address == address ?
		       index :
		       NO_NODE;
}

u32 control_flow_before(const struct control_flow *flow, u32 index)
{
	const struct flow_node *node = node_of(flow, index);

	return index != flow->entry && node->is_fallen_to && node->predecessors.count == 1 &&
			       node[-1].instruction.flow <= FLOW_CALL ?
		       index - 1 :
		       NO_NODE;
}

u32 control_flow_after(const struct control_flow *flow, u32 index)
{
	return index + 1 < flow->nodes.count && control_flow_before(flow, index + 1) == index ?
		       index + 1 :
		       NO_NODE;
}

static int compare_nodes(const void *left, const void *right)
{
	u32 a = *(const u32 *)left, b = *(const u32 *)right;

	return (a > b) - (a < b);
}

bool loop_holds(const struct natural_loop *loop, u32 node)
{
	return bsearch(&node, loop->nodes.items, loop->nodes.count, sizeof(node), compare_nodes);
}

/* The jumps that leave a module's section have not been relocated, and seem to lead nowhere. */
static void drop_unknown_target(const struct binary *binary, struct instruction *instruction)
{
	u32 nowhere = instruction->address +
		      (binary->file->machine == TC_MACHINE_ARM64 ? 0 : instruction->size);

	if (binary->target.kind == TARGET_MODULE && instruction->target == nowhere)
		instruction->target = U32_MAX;
}

static bool decode_all(struct control_flow *flow, struct spans *code)
{
	u64 size = 0;

	spans_flatten(code);
	VEC_FOR_EACH(span, code) {
		struct instruction instruction;

		size += span->end - span->start;
		if (span->end < span->start || size > MAX_CODE_SIZE ||
		    !binary_bytes_at(flow->binary, OBJECT_ADDRESS(span->start),
				     span->end - span->start))
			return false;
		for (u32 at = span->start; at < span->end; at += instruction.size ?: 1) {
			if (!instruction_at(flow->binary, at, &instruction))
				continue;
			drop_unknown_target(flow->binary, &instruction);
			VEC_PUSH(&flow->nodes, { .instruction = instruction });
		}
	}
	return true;
}

/* Only names tell. Missing one adds an edge that is never taken. */
static bool never_returns(struct control_flow *flow, const struct instruction *call)
{
	static const char *const names[] = {
		"abort",
		"exit",
		"_exit",
		"__assert_fail",
		"__stack_chk_fail",
		"_Unwind_Resume",
		"__cxa_throw",
		"__cxa_rethrow",
		"_ZSt*__throw_*",
		"_ZSt9terminatev",
		"__clang_call_terminate",
		"_*4core9panicking*",
		"_*4core*_fail*",
		"runtime.panic*",
		"runtime.gopanic",
		"runtime.throw",
		"runtime.morestack*",
		"panic",
		"fortify_panic",
	};
	const char *callee = instruction_callee(flow->binary, call);

	for (size_t i = 0; callee && i < ARRAY_SIZE(names); i++) {
		if (names[i][0] == callee[0] && glob_matches(names[i], callee))
			return true;
	}
	return false;
}

static void add_edge(struct control_flow *flow, u32 from, u32 to)
{
	node_list *sources = &node_of(flow, to)->predecessors;

	if (sources->count && sources->items[sources->count - 1] == from)
		return;
	VEC_PUSH_IN(&flow->arena, &node_of(flow, from)->successors, to);
	VEC_PUSH_IN(&flow->arena, sources, from);
}

static u32 add_cases(struct control_flow *flow, u32 jump, u32 table, bool is_relative)
{
	u32 count = 0, target;

	for (; count < MAX_CASES &&
	       jump_table_target(flow->binary, table, count, is_relative, &target);
	     count++) {
		u32 to = control_flow_node_at(flow, target);

		if (to == NO_NODE)
			return count;
		add_edge(flow, jump, to);
	}
	return count;
}

/* Reads the two kinds of table that x86 has. Returns whether it found one. */
static bool follow_table(struct control_flow *flow, u32 jump)
{
	const struct operand *operand = &node_of(flow, jump)->instruction.operand;
	struct object_address table;

	if (flow->binary->file->machine == TC_MACHINE_ARM64 || !binary_is_user(flow->binary))
		return false;
	if (operand->memory_size)
		return operand->base == TC_NO_REGISTER &&
		       elf_file_relative(flow->binary->file, LINK_ADDRESS(operand->displacement),
					 &table) &&
		       add_cases(flow, jump, table.value, false);
	for (u32 back = 1; back <= min_t(u32, jump, MAX_TABLE_DISTANCE); back++) {
		const struct instruction *earlier = &node_of(flow, jump - back)->instruction;

		if (earlier->flow == FLOW_INDIRECT_JUMP)
			break;
		if (earlier->operand.is_pc_relative && !earlier->operand.memory_size &&
		    add_cases(flow, jump, earlier->address + earlier->operand.displacement, true))
			return true;
	}
	return false;
}

static node_list add_jumps(struct control_flow *flow)
{
	node_list computed = { 0 };

	for (u32 i = 0; i < flow->nodes.count; i++) {
		const struct instruction *jump = &node_of(flow, i)->instruction;
		u32 to = jump->flow == FLOW_JUMP ? control_flow_node_at(flow, jump->target) :
						   NO_NODE;

		if (to != NO_NODE)
			add_edge(flow, i, to);
		if (jump->flow == FLOW_INDIRECT_JUMP && !jump->operand.is_pc_relative &&
		    !follow_table(flow, i))
			VEC_PUSH_IN(&flow->arena, &computed, i);
	}
	return computed;
}

static bool is_padding(const struct control_flow *flow, u32 index)
{
	const struct flow_node *node = node_of(flow, index);

	return index != flow->entry && !node->predecessors.count &&
	       (node->instruction.flow == FLOW_NOP || node->instruction.flow == FLOW_TRAP);
}

static bool falls_through(struct control_flow *flow, u32 index)
{
	const struct flow_node *node = node_of(flow, index);
	const struct instruction *instruction = &node->instruction;

	if (index + 1 == flow->nodes.count || is_padding(flow, index) ||
	    node[1].instruction.address != instruction->address + instruction->size)
		return false;
	return instruction_falls_through(instruction) &&
	       (instruction->flow != FLOW_CALL || !never_returns(flow, instruction));
}

/* What nothing else leads to is taken for a case of the nearest jump whose table is not known. */
static void add_edges(struct control_flow *flow)
{
	node_list computed = add_jumps(flow);
	size_t nearest = 0;

	for (u32 i = 0; i < flow->nodes.count; i++) {
		if (nearest + 1 < computed.count && computed.items[nearest + 1] < i)
			nearest++;
		if (computed.count && !node_of(flow, i)->predecessors.count && i != flow->entry &&
		    !is_padding(flow, i))
			add_edge(flow, computed.items[nearest], i);
		if (falls_through(flow, i)) {
			add_edge(flow, i, i + 1);
			node_of(flow, i + 1)->is_fallen_to = true;
		}
	}
}

/* A depth-first search. A node's descendants are numbered from its own number up to its last. */
struct visit {
	u32 number, last, next_successor, loop;
};

static void search_from(struct control_flow *flow, u32 root, struct visit *visits, u32 *count)
{
	node_list path = { 0 };

	visits[root].number = ++*count;
	VEC_PUSH(&path, root);
	while (path.count) {
		u32 at = path.items[path.count - 1];
		struct flow_node *node = node_of(flow, at);

		node->is_reached = root == flow->entry;
		if (visits[at].next_successor == node->successors.count) {
			visits[at].last = *count;
			path.count--;
			continue;
		}

		u32 to = node->successors.items[visits[at].next_successor++];
		if (!visits[to].number) {
			visits[to].number = ++*count;
			VEC_PUSH(&path, to);
		} else if (!visits[to].last) {
			VEC_PUSH_IN(&flow->arena, &flow->loops, { .header = to, .latch = at });
		}
	}
	VEC_FREE(&path);
}

static void fill_loop(struct control_flow *flow, struct natural_loop *loop, struct visit *visits)
{
	const struct visit *header = &visits[loop->header];
	u32 mark = loop - flow->loops.items + 1;

	visits[loop->header].loop = visits[loop->latch].loop = mark;
	VEC_PUSH_IN(&flow->arena, &loop->nodes, loop->header);
	if (loop->latch != loop->header)
		VEC_PUSH_IN(&flow->arena, &loop->nodes, loop->latch);
	for (size_t i = 1; i < loop->nodes.count; i++) {
		VEC_FOR_EACH(from, &node_of(flow, loop->nodes.items[i])->predecessors) {
			struct visit *visit = &visits[*from];

			if (visit->loop == mark || visit->number < header->number ||
			    visit->number > header->last)
				continue;
			visit->loop = mark;
			VEC_PUSH_IN(&flow->arena, &loop->nodes, *from);
		}
	}
	qsort(loop->nodes.items, loop->nodes.count, sizeof(u32), compare_nodes);
}

static bool find_loops(struct control_flow *flow)
{
	AUTO(freep) struct visit *visits = xzalloc(flow->nodes.count * sizeof(*visits));
	size_t total = 0;
	u32 count = 0;

	search_from(flow, flow->entry, visits, &count);
	for (u32 i = 0; i < flow->nodes.count; i++) {
		if (!visits[i].number && !node_of(flow, i)->predecessors.count)
			search_from(flow, i, visits, &count);
	}
	VEC_FOR_EACH(loop, &flow->loops) {
		fill_loop(flow, loop, visits);
		total += loop->nodes.count;
		if (total > MAX_LOOP_NODES)
			return false;
	}
	return true;
}

bool control_flow_build(struct control_flow *flow, struct binary *binary, struct spans *code,
			struct object_address entry)
{
	*flow = (struct control_flow){ .binary = binary };
	if (!decode_all(flow, code))
		return false;
	flow->entry = control_flow_node_at(flow, entry.value);
	if (flow->entry == NO_NODE)
		return false;
	add_edges(flow);
	return find_loops(flow);
}

void control_flow_release(struct control_flow *flow)
{
	VEC_FREE(&flow->nodes);
	arena_release(&flow->arena);
}

/* Most edges lead to higher addresses, so few rounds are needed. */
void control_flow_solve(const struct control_flow *flow, const struct data_flow *problem)
{
	for (u32 first = 0; first != NO_NODE;) {
		u32 start = first;

		first = NO_NODE;
		for (u32 at = start; at < flow->nodes.count; at++) {
			u8 after = problem->through_node(problem->arg, at, problem->before[at]);

			problem->after[at] = after;
			VEC_FOR_EACH(to, &node_of(flow, at)->successors) {
				u8 state =
					problem->along_edge ?
						problem->along_edge(problem->arg, at, *to, after) :
						after;

				if (*to <= at && state & ~problem->before[*to])
					first = min_t(u32, first, *to);
				problem->before[*to] |= state;
			}
		}
	}
}
