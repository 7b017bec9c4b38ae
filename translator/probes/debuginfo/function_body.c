// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/probes/debuginfo/function_body.h"

#include "translator/probes/debuginfo/wrappers.h"
#include "translator/probes/types/die.h"

void add_code_of_die(struct binary *binary, Dwarf_Die *die, struct spans *to)
{
	Dwarf_Addr base, start, end;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
		struct span span = { 0 };

		if (start < end &&
		    elf_file_code_span(binary->dwarf.file, LINK_ADDRESS(start), end - start, &span))
			VEC_PUSH(to, span);
	}
}

static source_position make_position(size_t file, u64 line, u64 column)
{
	return (u64)(file + 1) << 48 | (u64)(u32)line << 16 | min_t(u64, column, 0xffff);
}

static size_t number_of_file(struct function_body *body, const char *file)
{
	for (size_t i = body->files.count; i--;) {
		if (body->files.items[i] == file || !strcmp(body->files.items[i], file))
			return i;
	}
	VEC_PUSH_IN(&body->flow.arena, &body->files, file);
	return body->files.count - 1;
}

/* With link-time optimisation another unit declares it, and may spell the folder otherwise. */
static source_position declared_at(struct function_body *body, Dwarf_Die *die)
{
	Dwarf_Die unit, own;
	const char *file = die_declared_file(die, &unit);
	u32 line = die_number(die, DW_AT_decl_line, 0);

	if (!file || !line)
		return 0;
	if (dwarf_diecu(die, &own, NULL, NULL) && own.addr != unit.addr) {
		for (size_t i = body->files.count; i--;) {
			if (!strcmp(body->files.items[i], file))
				break;
			if (!strcmp(basename(body->files.items[i]), basename(file)))
				file = body->files.items[i];
		}
	}
	return make_position(number_of_file(body, file), line,
			     die_number(die, DW_AT_decl_column, 0));
}

/* A call is taken to stand in its caller's file. */
static source_position called_at(const struct body_instance *caller, Dwarf_Die *die)
{
	u32 line = die_number(die, DW_AT_call_line, 0);

	return line && caller->start ? make_position((caller->start >> 48) - 1, line,
						     die_number(die, DW_AT_call_column, 0)) :
				       0;
}

/*
 * gcc begins a cold part with a row for its first instruction, which it flags as a statement. And
 * the statements that follow a trap, as in BUG(), have the address of whatever comes next.
 */
static void drop_false_statements(struct function_body *body, u32 index)
{
	const struct instruction *own = &body->flow.nodes.items[index].instruction;
	const struct instruction *before =
		index ? &body->flow.nodes.items[index - 1].instruction : NULL;
	const struct body_node *node = &body->nodes[index];

	if (index == body->flow.entry || node->row_count < 2)
		return;

	struct body_row *row = body->rows.items + node->first_row;
	if (!before || before->address + before->size != own->address) {
		row->is_statement &= row->position != node->position;
		return;
	}
	for (u32 i = 0; before->flow == FLOW_TRAP && i + 1 < node->row_count &&
			row[i].position == node[-1].position && node[-1].position != node->position;
	     i++)
		row[i].is_statement = false;
}

static void add_rows(struct function_body *body, struct spans *code)
{
	struct binary *binary = body->flow.binary;
	source_rows rows = { 0 };
	source_position position = 0;
	size_t next = 0, described = 0, plain = 0;

	VEC_FOR_EACH(span, code)
		source_add_rows(&body->instances.items->die,
				binary_to_dwarf(binary, OBJECT_ADDRESS(span->start)),
				binary_to_dwarf(binary, OBJECT_ADDRESS(span->end)), &rows);
	for (u32 i = 0; i < body->flow.nodes.count; i++) {
		Dwarf_Addr address = binary_to_dwarf(
			binary, OBJECT_ADDRESS(body->flow.nodes.items[i].instruction.address));
		struct body_node *node = &body->nodes[i];

		node->first_row = body->rows.count;
		for (; next < rows.count && rows.items[next].address <= address; next++) {
			const struct source_row *row = &rows.items[next];

			position = make_position(number_of_file(body, row->file), (u32)row->number,
						 (u32)row->column);
			VEC_PUSH_IN(&body->flow.arena, &body->rows,
				    { position, i, row->is_statement });
		}
		node->row_count = body->rows.count - node->first_row;
		node->position = position;
		drop_false_statements(body, i);
		described += node->row_count > 0;
		plain += node->row_count && !body->rows.items[body->rows.count - 1].is_statement;
	}
	/* Without markers, nearly every instruction that has a row is called a statement. */
	body->has_markers = plain && 3 * plain >= described;
	VEC_FREE(&rows);
}

/* gcc numbers the rows at one address, and calls those numbers views. */
static u32 find_entry_row(struct function_body *body, Dwarf_Die *die)
{
	u64 view = die_number(die, DW_AT_GNU_entry_view, U64_MAX);
	u64 line = die_number(die, DW_AT_decl_line, 0);
	struct object_address entry;

	if (view == U64_MAX || !source_entry_of(body->flow.binary, die, &entry))
		return U32_MAX;

	u32 index = control_flow_node_at(&body->flow, entry.value);
	if (index == NO_NODE || view >= body->nodes[index].row_count)
		return U32_MAX;

	u32 row = body->nodes[index].first_row + view;
	return body->rows.items[row].is_statement &&
			       (!line || position_line(body->rows.items[row].position) == line) ?
		       row :
		       U32_MAX;
}

static void take_nodes(struct function_body *body, u32 owner)
{
	AUTO(spans_release) struct spans code = { 0 };

	add_code_of_die(body->flow.binary, &body->instances.items[owner].die, &code);
	VEC_FOR_EACH(span, &code) {
		u32 end = control_flow_node_from(&body->flow, span->end);

		for (u32 i = control_flow_node_from(&body->flow, span->start); i < end; i++)
			body->nodes[i].owner = owner;
	}
}

static void add_copies(struct function_body *body, Dwarf_Die *block, u32 parent, u32 depth)
{
	DIE_FOR_EACH_CHILD(child, block) {
		int tag = depth < MAX_DIE_DEPTH ? dwarf_tag(&child) : 0;

		if (tag == DW_TAG_lexical_block)
			add_copies(body, &child, parent, depth + 1);
		if (tag != DW_TAG_inlined_subroutine)
			continue;

		struct body_instance *caller = &body->instances.items[parent];
		u32 index = body->instances.count, row = find_entry_row(body, &child);
		struct body_instance copy = {
			.die = child,
			.parent = parent,
			.start = row == U32_MAX ? declared_at(body, &child) :
						  body->rows.items[row].position,
			.call = called_at(caller, &child),
			.entry_row = row,
			.continues_call = source_continues_call(&child, &caller->die),
		};

		body->has_markers |= row != U32_MAX;
		VEC_PUSH(&body->instances, copy);
		table_put(&body->by_die, (void *)&child.addr, sizeof(child.addr),
			  arena_memdup(&body->flow.arena, &index, sizeof(index)));
		take_nodes(body, index);
		add_copies(body, &child, index, depth + 1);
		body->instances.items[index].end = body->instances.count;
	}
}

static int compare_positions(const void *left, const void *right)
{
	source_position a = *(const source_position *)left, b = *(const source_position *)right;

	return (a > b) - (a < b);
}

/* Where the next function begins, for each instance. A lambda may lie within another's text. */
static source_position *find_limits(struct function_body *body)
{
	size_t count = 0, size = body->instances.count * sizeof(source_position);
	source_position *limits = arena_alloc(&body->flow.arena, size);
	AUTO(freep) source_position *starts = xzalloc(size);

	VEC_FOR_EACH(instance, &body->instances) {
		if (dwarf_hasattr_integrate(&instance->die, DW_AT_decl_line))
			starts[count++] = instance->start;
	}
	qsort(starts, count, sizeof(*starts), compare_positions);
	VEC_FOR_EACH(instance, &body->instances) {
		source_position end_of_file = ((instance->start >> 48) + 1) << 48;
		size_t low = 0, high = count;

		while (low < high) {
			size_t middle = low + (high - low) / 2;

			if (starts[middle] <= instance->start)
				low = middle + 1;
			else
				high = middle;
		}
		limits[instance - body->instances.items] =
			low < count ? min_t(u64, starts[low], end_of_file) : end_of_file;
	}
	return limits;
}

static void extend(struct function_body *body, u32 index, source_position position,
		   const source_position *limits)
{
	struct body_instance *instance = &body->instances.items[index];

	if (position < limits[index])
		instance->last = max_t(u64, instance->last, position);
}

static void find_last_positions(struct function_body *body)
{
	const source_position *limits = find_limits(body);

	for (u32 i = 0; i < body->instances.count; i++) {
		const struct body_instance *instance = &body->instances.items[i];

		extend(body, i, instance->start, limits);
		if (i)
			extend(body, instance->parent, instance->call, limits);
	}
	for (u32 i = 0; i < body->flow.nodes.count; i++) {
		const struct body_node *node = &body->nodes[i];

		if (node->row_count &&
		    !body->rows.items[node->first_row + node->row_count - 1].is_statement)
			extend(body, node->owner, node->position, limits);
	}
}

static bool is_copied_into_thunk(struct binary *binary, Dwarf_Die *function)
{
	symbol_list thunks = wrapper_thunks(binary, function);
	struct instance described;

	VEC_FOR_EACH(thunk, &thunks) {
		if (!wrapper_forwards(binary, *thunk) &&
		    !source_function_at(binary, (*thunk)->address, &described))
			return true;
	}
	return false;
}

static bool fill(struct function_body *body, struct binary *binary, Dwarf_Die *function)
{
	AUTO(spans_release) struct spans code = { 0 };
	struct object_address entry;

	add_code_of_die(binary, function, &code);
	if (!source_entry_of(binary, function, &entry) ||
	    !control_flow_build(&body->flow, binary, &code, entry))
		return false;
	body->nodes = arena_alloc(&body->flow.arena, body->flow.nodes.count * sizeof(*body->nodes));
	add_rows(body, &code);
	body->has_markers &= source_is_by_gcc(function);

	/* Lambdas, and Go before 1.20, have no declared line. */
	const struct body_node *first = &body->nodes[body->flow.entry];
	body->instances.items->start = declared_at(body, function) ?:
					       first->row_count ?
					       body->rows.items[first->first_row].position :
					       0;
	add_copies(body, function, 0, 0);
	body->instances.items->end = body->instances.count;
	if (body->has_markers)
		find_last_positions(body);
	body->is_copied_into_thunk = is_copied_into_thunk(binary, function);
	return true;
}

static void release_body(void *arg)
{
	struct binary *binary = arg;

	control_flow_release(&binary->body->flow);
	table_release(&binary->body->by_die, NULL);
	VEC_FREE(&binary->body->instances);
	free(binary->body);
}

struct function_body *function_body_of(struct binary *binary, Dwarf_Die *function)
{
	struct function_body *body = binary->body;

	if (body && body->instances.items->die.addr == function->addr)
		return body;
	if (body)
		release_body(binary);
	else
		probes_add_cleanup(binary->probes, release_body, binary);
	body = binary->body = NEW(struct function_body);
	VEC_PUSH(&body->instances,
		 { .die = *function, .parent = NO_INSTANCE, .entry_row = U32_MAX });
	body->is_usable = fill(body, binary, function);
	return body;
}

u32 body_find_instance(const struct function_body *body, const Dwarf_Die *die)
{
	const u32 *index = table_get(&body->by_die, (const void *)&die->addr, sizeof(die->addr));

	return index ? *index : die->addr == body->instances.items->die.addr ? 0 : NO_INSTANCE;
}

source_position body_position_in(const struct function_body *body, u32 node, u32 instance)
{
	u32 owner = body->nodes[node].owner;

	if (owner == instance)
		return body->nodes[node].position;
	if (!body_is_within(body, owner, instance))
		return 0;
	while (body->instances.items[owner].parent != instance)
		owner = body->instances.items[owner].parent;
	return body->instances.items[owner].call;
}
