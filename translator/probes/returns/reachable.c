// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/probes/returns/reachable.h"

#include "translator/object/elf/go.h"
#include "translator/probes/binary/machine.h"
#include "translator/probes/binary/relocations.h"

#define MAX_CASES 65536

/* What a run of straight code has done so far. */
struct run {
	struct flow_graph *graph;
	struct fragment *fragment;
	struct value registers[REGISTER_COUNT];
	u32 compared;
	bool has_raised_sp;
};

static struct arena *arena_of(const struct flow_graph *graph)
{
	return &graph->binary->probes->arena;
}

static void mark(struct flow_graph *graph, u32 address, u32 size, u8 marks)
{
	for (u64 at = address; at < (u64)address + size && at < graph->size; at++)
		graph->marks[at] |= marks;
}

static const struct symbol *symbol_starting(const struct flow_graph *graph, u32 address)
{
	return symbols_function_starting(&graph->binary->symbols, OBJECT_ADDRESS(address));
}

static bool is_cold(const struct flow_graph *graph, const struct symbol *symbol)
{
	size_t length;

	return symbol_variant(symbol_name(&graph->binary->symbols, symbol), &length) ==
	       VARIANT_COLD;
}

struct fragment *flow_graph_find(const struct flow_graph *graph, u32 address)
{
	struct extent extent;

	return extent_at(&graph->extents, address, &extent) ?
		       table_get(&graph->by_start, &extent.start, sizeof(extent.start)) :
		       NULL;
}

static void add_pending(struct flow_graph *graph, struct fragment *fragment, u32 address)
{
	if (flow_graph_marks(graph, address) & BYTE_STARTS)
		return;
	if (!fragment->pending.count)
		VEC_PUSH(&graph->unfinished, fragment);
	VEC_PUSH_IN(arena_of(graph), &fragment->pending, { address });
}

static bool starts_part(const struct flow_graph *graph, const struct extent *extent)
{
	const struct symbol *symbol = symbol_starting(graph, extent->start);

	if (symbol)
		return is_cold(graph, symbol);
	return extent->source == EXTENT_SYMBOL ||
	       (extent->source == EXTENT_FDE &&
		instruction_frame_use(graph->binary, OBJECT_ADDRESS(extent->start)) != FRAME_NONE);
}

static struct fragment *get_fragment(struct flow_graph *graph, u32 address, size_t site_index,
				     struct fragment *parent)
{
	struct fragment *fragment = flow_graph_find(graph, address);
	struct extent extent;

	if (fragment || !extent_at(&graph->extents, address, &extent))
		return fragment;
	fragment = ARENA_NEW(arena_of(graph), struct fragment);
	*fragment = (struct fragment){ .extent = extent,
				       .site_index = site_index,
				       .parent = parent,
				       .is_part = starts_part(graph, &extent),
				       .is_go = graph->is_go && extent.source != EXTENT_FDE };
	table_put(&graph->by_start, &extent.start, sizeof(extent.start), fragment);
	VEC_PUSH(&graph->fragments, fragment);
	VEC_PUSH(&graph->unfinished, fragment);
	if (!extent_landing_pads(&graph->extents, &extent, &fragment->pending))
		fragment->obstacle = "its table of exception handlers cannot be read";
	VEC_PUSH_IN(arena_of(graph), &fragment->pending, { extent.start });
	return fragment;
}

/* Without a name, what is reached in a way that compilers do not call by is taken for a part. */
static struct fragment *reach(struct flow_graph *graph, struct fragment *from, u32 address,
			      bool may_be_call)
{
	struct fragment *to = fragment_holds(from, address) ?
				      from :
				      get_fragment(graph, address, from->site_index, from);

	if (!to) {
		from->obstacle = "it jumps to where the file has no code";
		return NULL;
	}
	if (to != from && !may_be_call && address == to->extent.start &&
	    to->extent.source != EXTENT_PLT && !symbol_starting(graph, address))
		to->is_part = true;
	add_pending(graph, to, address);
	return to;
}

/* For the ways on that have no instruction of their own. */
static struct fragment *continue_at(struct flow_graph *graph, struct fragment *from, u32 address,
				    u8 marks)
{
	mark(graph, address, 1, marks);
	if (!fragment_holds(from, address))
		VEC_PUSH_IN(arena_of(graph), &from->continuations, { address });
	return reach(graph, from, address, false);
}

static struct value evaluate(const struct run *run, const struct instruction *instruction)
{
	const struct operand *operand = &instruction->operand;
	struct elf_file *file = run->graph->binary->file;
	bool is_indexed = operand->index != TC_NO_REGISTER;
	struct object_address address = { instruction->address + operand->displacement };

	if (operand->base != TC_NO_REGISTER) {
		struct value base = run->registers[operand->base];

		if (!operand->displacement && !operand->memory_size && !is_indexed)
			return base;
		if (base.kind != VALUE_ADDRESS)
			return (struct value){ 0 };
		address.value = base.address + operand->displacement;
	} else if (!operand->is_pc_relative &&
		   (file->type != ET_EXEC ||
		    !elf_file_relative(file, LINK_ADDRESS(operand->displacement), &address))) {
		return (struct value){ 0 };
	}
	if (operand->memory_size)
		return (struct value){ is_indexed ? VALUE_FROM_TABLE : VALUE_LOADED,
				       address.value };
	return (struct value){ is_indexed ? VALUE_UNKNOWN : VALUE_ADDRESS, address.value };
}

static struct value note_operand(struct run *run, const struct instruction *instruction)
{
	const struct operand *operand = &instruction->operand;
	struct value value =
		instruction->has_operand ? evaluate(run, instruction) : (struct value){ 0 };

	if (value.kind == VALUE_LOADED && operand->memory_size &&
	    fragment_holds(run->fragment, value.address))
		mark(run->graph, value.address, operand->memory_size, BYTE_IS_DATA);
	/* A page may well begin in the middle of this very function. */
	if ((value.kind == VALUE_ADDRESS && !operand->is_page) || value.kind == VALUE_FROM_TABLE) {
		VEC_PUSH_IN(arena_of(run->graph), &run->fragment->taken, { value.address });
		if (fragment_holds(run->fragment, value.address))
			mark(run->graph, value.address, 1, BYTE_IS_POINTED_TO);
	}
	return value;
}

static void track(struct run *run, const struct instruction *instruction)
{
	struct value value = note_operand(run, instruction);
	struct instruction add;

	for (u32 rest = instruction->written; rest; rest &= rest - 1)
		run->registers[__builtin_ctz(rest)] =
			(struct value){ .kind = instruction->is_sum ? VALUE_SUM : VALUE_UNKNOWN };
	if (instruction->destination != TC_NO_REGISTER && !instruction->is_sum)
		run->registers[instruction->destination] = value;
	if (x86_gets_own_address(run->graph->binary, instruction, &add))
		run->registers[add.destination] = (struct value){ VALUE_ADDRESS, add.address };
	run->compared = instruction->compared ?: run->compared;
	run->has_raised_sp =
		instruction->flow != FLOW_CALL && (run->has_raised_sp || instruction->raises_sp);
}

/* Some compilers leave epilogues out of the CFI, so a frame that it shows may be gone. */
static bool may_be_tail_call(const struct run *run, const struct branch *jump)
{
	struct binary *binary = run->graph->binary;
	struct object_address first;

	if (jump->instruction.is_switch || jump->destination.kind == VALUE_SUM)
		return false;
	if (jump->destination.kind == VALUE_FROM_TABLE &&
	    relocated_pointer(binary, OBJECT_ADDRESS(jump->destination.address), &first) &&
	    fragment_holds(run->fragment, first.value) &&
	    first.value != run->fragment->extent.start)
		return false;
	return run->has_raised_sp || run->fragment->extent.source == EXTENT_PLT ||
	       instruction_frame_use(binary, OBJECT_ADDRESS(jump->instruction.address)) !=
		       FRAME_SET_UP;
}

static void note_branch(struct run *run, const struct instruction *instruction)
{
	struct branch branch = { .instruction = *instruction };
	struct fragment *fragment = run->fragment;

	if (instruction->flow == FLOW_JUMP) {
		mark(run->graph, instruction->target, 1, BYTE_IS_JUMPED_TO);
		reach(run->graph, fragment, instruction->target, !instruction->condition);
	} else if (instruction->flow == FLOW_INDIRECT_JUMP) {
		branch.destination = note_operand(run, instruction);
		if (branch.destination.kind != VALUE_LOADED) {
			fragment->has_computed_jump = true;
			fragment->most_cases = max_t(u32, fragment->most_cases, run->compared + 1);
		}
		if (!may_be_tail_call(run, &branch)) {
			fragment->has_cases = true;
			return;
		}
	}
	VEC_PUSH_IN(arena_of(run->graph), &fragment->branches, branch);
}

/* An i386 stub finds the GOT in ebx. */
static void set_up_stub(struct run *run)
{
	struct elf_file *file = run->graph->binary->file;
	Elf_Scn *got = elf_file_section(file, ".got.plt") ?: elf_file_section(file, ".got");
	struct object_address address;

	if (file->machine == TC_MACHINE_I386 && got &&
	    elf_file_relative(file, elf_file_section_address(file, got), &address))
		run->registers[DWARF_EBX] = (struct value){ VALUE_ADDRESS, address.value };
}

/* Whether what follows a call, and any padding, shows that the call does not return. */
static bool ends_code(struct run *run, u32 address)
{
	u8 marks = flow_graph_marks(run->graph, address);

	if (!fragment_holds(run->fragment, address) || marks & BYTE_IS_DATA ||
	    symbol_starting(run->graph, address))
		return true;
	/* A compiler would have made CFI, and may well point to a label there. */
	if ((marks & (BYTE_IS_POINTED_TO | BYTE_IS_JUMPED_TO)) == BYTE_IS_POINTED_TO &&
	    run->fragment->extent.source != EXTENT_FDE && !run->fragment->is_go) {
		run->fragment->obstacle = "what follows a call in it may be data";
		return true;
	}
	return false;
}

/* A retpoline's `ret` is a jump. It calls ahead, to get around a trap for speculation. */
static bool is_retpoline(const struct run *run, const struct instruction *instruction)
{
	const u8 *next = binary_bytes_at(
		run->graph->binary, OBJECT_ADDRESS(instruction->address + instruction->size), 5);

	return instruction->flow == FLOW_CALL && next && !memcmp(next, "\xf3\x90\x0f\xae\xe8", 5);
}

static void walk(struct flow_graph *graph, struct fragment *fragment, u32 address)
{
	struct run run = { .graph = graph, .fragment = fragment };
	struct instruction instruction;
	bool follows_call = false;

	if (fragment->extent.source == EXTENT_PLT)
		set_up_stub(&run);
	while (!(flow_graph_marks(graph, address) & BYTE_STARTS)) {
		if (!instruction_at(graph->binary, address, &instruction) ||
		    instruction.is_unlikely || is_retpoline(&run, &instruction)) {
			fragment->obstacle = "it has an instruction that cannot be followed";
			return;
		}
		mark(graph, address, 1, BYTE_STARTS);
		mark(graph, address + 1, instruction.size - 1, BYTE_IS_INSIDE);
		if (instruction.flow >= FLOW_JUMP && instruction.flow <= FLOW_RETURN)
			note_branch(&run, &instruction);
		else
			track(&run, &instruction);
		if (!instruction_falls_through(&instruction))
			return;

		address += instruction.size;
		follows_call = instruction.flow == FLOW_CALL ||
			       (follows_call && instruction.flow == FLOW_NOP);
		if (follows_call && ends_code(&run, address))
			return;
		if (!fragment_holds(fragment, address)) {
			continue_at(graph, fragment, address, BYTE_IS_FALLEN_TO);
			return;
		}
		mark(graph, address, 1, BYTE_IS_FALLEN_TO);
	}
}

/* Whether a table's entry may lead there: to the fragment, or to a cold part. */
static bool may_be_case(struct flow_graph *graph, struct fragment *fragment, u32 index, u32 target)
{
	struct extent extent;

	if (fragment_holds(fragment, target))
		return true;
	if (index >= fragment->most_cases || !extent_at(&graph->extents, target, &extent) ||
	    extent.source != EXTENT_FDE)
		return false;

	const struct symbol *symbol = symbol_starting(graph, extent.start);
	return !symbol || is_cold(graph, symbol);
}

/* A table that lies among the instructions ends where code begins. Returns whether it is one. */
static bool follow_inline_table(struct flow_graph *graph, struct fragment *fragment, u32 table,
				bool is_relative)
{
	u32 size = is_relative ? sizeof(s32) : binary_abi(graph->binary)->word_size;
	u32 count = 0, target;

	while (!(flow_graph_marks(graph, table + count * size) &
		 (BYTE_STARTS | BYTE_IS_JUMPED_TO | BYTE_IS_DATA)) &&
	       fragment_holds(fragment, table + count * size) &&
	       jump_table_target(graph->binary, table, count, is_relative, &target) &&
	       fragment_holds(fragment, target) && target - table >= (count + 1) * size) {
		mark(graph, table + count++ * size, size, BYTE_IS_DATA);
		continue_at(graph, fragment, target, BYTE_IS_JUMPED_TO);
	}
	return count;
}

/* A switch may enter it anywhere. */
static void add_cold(struct flow_graph *graph, struct fragment *fragment, u32 start)
{
	struct fragment *cold = continue_at(graph, fragment, start, 0);

	if (cold && !cold->has_cases) {
		cold->has_cases = true;
		VEC_PUSH(&graph->unfinished, cold);
	}
}

/* Its length is a guess, so it only tells which cold parts to search, and not where. */
static void find_cold_cases(struct flow_graph *graph, struct fragment *fragment, u32 table,
			    bool is_relative)
{
	address_list cold = { 0 };
	bool has_own_case = false;
	u32 target;

	for (u32 i = 0;
	     i < MAX_CASES && jump_table_target(graph->binary, table, i, is_relative, &target) &&
	     may_be_case(graph, fragment, i, target);
	     i++) {
		has_own_case |= fragment_holds(fragment, target);
		if (!fragment_holds(fragment, target))
			VEC_PUSH_IN(arena_of(graph), &cold, { target });
	}
	VEC_FOR_EACH(address, &cold) {
		struct extent extent;

		if (has_own_case && extent_at(&graph->extents, address->value, &extent))
			add_cold(graph, fragment, extent.start);
	}
}

static void find_cold_symbols(struct flow_graph *graph, struct fragment *fragment)
{
	struct symbols *symbols = &graph->binary->symbols;
	const struct symbol *own = symbol_starting(graph, fragment->extent.start);

	if (!own)
		return;

	AUTO(freep) char *prefix = xasprintf("%s.cold", symbol_name(symbols, own));
	struct symbol_range parts = symbols_starting(symbols, prefix, strlen(prefix));
	VEC_FOR_EACH(part, &parts)
		add_cold(graph, fragment, part->address.value);
}

static void read_tables(struct flow_graph *graph, struct fragment *fragment)
{
	for (; fragment->tables_read < fragment->taken.count; fragment->tables_read++) {
		u32 table = fragment->taken.items[fragment->tables_read].value;

		if (fragment_holds(fragment, table)) {
			fragment->has_inline_table |=
				follow_inline_table(graph, fragment, table, true) ||
				follow_inline_table(graph, fragment, table, false);
		} else {
			find_cold_cases(graph, fragment, table, true);
			find_cold_cases(graph, fragment, table, false);
		}
	}
}

/* Decodes a run without believing it. Returns false unless it fits among what is known. */
static bool try_run(const struct flow_graph *graph, const struct fragment *fragment, u32 address,
		    struct instruction *last)
{
	do {
		if (!instruction_at(graph->binary, address, last) || last->is_unlikely ||
		    (u64)address + last->size > fragment->extent.end ||
		    (last->flow == FLOW_JUMP &&
		     flow_graph_marks(graph, last->target) & BYTE_IS_DATA))
			return false;
		for (u32 i = 0; i < last->size; i++) {
			if (flow_graph_marks(graph, address++) &
			    (BYTE_STARTS | BYTE_IS_INSIDE | BYTE_IS_DATA))
				return false;
		}
	} while (instruction_falls_through(last) && fragment_holds(fragment, address) &&
		 !(flow_graph_marks(graph, address) & (BYTE_STARTS | BYTE_IS_DATA)));
	return true;
}

/* arm64's cases count from the label that follows their jump. */
static bool follows_computed_jump(const struct flow_graph *graph, u32 address)
{
	struct instruction before;

	return graph->binary->file->machine == TC_MACHINE_ARM64 &&
	       instruction_at(graph->binary, address - sizeof(u32), &before) &&
	       before.flow == FLOW_INDIRECT_JUMP;
}

/* What the function points to may be a label or data. Data could pass for a short run to a ret. */
static bool is_case(const struct flow_graph *graph, const struct fragment *fragment, u32 address)
{
	struct instruction last;

	if (!try_run(graph, fragment, address, &last))
		return false;
	return !(flow_graph_marks(graph, address) & BYTE_IS_POINTED_TO) ||
	       last.flow != FLOW_RETURN || last.address - address >= sizeof(u64) ||
	       follows_computed_jump(graph, address);
}

/* The first byte from *address on that is neither known nor padding. */
static bool next_gap(const struct flow_graph *graph, const struct fragment *fragment, u32 *address,
		     struct instruction *first)
{
	while (fragment_holds(fragment, *address)) {
		if (flow_graph_marks(graph, *address) &
		    (BYTE_STARTS | BYTE_IS_INSIDE | BYTE_IS_DATA))
			++*address;
		else if (instruction_at(graph->binary, *address, first) &&
			 (first->flow == FLOW_NOP || first->flow == FLOW_TRAP))
			*address += first->size;
		else
			return true;
	}
	return false;
}

static void walk_pending(struct flow_graph *graph, struct fragment *fragment)
{
	do {
		while (fragment->pending.count)
			walk(graph, fragment,
			     fragment->pending.items[--fragment->pending.count].value);
		if (fragment->has_computed_jump)
			read_tables(graph, fragment);
	} while (fragment->pending.count);
	fragment->has_cases |= fragment->has_computed_jump && fragment->taken.count;
}

/*
 * Compilers keep their tables out of the code, so what is left over in a function with a switch is
 * its cases. In Go, it is also where a call goes on that has recovered from a panic.
 */
static void walk_gaps(struct flow_graph *graph, struct fragment *fragment)
{
	u32 address = fragment->extent.start;
	struct instruction first;

	while (!fragment->obstacle && !fragment->has_inline_table &&
	       next_gap(graph, fragment, &address, &first)) {
		if (fragment->has_cases && !is_case(graph, fragment, address)) {
			fragment->obstacle = "its code cannot be told from its data";
		} else if (fragment->has_cases || first.flow == FLOW_CALL) {
			continue_at(graph, fragment, address, BYTE_IS_JUMPED_TO);
			walk_pending(graph, fragment);
		}
		address += max_t(u32, first.size, 1);
	}
}

static void finish(struct flow_graph *graph, struct fragment *fragment)
{
	enum extent_source source = fragment->extent.source;

	walk_pending(graph, fragment);
	if (source == EXTENT_GUESS && fragment->has_cases)
		fragment->obstacle = "it has a computed jump, and nothing says where it ends";
	if (source != EXTENT_FDE && source != EXTENT_SYMBOL)
		return;
	if (fragment->has_cases)
		find_cold_symbols(graph, fragment);
	if (fragment->has_cases || fragment->is_go)
		walk_gaps(graph, fragment);
}

struct fragment *flow_graph_add(struct flow_graph *graph, u32 entry, size_t site_index)
{
	struct fragment *fragment = get_fragment(graph, entry, site_index, NULL);

	if (fragment)
		add_pending(graph, fragment, entry);
	while (graph->unfinished.count)
		finish(graph, graph->unfinished.items[--graph->unfinished.count]);
	return fragment;
}

void flow_graph_init(struct flow_graph *graph, struct binary *binary)
{
	const struct spans *code = &binary->file->code;

	*graph = (struct flow_graph){ .binary = binary, .is_go = is_built_by_go(binary->file) };
	graph->size = code->count ? code->items[code->count - 1].end : 0;
	graph->marks = xzalloc((size_t)graph->size + 1);
	extents_init(&graph->extents, binary);
}

void flow_graph_release(struct flow_graph *graph)
{
	extents_release(&graph->extents);
	table_release(&graph->by_start, NULL);
	VEC_FREE(&graph->fragments);
	VEC_FREE(&graph->unfinished);
	free(graph->marks);
}
