// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A frame is assumed at some instruction, and followed through all that can be reached from there.
 * The assumption stands if no path contradicts it and some path confirms it: one that returns with
 * the return address on top of the stack, or that meets code whose frame is already known.
 */
#include "translator/object/cfi/infer.h"

#include "translator/object/cfi/x86_frame.h"
#include "translator/object/elf/cursor.h"

#define MAX_INFERRED_BYTES (32U << 20)
/* Assumptions that fail may go over the same code again. */
#define STEPS_PER_BYTE 4
#define CALL_ALIGNMENT 16
#define FUNCTION_ALIGNMENT 16
#define MAX_FUNCTION_SIZE (64U << 10)

/* In the kernel's signal frame, from the stack pointer with which the handler has returned. */
enum { SIGNAL_RBP = 120, SIGNAL_RBX = 128, SIGNAL_RSP = 160, SIGNAL_RIP = 168 };

struct node {
	u32 address, size;
	struct x86_frame frame; /* before the instruction */
	bool is_call;
};

struct inference {
	struct elf_file *file;
	s32 word_size;
	const u8 *contents;
	const struct spans *covered;
	/* The code without CFI. value is where a gap's bytes start in the next two. */
	struct spans gaps;
	u32 *node_numbers; /* from 1 */
	bool *is_entry;	   /* a function's, by its symbol or by a call */
	VEC(struct node) nodes;
	s64 steps_left;

	/* Of the last function with an indirect jump, for the cases of its switch. */
	struct x86_frame at_switch;
};

struct trial {
	struct inference *inference;
	u32 start;
	u32 first_node; /* the number of the first that this trial has made */
	VEC(u32) pending;
	bool is_at_entry;
	/* After a call that ends at an aligned address, the next function may have begun. */
	bool may_have_overrun, stops_at_alignment;
	bool is_confirmed, is_contradicted, may_return, has_aligned_call, has_switch;
	struct x86_frame at_switch;
};

/* The index of an address in a gap, or else -1. */
static s64 index_of(const struct inference *inference, u32 address)
{
	const struct span *gap = spans_after(&inference->gaps, address);

	return gap && address >= gap->start ? (s64)gap->value + (address - gap->start) : -1;
}

/* What lies from an address in a gap to the gap's end. */
static struct cursor bytes_at(const struct inference *inference, u32 address)
{
	const struct span *gap = spans_after(&inference->gaps, address);
	u64 offset;

	if (!gap || address < gap->start ||
	    !elf_file_offset(inference->file, OBJECT_ADDRESS(address), &offset) ||
	    offset >= inference->file->size)
		return cursor_over(inference->contents, 0);
	return cursor_over(inference->contents + offset,
			   min_t(u64, gap->end - address, inference->file->size - offset));
}

/* Its size is 0 once the steps are used up. */
static struct machine_code next_code(struct inference *inference, u32 address)
{
	struct cursor code = bytes_at(inference, address);

	return (struct machine_code){ .machine = inference->file->machine,
				      .bytes = code.at,
				      .size = inference->steps_left-- > 0 ? cursor_left(&code) : 0,
				      .address = address };
}

static const struct instruction invalid_byte = { .flow = FLOW_TRAP, .size = 1 };

/* With the flow that x86_frame_flow() gives. False, with invalid_byte, if there is none. */
static bool peek(struct inference *inference, u32 address, struct instruction *ret)
{
	struct machine_code code = next_code(inference, address);

	if (!instruction_decode(&code, ret)) {
		*ret = invalid_byte;
		return false;
	}
	ret->flow = x86_frame_flow(ret);
	return true;
}

static bool starts_with_zero(const struct inference *inference, u32 address)
{
	struct cursor code = bytes_at(inference, address);

	return cursor_left(&code) && !*code.at;
}

static struct x86_frame frame_at_entry(const struct inference *inference)
{
	return (struct x86_frame){ .sp_depth = inference->word_size, .fp_depth = DEPTH_UNKNOWN };
}

/* One of the two is known to be right. */
static void compare(struct trial *trial, s32 depth, s32 other)
{
	if (depth != DEPTH_UNKNOWN && other != DEPTH_UNKNOWN)
		*(depth == other ? &trial->is_confirmed : &trial->is_contradicted) = true;
}

static bool has_frame_pointer(const struct inference *inference, const struct x86_frame *frame)
{
	return frame->fp_depth == 2 * inference->word_size;
}

/* The path has come to code whose frame is known. */
static void meet(struct trial *trial, const struct x86_frame *frame, const struct x86_frame *known)
{
	if (has_frame_pointer(trial->inference, known) && known->sp_depth == DEPTH_UNKNOWN)
		compare(trial, frame->fp_depth, known->fp_depth);
	else
		compare(trial, frame->sp_depth, known->sp_depth);
	for (int i = 0; i < PRESERVED_COUNT; i++)
		if (frame->saves[i] != known->saves[i] && known->saves[i] != SAVE_LOST)
			trial->is_contradicted = true;
}

/* The path returns, or jumps to another function. */
static void leave(struct trial *trial, const struct x86_frame *frame)
{
	const struct x86_frame at_entry = frame_at_entry(trial->inference);

	/* Assembly need not keep to the ABI's rules for registers. */
	if (trial->is_at_entry)
		compare(trial, frame->sp_depth, at_entry.sp_depth);
	else
		meet(trial, frame, &at_entry);
}

/* Keeps what holds on both paths. Returns whether that is less than before. */
static bool merge(struct trial *trial, struct x86_frame *frame, const struct x86_frame *other)
{
	const struct x86_frame before = *frame;

	if (frame->fp_depth != other->fp_depth)
		frame->fp_depth = DEPTH_UNKNOWN;
	if (frame->sp_depth != other->sp_depth) {
		/* Only a function with a frame pointer may have a frame of varying size. */
		trial->is_contradicted |= frame->fp_depth == DEPTH_UNKNOWN &&
					  frame->sp_depth != DEPTH_UNKNOWN &&
					  other->sp_depth != DEPTH_UNKNOWN;
		frame->sp_depth = DEPTH_UNKNOWN;
	}
	for (int i = 0; i < PRESERVED_COUNT; i++)
		if (frame->saves[i] != other->saves[i])
			frame->saves[i] = SAVE_LOST;
	return frame->sp_depth != before.sp_depth || frame->fp_depth != before.fp_depth ||
	       memcmp(frame->saves, before.saves, sizeof(before.saves)) != 0;
}

static void add_node(struct trial *trial, s64 index, u32 address, const struct x86_frame *frame)
{
	struct inference *inference = trial->inference;

	VEC_PUSH(&inference->nodes, { .address = address, .frame = *frame });
	inference->node_numbers[index] = inference->nodes.count;
	VEC_PUSH(&trial->pending, inference->nodes.count);
}

static void go_to(struct trial *trial, u32 address, const struct x86_frame *frame)
{
	struct inference *inference = trial->inference;
	s64 index = index_of(inference, address);
	u32 number = index < 0 ? 0 : inference->node_numbers[index];
	struct x86_frame *there = number ? &inference->nodes.items[number - 1].frame : NULL;

	if (frame->is_outermost && (index < 0 || there || inference->is_entry[index]))
		return;
	if (index < 0) {
		/* A tail call, unless it leads to a part of the same function. */
		const struct span *piece = spans_after(inference->covered, address);

		trial->is_confirmed |=
			piece && piece->start == address && frame->sp_depth == inference->word_size;
	} else if (inference->is_entry[index]) {
		if (number != trial->first_node || frame->sp_depth != inference->word_size)
			leave(trial, frame);
	} else if (!there) {
		add_node(trial, index, address, frame);
	} else if (number < trial->first_node) {
		meet(trial, frame, there);
	} else if (!there->is_outermost && merge(trial, there, frame)) {
		VEC_PUSH(&trial->pending, number);
	}
}

/* Whether the function surely goes on after a call that ends at address. If not, that is tried
 * later. */
static bool call_returns(struct trial *trial, u32 address)
{
	s64 index = index_of(trial->inference, address);
	struct instruction instruction;

	/* Cold parts lie side by side, and most end with a call that does not return. */
	if (address - trial->start > MAX_FUNCTION_SIZE)
		return false;
	if (index < 0 || trial->inference->is_entry[index] ||
	    !peek(trial->inference, address, &instruction) || instruction.flow == FLOW_NOP)
		return false;
	if (address % FUNCTION_ALIGNMENT)
		return true;
	trial->may_have_overrun = true;
	return !trial->stops_at_alignment;
}

/* The stack's alignment at a call tells a function's start from its body. */
static void follow_call(struct trial *trial, u32 next, const struct x86_frame *frame)
{
	const bool is_checked = !trial->is_at_entry || trial->may_have_overrun;
	const bool is_aligned = frame->sp_depth % CALL_ALIGNMENT == 0;
	/* i386 code calls a thunk for its own address at any depth. */
	const bool may_call_thunk = trial->inference->file->machine == TC_MACHINE_I386 &&
				    frame->sp_depth > trial->inference->word_size;

	if (is_checked && !is_aligned && !may_call_thunk && !frame->is_outermost) {
		trial->is_contradicted = true;
		return;
	}
	trial->has_aligned_call |= is_aligned && !may_call_thunk;
	if (call_returns(trial, next))
		go_to(trial, next, frame);
}

static void follow(struct trial *trial, u32 number)
{
	struct inference *inference = trial->inference;
	struct node *node = &inference->nodes.items[number - 1];
	struct x86_frame frame = node->frame;
	const u32 address = node->address;
	const struct machine_code code = next_code(inference, address);
	struct semantics semantics;
	const struct instruction *instruction = &semantics.instruction;

	if (!semantics_decode(&code, &semantics)) {
		trial->is_contradicted = true;
		return;
	}

	const enum flow flow = x86_frame_flow(instruction);
	trial->is_contradicted |= x86_frame_uses_callers(code.machine, &frame, &semantics);
	x86_frame_step(code.machine, &frame, &semantics);
	node->size = instruction->size;
	node->is_call = flow == FLOW_CALL;
	trial->may_return |= flow == FLOW_RETURN || flow == FLOW_INDIRECT_JUMP;
	trial->is_confirmed |= frame.is_outermost;
	/* Nothing but the entry says that a function may take its return address off the stack. */
	if (!trial->is_at_entry && !frame.is_outermost && frame.sp_depth != DEPTH_UNKNOWN)
		trial->is_contradicted |= frame.sp_depth < inference->word_size;

	if (flow == FLOW_RETURN && !frame.is_outermost)
		leave(trial, &frame);
	if (flow == FLOW_CALL)
		follow_call(trial, address + instruction->size, &frame);
	if (flow == FLOW_JUMP)
		go_to(trial, instruction->target, &frame);
	if (flow <= FLOW_NOP || instruction->condition)
		go_to(trial, address + instruction->size, &frame);
	if (flow == FLOW_INDIRECT_JUMP &&
	    (!trial->has_switch || frame.sp_depth != inference->word_size)) {
		trial->has_switch = true;
		trial->at_switch = frame;
	}
}

static bool stands(const struct trial *trial, const struct x86_frame *assumed)
{
	bool is_function = trial->is_at_entry || (trial->has_aligned_call &&
						  assumed->sp_depth == trial->inference->word_size);

	/* Nothing else can confirm the frame of a function that never returns. */
	return !trial->is_contradicted &&
	       (trial->is_confirmed || (is_function && !trial->may_return));
}

static bool run_trial(struct inference *inference, u32 address, struct x86_frame frame,
		      bool stops_at_alignment)
{
	const s64 index = index_of(inference, address);
	struct trial trial = { .inference = inference,
			       .start = address,
			       .first_node = inference->nodes.count + 1,
			       .is_at_entry = inference->is_entry[index],
			       .stops_at_alignment = stops_at_alignment };

	add_node(&trial, index, address, &frame);
	while (trial.pending.count && !trial.is_contradicted)
		follow(&trial, trial.pending.items[--trial.pending.count]);
	VEC_FREE(&trial.pending);

	if (stands(&trial, &frame)) {
		if (trial.has_switch)
			inference->at_switch = trial.at_switch;
		return true;
	}
	while (inference->nodes.count >= trial.first_node) {
		u32 undone = inference->nodes.items[--inference->nodes.count].address;

		inference->node_numbers[index_of(inference, undone)] = 0;
	}
	return false;
}

static bool assume(struct inference *inference, u32 address, struct x86_frame frame)
{
	return run_trial(inference, address, frame, false) ||
	       run_trial(inference, address, frame, true);
}

static u32 program_entry(const struct inference *inference)
{
	struct object_address entry = { 0 };
	GElf_Ehdr header;

	if (gelf_getehdr(inference->file->elf, &header))
		elf_file_relative(inference->file, LINK_ADDRESS(header.e_entry), &entry);
	return entry.value;
}

static void try_entry(struct inference *inference, u32 address)
{
	struct x86_frame frame = frame_at_entry(inference);

	/* Nothing calls it, so it has no return address. */
	if (address == program_entry(inference))
		frame.is_outermost = true;
	assume(inference, address, frame);
}

/*
 * Code that no known flow reaches: what follows a call, a case of a switch, or a function without
 * a symbol. previous is the number of the node before it, or 0.
 */
static void try_unreached(struct inference *inference, u32 address, u32 previous)
{
	const struct node *call = previous ? &inference->nodes.items[previous - 1] : NULL;

	if (call && call->is_call && !call->frame.is_outermost &&
	    assume(inference, address, call->frame))
		return;
	if (!inference->at_switch.sp_depth || !assume(inference, address, inference->at_switch))
		assume(inference, address, frame_at_entry(inference));
}

static void explore(struct inference *inference, const struct span *gap)
{
	bool is_fallen_to = false;
	u32 previous = 0;

	for (u32 address = gap->start; address < gap->end && inference->steps_left > 0;) {
		const u32 index = gap->value + (address - gap->start);
		struct instruction instruction = invalid_byte;

		if (inference->node_numbers[index]) {
			previous = inference->node_numbers[index];
			address += inference->nodes.items[previous - 1].size;
			is_fallen_to = false;
			continue;
		}
		/* Linkers fill the room between sections with zeros, of any number. */
		if (is_fallen_to || !starts_with_zero(inference, address))
			peek(inference, address, &instruction);
		if (inference->is_entry[index])
			try_entry(inference, address);
		else if (!is_fallen_to && instruction.flow != FLOW_NOP &&
			 instruction.flow != FLOW_TRAP)
			try_unreached(inference, address, previous);
		if (inference->node_numbers[index])
			continue;
		is_fallen_to =
			instruction_falls_through(&instruction) && instruction.flow != FLOW_NOP;
		previous = instruction.flow == FLOW_NOP ? previous : 0;
		address += instruction.size;
	}
}

static void note_entry(struct inference *inference, u32 address)
{
	s64 index = index_of(inference, address);

	if (index >= 0)
		inference->is_entry[index] = true;
}

static void find_entries(struct inference *inference)
{
	note_entry(inference, program_entry(inference));
	VEC_FOR_EACH(symbol, &elf_file_symbols(inference->file)->all)
		if (symbol->type == STT_FUNC && !strstr(symbol->name, ".cold"))
			note_entry(inference, symbol->address.value);
	VEC_FOR_EACH(gap, &inference->gaps) {
		for (u32 address = gap->start; address < gap->end;) {
			struct instruction instruction;

			if (peek(inference, address, &instruction) &&
			    instruction.flow == FLOW_CALL && instruction.target)
				note_entry(inference, instruction.target);
			address += instruction.size;
		}
	}
}

/* Most gaps only align the next function. Decoding those would cost more than all the rest. */
static bool is_alignment(struct inference *inference, u32 start, u32 end)
{
	static const u8 first_bytes[] = { 0x00, 0x0f, 0x2e, 0x66, 0x8d, 0x90, 0xcc };
	u64 offset;

	return end - start < FUNCTION_ALIGNMENT && end % 2 == 0 &&
	       elf_file_offset(inference->file, OBJECT_ADDRESS(start), &offset) &&
	       offset < inference->file->size &&
	       memchr(first_bytes, inference->contents[offset], sizeof(first_bytes));
}

/* Returns how many bytes they hold. */
static u32 find_gaps(struct inference *inference)
{
	/* A damaged file may claim more code than it has. */
	const u32 most = min_t(u64, inference->file->size, MAX_INFERRED_BYTES);
	u32 total = 0;

	VEC_FOR_EACH(code, &inference->file->code) {
		for (u32 start = code->start; start < code->end;) {
			const struct span *piece = spans_after(inference->covered, start);
			u32 end = piece ? min_t(u32, piece->start, code->end) : code->end;

			if (start < end && !is_alignment(inference, start, end)) {
				end = start + min_t(u32, end - start, most - total);
				if (start < end)
					VEC_PUSH(&inference->gaps,
						 { .start = start, .end = end, .value = total });
				total += end - start;
			}
			start = piece ? piece->end : code->end;
		}
	}
	return total;
}

static void describe_save(s16 save, u8 *kind, s16 *offset)
{
	*kind = save == SAVE_SAME ? TC_SAVE_SAME :
		save == SAVE_LOST ? TC_SAVE_UNSUPPORTED :
				    TC_SAVE_AT_CFA;
	*offset = *kind == TC_SAVE_AT_CFA ? save : 0;
}

static bool rule_of(const struct inference *inference, const struct x86_frame *frame,
		    struct tc_rule *ret)
{
	struct tc_machine_registers numbers = tc_machine_registers(inference->file->machine);
	bool by_sp = frame->sp_depth != DEPTH_UNKNOWN && !has_frame_pointer(inference, frame);

	*ret = (struct tc_rule){ .cfa_kind = TC_CFA_REGISTER,
				 .cfa_register = numbers.sp,
				 .ra_kind = TC_SAVE_UNDEFINED,
				 .flags = TC_RULE_FROM_CODE };
	if (frame->is_outermost)
		return true;
	ret->cfa_register = by_sp ? numbers.sp : numbers.fp;
	ret->cfa_offset = by_sp ? frame->sp_depth : frame->fp_depth;
	ret->ra_kind = TC_SAVE_AT_CFA;
	ret->ra_offset = (s16)-inference->word_size;
	describe_save(frame->saves[PRESERVED_FP], &ret->fp_kind, &ret->fp_offset);
	describe_save(frame->saves[PRESERVED_AUX], &ret->aux_kind, &ret->aux_offset);
	if (frame->return_register) {
		ret->ra_kind = TC_SAVE_IN_REGISTER;
		ret->ra_offset = frame->return_register;
	}
	return frame->return_register || ret->cfa_offset >= inference->word_size;
}

/* A handler returns to it, and a return address is looked up one byte back. */
static void add_signal_return(const struct inference *inference, const struct span *gap,
			      struct unwind_writer *writer, struct spans *ret)
{
	static const u8 sigreturn[] = { 0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05 };
	const struct tc_rule rule = { .cfa_kind = TC_CFA_LOADED,
				      .cfa_register = tc_machine_registers(TC_MACHINE_X86_64).sp,
				      .cfa_offset = SIGNAL_RSP,
				      .ra_kind = TC_SAVE_AT_SP,
				      .ra_offset = SIGNAL_RIP,
				      .fp_kind = TC_SAVE_AT_SP,
				      .fp_offset = SIGNAL_RBP,
				      .aux_kind = TC_SAVE_AT_SP,
				      .aux_offset = SIGNAL_RBX,
				      .flags = TC_RULE_SIGNAL | TC_RULE_FROM_CODE };
	struct cursor code = bytes_at(inference, gap->start);
	const u8 *found = memmem(code.at, cursor_left(&code), sigreturn, sizeof(sigreturn));

	if (inference->file->machine == TC_MACHINE_X86_64 && found && found != code.at) {
		u32 start = gap->start + (found - code.at);

		VEC_PUSH(ret, { .start = start - 1,
				.end = start + sizeof(sigreturn),
				.priority = 1,
				.value = unwind_writer_rule(writer, &rule) });
	}
}

static void add_rules(const struct inference *inference, const struct span *gap,
		      struct unwind_writer *writer, struct spans *ret)
{
	for (u32 address = gap->start; address < gap->end; address++) {
		u32 number = inference->node_numbers[gap->value + (address - gap->start)];
		const struct node *node = number ? &inference->nodes.items[number - 1] : NULL;
		struct span *last = ret->count ? &ret->items[ret->count - 1] : NULL;
		struct tc_rule rule;

		if (!node || !rule_of(inference, &node->frame, &rule))
			continue;

		u32 value = unwind_writer_rule(writer, &rule);
		if (last && last->end == address && last->value == value)
			last->end += node->size;
		else
			VEC_PUSH(ret,
				 { .start = address, .end = address + node->size, .value = value });
	}
	add_signal_return(inference, gap, writer, ret);
}

void infer_rules(struct elf_file *file, const struct spans *covered, struct unwind_writer *writer,
		 struct spans *ret)
{
	struct inference inference = {
		.file = file,
		.word_size = tc_machine_registers(file->machine).word_size,
		.contents = (const u8 *)elf_rawfile(file->elf, NULL),
		.covered = covered,
	};
	u32 size = inference.contents ? find_gaps(&inference) : 0;

	if (!size)
		return;
	inference.node_numbers = xzalloc(size * sizeof(*inference.node_numbers));
	inference.is_entry = xzalloc(size * sizeof(*inference.is_entry));
	inference.steps_left = (s64)STEPS_PER_BYTE * size;

	find_entries(&inference);
	VEC_FOR_EACH(gap, &inference.gaps)
		explore(&inference, gap);
	VEC_FOR_EACH(gap, &inference.gaps)
		add_rules(&inference, gap, writer, ret);
	spans_flatten(ret);

	free(inference.node_numbers);
	free(inference.is_entry);
	VEC_FREE(&inference.nodes);
	spans_release(&inference.gaps);
}
