// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/probes/abi/prologue.h"

#include "translator/instruction/instruction.h"
#include "translator/instruction/semantics.h"
#include "translator/object/elf/go.h"
#include "translator/probes/binary/machine.h"
#include "translator/probes/code/code.h"

#define MAX_INSTRUCTIONS 1000
#define MAX_BRANCH_DEPTH 16

struct contents {
	struct symbolic_byte bytes[VECTOR_SIZE];
};

struct store {
	struct symbolic_byte memory; /* of its first byte */
	u32 size;
	bool is_push;
	struct contents contents;
};

/* The state on one path. */
struct path {
	u64 changed; /* the other registers are as at the entry */
	struct contents registers[ALL_REGISTER_COUNT];
	u32 sp_written_at;
};

struct prologue {
	struct binary *binary;
	const struct abi *abi;
	struct prologue_goal goal;
	u32 start, end; /* of the function's own code */
	bool has_arrived;
	struct path path;
	VEC(struct store) stores; /* on that path */

	u64 argument_holders;
	struct table visited, first_stores;
	struct arena arena;
};

void prologue_free(struct prologue *prologue)
{
	if (!prologue)
		return;
	VEC_FREE(&prologue->stores);
	table_release(&prologue->visited, NULL);
	table_release(&prologue->first_stores, NULL);
	arena_release(&prologue->arena);
	free(prologue);
}

bool prologue_has_arrived(const struct prologue *prologue)
{
	return prologue->has_arrived;
}

struct symbolic_byte prologue_register_byte(const struct prologue *prologue, u32 number, u32 byte)
{
	if (number >= ALL_REGISTER_COUNT || byte >= VECTOR_SIZE)
		return (struct symbolic_byte){ 0 };
	if (prologue->path.changed & register_bit(number))
		return prologue->path.registers[number].bytes[byte];
	return byte_in_register(prologue->binary->probes, number, byte);
}

const struct fetch *prologue_register(const struct prologue *prologue, u32 number)
{
	struct symbolic_byte bytes[sizeof(u64)];

	for (u32 i = 0; i < prologue->abi->word_size; i++)
		bytes[i] = prologue_register_byte(prologue, number, i);
	return bytes_as_word(prologue->binary, bytes, prologue->abi->word_size);
}

static const struct store *latest_store(const struct prologue *prologue,
					struct symbolic_byte memory)
{
	for (size_t i = prologue->stores.count; i--;) {
		const struct store *store = &prologue->stores.items[i];

		if (store->memory.base == memory.base &&
		    (u32)memory.offset - (u32)store->memory.offset < store->size)
			return store;
	}
	return NULL;
}

bool prologue_has_stored(const struct prologue *prologue, struct symbolic_byte memory)
{
	const struct store *store = latest_store(prologue, memory);

	return store && !store->is_push;
}

bool prologue_has_unknown_store(const struct prologue *prologue)
{
	VEC_FOR_EACH(store, &prologue->stores) {
		if (!store->memory.base)
			return true;
	}
	return false;
}

bool prologue_first_store(const struct prologue *prologue, struct symbolic_byte memory,
			  struct symbolic_byte *ret)
{
	const struct symbolic_byte *first =
		table_get(&prologue->first_stores, &memory, sizeof(memory));

	if (first)
		*ret = *first;
	return first;
}

u64 prologue_argument_holders(const struct prologue *prologue)
{
	return prologue->argument_holders;
}

static struct symbolic_byte address_of(const struct prologue *prologue,
				       const struct transfer_operand *memory)
{
	const struct fetch *base = prologue_register(prologue, memory->number);

	return byte_in_memory(
		base ? fetch_with(prologue->binary->probes, FETCH_ADD, base, memory->offset) :
		       NULL);
}

static struct symbolic_byte load_byte(const struct prologue *prologue, struct symbolic_byte memory)
{
	const struct store *store = memory.base ? latest_store(prologue, memory) : NULL;
	u32 index = store ? (u32)memory.offset - (u32)store->memory.offset : 0;

	if (!store)
		return memory;
	return index < VECTOR_SIZE ? store->contents.bytes[index] : (struct symbolic_byte){ 0 };
}

struct symbolic_byte prologue_address(const struct prologue *prologue, struct symbolic_byte byte)
{
	const struct fetch *base = byte.is_in_memory ? byte.base : NULL;
	struct symbolic_byte pointer[sizeof(u64)];

	if (base && fetch_reads_memory(base)) {
		for (u32 i = 0; i < base->right->number; i++)
			pointer[i] = prologue_contents(
				prologue, byte_plus(byte_in_memory(base->left), (s32)i));
		base = bytes_as_word(prologue->binary, pointer, base->right->number);
	} else {
		base = prologue_register(prologue, register_of_fetch(base));
	}
	return byte_plus(byte_in_memory(base), byte.offset);
}

struct symbolic_byte prologue_contents(const struct prologue *prologue, struct symbolic_byte byte)
{
	u32 number = register_of_fetch(byte.base);
	bool is_upper =
		number >= FIRST_VECTOR && number != TC_NO_REGISTER && byte.base->right->number;

	if (!byte.is_in_memory && byte.base && fetch_reads_memory(byte.base) &&
	    byte.offset < byte.base->right->number)
		byte = byte_plus(byte_in_memory(byte.base->left), byte.offset);
	if (byte.is_in_memory)
		return load_byte(prologue, prologue_address(prologue, byte));
	return prologue_register_byte(prologue, number, byte.offset + is_upper * sizeof(u64));
}

static struct contents contents_of_word(const struct fetch *word)
{
	struct contents contents = { 0 };

	for (u32 i = 0; word && i < sizeof(u64); i++)
		contents.bytes[i] = (struct symbolic_byte){ .base = word, .offset = (s32)i };
	return contents;
}

static struct contents read_operand(const struct prologue *prologue,
				    const struct transfer_operand *operand)
{
	struct symbolic_byte memory = operand->kind == OPERAND_MEMORY ?
					      address_of(prologue, operand) :
					      (struct symbolic_byte){ 0 };
	struct contents contents = { 0 };

	if (operand->kind == OPERAND_CONSTANT)
		return contents_of_word(fetch_constant(prologue->binary->probes, operand->offset));
	for (u32 i = 0; i < operand->size && i < VECTOR_SIZE; i++)
		contents.bytes[i] = operand->kind == OPERAND_REGISTER ?
					    prologue_register_byte(prologue, operand->number,
								   operand->offset + i) :
					    load_byte(prologue, byte_plus(memory, (s32)i));
	return contents;
}

static struct symbolic_byte zero_byte(const struct prologue *prologue)
{
	return (struct symbolic_byte){ .base = fetch_constant(prologue->binary->probes, 0) };
}

/* -1 unless it is a constant. */
static int byte_value(struct symbolic_byte byte)
{
	return byte_is_constant(byte) ? (u8)(byte.base->number >> 8 * byte.offset) : -1;
}

static struct symbolic_byte mask_byte(enum transfer_op op, struct symbolic_byte a,
				      struct symbolic_byte b)
{
	if (byte_value(a) >= 0 && (byte_value(b) < 0 || !byte_value(a))) {
		struct symbolic_byte first = a;

		a = b;
		b = first;
	}
	if (op == TRANSFER_OR)
		return byte_value(b) ? (struct symbolic_byte){ 0 } : a;
	if (!byte_value(b))
		return b;
	/* A mask of 1 is how compilers pass on a bool. */
	return byte_value(b) == 0xff || (byte_value(b) == 1 && byte_value(a) < 0) ?
		       a :
		       (struct symbolic_byte){ 0 };
}

/* False unless it only moves whole bytes, as when a structure is put together. */
static bool move_bytes(const struct prologue *prologue, const struct transfer *transfer,
		       const struct contents *left, const struct contents *right,
		       struct contents *ret)
{
	int count = byte_value(right->bytes[0]), size = min_t(int, transfer->to.size, sizeof(u64));
	bool is_mask = transfer->op == TRANSFER_AND || transfer->op == TRANSFER_OR;
	bool is_whole = true;

	if (!is_mask && (transfer->op < TRANSFER_SHIFT_LEFT || count < 0 || count % 8))
		return false;
	for (int i = 0; i < size; i++) {
		int from = i + (transfer->op == TRANSFER_SHIFT_LEFT ? -count : count) / 8;

		if (is_mask)
			ret->bytes[i] = mask_byte(transfer->op, left->bytes[i], right->bytes[i]);
		else if (from >= 0 && from < size)
			ret->bytes[i] = left->bytes[from];
		else if (transfer->op != TRANSFER_SHIFT_RIGHT_SIGNED)
			ret->bytes[i] = zero_byte(prologue);
		is_whole &= !!ret->bytes[i].base;
	}
	return is_whole;
}

/* Arithmetic on addresses. NULL unless it is a known word and a constant. */
static const struct fetch *compute_word(const struct prologue *prologue,
					const struct transfer *transfer,
					const struct contents *left, const struct contents *right)
{
	static const enum fetch_op ops[] = {
		[TRANSFER_ADD] = FETCH_ADD,
		[TRANSFER_SUBTRACT] = FETCH_ADD,
		[TRANSFER_AND] = FETCH_AND,
		[TRANSFER_OR] = FETCH_OR,
		[TRANSFER_SHIFT_LEFT] = FETCH_SHIFT_LEFT,
		[TRANSFER_SHIFT_RIGHT] = FETCH_SHIFT_RIGHT_UNSIGNED,
		[TRANSFER_SHIFT_RIGHT_SIGNED] = FETCH_SHIFT_RIGHT,
	};
	u32 size = prologue->abi->word_size;
	const struct fetch *a = bytes_as_word(prologue->binary, left->bytes, size);
	const struct fetch *b = bytes_as_word(prologue->binary, right->bytes, size);

	if (!a || !b || b->kind != FETCH_CONSTANT || transfer->to.size != size)
		return NULL;

	u64 number = size == sizeof(u32) ? (s32)b->number : b->number;
	return fetch_with(prologue->binary->probes, ops[transfer->op], a,
			  (s64)(transfer->op == TRANSFER_SUBTRACT ? -number : number));
}

static bool is_on_stack(const struct prologue *prologue, const struct contents *contents)
{
	const struct fetch *root = contents->bytes[0].is_in_memory ? NULL : contents->bytes[0].base;

	while (root && root->kind == FETCH_BINARY)
		root = root->left;
	return register_of_fetch(root) == prologue->abi->sp;
}

static struct contents evaluate(const struct prologue *prologue, const struct transfer *transfer)
{
	struct contents left = read_operand(prologue, &transfer->left), result = { 0 };

	if (transfer->op == TRANSFER_COPY && transfer->left.kind != OPERAND_UNKNOWN) {
		for (u32 i = transfer->left.size; i < VECTOR_SIZE; i++)
			left.bytes[i] = zero_byte(prologue);
	}
	if (transfer->op <= TRANSFER_COPY_SIGNED)
		return left;

	struct contents right = read_operand(prologue, &transfer->right);
	bool is_sum = transfer->op == TRANSFER_ADD || transfer->op == TRANSFER_SUBTRACT;
	if (move_bytes(prologue, transfer, &left, &right, &result) &&
	    !(transfer->op == TRANSFER_AND && is_on_stack(prologue, &left)))
		return result;

	const struct fetch *word = is_sum || is_on_stack(prologue, &left) ?
					   compute_word(prologue, transfer, &left, &right) :
					   NULL;
	return word ? contents_of_word(word) : result;
}

static void write_register(struct prologue *prologue, const struct transfer *transfer,
			   const struct contents *value)
{
	const struct transfer_operand *to = &transfer->to;
	struct contents contents;

	if (to->number >= ALL_REGISTER_COUNT)
		return;
	for (u32 i = 0; i < VECTOR_SIZE; i++) {
		if (i - to->offset < to->size && i >= to->offset)
			contents.bytes[i] = value->bytes[i - to->offset];
		else if (transfer->keeps_rest)
			contents.bytes[i] = prologue_register_byte(prologue, to->number, i);
		else
			contents.bytes[i] = zero_byte(prologue);
	}
	prologue->path.registers[to->number] = contents;
	prologue->path.changed |= register_bit(to->number);

	struct symbolic_byte first = contents.bytes[0];
	u32 last = prologue->abi->word_size - 1, source = register_of_fetch(first.base);
	if (source != TC_NO_REGISTER && source != to->number &&
	    first.is_in_memory == (source == prologue->abi->sp) &&
	    byte_equal(contents.bytes[last], byte_plus(first, (s32)last)))
		prologue->argument_holders |= register_bit(to->number);
}

static void write_memory(struct prologue *prologue, struct store store)
{
	VEC_PUSH(&prologue->stores, store);
	for (u32 i = 0; store.memory.base && !store.is_push && i < store.size; i++) {
		struct symbolic_byte memory = byte_plus(store.memory, (s32)i), first;
		struct symbolic_byte byte =
			i < VECTOR_SIZE ? store.contents.bytes[i] : (struct symbolic_byte){ 0 };

		/* Changing a part of a word writes the rest back as it was. */
		if (!byte_is_in_own_frame(prologue->binary, byte) && !byte_equal(byte, memory) &&
		    !prologue_first_store(prologue, memory, &first))
			table_put(&prologue->first_stores, &memory, sizeof(memory),
				  arena_memdup(&prologue->arena, &byte, sizeof(byte)));
	}
}

static void forget(struct prologue *prologue, u64 registers)
{
	for (u32 i = 0; i < ALL_REGISTER_COUNT; i++) {
		if (registers & register_bit(i))
			prologue->path.registers[i] = (struct contents){ 0 };
	}
	prologue->path.changed |= registers;
}

static void execute(struct prologue *prologue, const struct semantics *semantics)
{
	struct store results[MAX_TRANSFERS];
	u64 others = semantics->written;

	for (u32 i = 0; i < semantics->transfer_count; i++) {
		const struct transfer *transfer = &semantics->transfers[i];

		results[i] = (struct store){ .size = transfer->to.size,
					     .is_push = transfer->is_push,
					     .contents = evaluate(prologue, transfer) };
		if (transfer->to.kind == OPERAND_MEMORY)
			results[i].memory = address_of(prologue, &transfer->to);
	}
	for (u32 i = 0; i < semantics->transfer_count; i++) {
		const struct transfer *transfer = &semantics->transfers[i];

		if (transfer->to.kind == OPERAND_MEMORY) {
			write_memory(prologue, results[i]);
		} else {
			write_register(prologue, transfer, &results[i].contents);
			others &= ~register_bit(transfer->to.number);
		}
	}
	forget(prologue, others);
	if (semantics->written & register_bit(prologue->abi->sp))
		prologue->path.sp_written_at = semantics->instruction.address;
}

/* A large frame is made by `mov $SIZE, %eax; call __rust_probestack; sub %rax, %rsp`. */
static bool probes_stack(const struct prologue *prologue, const struct instruction *call)
{
	struct semantics next;

	return semantics_at(prologue->binary, call->address + call->size, &next) &&
	       next.transfers[0].op == TRANSFER_SUBTRACT &&
	       next.transfers[0].to.number == prologue->abi->sp &&
	       next.transfers[0].right.kind == OPERAND_REGISTER;
}

/*
 * False if the path ends there. Code reads no register that a callee may have clobbered, so only
 * those for results are forgotten.
 */
static bool pass_call(struct prologue *prologue, const struct instruction *call)
{
	u64 results = 3ULL | 15ULL << FIRST_VECTOR;

	if (prologue->abi->machine == TC_MACHINE_X86_64 && probes_stack(prologue, call))
		return true;
	/* There a callee may also pop its arguments. */
	if (prologue->abi->machine == TC_MACHINE_I386)
		results =
			register_bit(DWARF_EAX) | register_bit(DWARF_EDX) | register_bit(DWARF_ESP);
	if (is_built_by_go(prologue->binary->file))
		results = ~register_bit(prologue->abi->sp);
	forget(prologue, results);
	return prologue->goal.kind != GOAL_ADDRESS_BEFORE_CALLS;
}

static void follow(struct prologue *prologue, u32 address, u32 depth);

/* Tries what follows a conditional jump. The state is then as before, unless that has arrived. */
static void follow_untaken(struct prologue *prologue, const struct instruction *jump, u32 depth)
{
	AUTO(freep) struct path *saved = NEW(struct path);
	size_t store_count = prologue->stores.count;
	u32 sp_written_at = prologue->path.sp_written_at;

	*saved = prologue->path;
	/* A loop that touches each page of a large frame is seen to go round only once. */
	if (jump->target <= sp_written_at && sp_written_at < jump->address)
		forget(prologue, register_bit(prologue->abi->sp));
	follow(prologue, jump->address + jump->size, depth + 1);
	if (!prologue->has_arrived) {
		prologue->path = *saved;
		prologue->stores.count = store_count;
	}
}

static bool may_visit(struct prologue *prologue, u32 address)
{
	return address >= prologue->start && address < prologue->end &&
	       prologue->visited.count < MAX_INSTRUCTIONS &&
	       !table_put(&prologue->visited, &address, sizeof(address), prologue);
}

static void follow(struct prologue *prologue, u32 address, u32 depth)
{
	const struct prologue_goal *goal = &prologue->goal;
	struct semantics semantics;
	const struct instruction *instruction = &semantics.instruction;

	while (!prologue->has_arrived && may_visit(prologue, address) &&
	       semantics_at(prologue->binary, address, &semantics)) {
		prologue->has_arrived = goal->kind == GOAL_RETURN ?
						instruction->flow == FLOW_RETURN :
						goal->kind && address == goal->address.value;
		if (prologue->has_arrived)
			return;
		execute(prologue, &semantics);
		address += instruction->size;

		switch (instruction->flow) {
		case FLOW_ON:
		case FLOW_NOP:
			break;
		case FLOW_CALL:
			if (!pass_call(prologue, instruction))
				return;
			break;
		case FLOW_JUMP:
			if (instruction->condition && depth < MAX_BRANCH_DEPTH)
				follow_untaken(prologue, instruction, depth);
			address = instruction->target;
			break;
		default:
			return;
		}
	}
}

struct prologue *prologue_follow(struct binary *binary, struct object_address entry,
				 struct prologue_goal goal)
{
	struct prologue *prologue = NEW(struct prologue);
	const struct symbol *symbol = symbols_function_at(&binary->symbols, entry);

	prologue->binary = binary;
	prologue->abi = binary_abi(binary);
	prologue->goal = goal;
	prologue->start = entry.value;
	prologue->end = symbol && symbol->size ? symbol->address.value + symbol->size : U32_MAX;
	follow(prologue, entry.value, 0);
	return prologue;
}
