// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Whatever the rules, the registers and the stack hold, a walk ends soon and with a reason, and
 * all its frames but the first lie in code. The same holds for the walk of a snapshot, and
 * the step cache changes nothing.
 */
#include "runtime/stack/snapshot.h"
#include "tests/fuzz/support/fuzz.h"
#include "tests/unit/support/walk_host.h"

enum { CODE = 0x400000, CODE_SIZE = 256, CODE_KINDS = 4, STACK = 0x7000000 };
enum { RULES = 16, REGISTERS = 32, STACK_WORDS = 256, MAX_DEPTH = 24, MAX_READS_PER_FRAME = 16 };

/* Words are coded so that most of them are pointers: see decode(). */
static struct input {
	u8 machine, flags, max_depth, reserved;
	u16 pc, sp, second_sp, stack_base;
	u16 registers[REGISTERS], stack[STACK_WORDS];
	struct tc_rule rules[RULES - 1];
} input;

enum { IN_SYSTEM_CALL = 1, IS_RETURN = 2, IS_DIVERTED = 4, HAS_SECOND_STACK = 8 };

/* A rule for each 16 bytes of code. */
static struct {
	u8 header[sizeof(struct tc_unwind_table)];
	struct tc_rule rules[RULES];
	u32 index[2];
	struct tc_row rows[RULES];
} table;

static u32 reads;

static u64 decode(u16 word)
{
	u64 rest = word >> 2;

	switch (word % 4) {
	case 0:
		return CODE + rest % (CODE_KINDS * CODE_SIZE + 2);
	case 1:
		return STACK + rest % (2 * STACK_WORDS + 2) * 4;
	case 2:
		return -rest;
	default:
		return rest << (rest % 64);
	}
}

static bool read_word(const struct tc_cached_walk_host *host, u64 address, u64 *ret)
{
	u64 index = (address - STACK) / tc_machine_registers(input.machine).word_size;

	reads++;
	if (index >= STACK_WORDS)
		return false;
	*ret = decode(input.stack[index]);
	return true;
}

static bool read_stack(struct tc_walk *walk, u64 address, u64 *ret)
{
	return read_word(NULL, address, ret);
}

/* Code with a table, code without one, and code whose table is pending or unavailable. */
static bool locate_code(void *mappings, u64 address, struct tc_code *ret)
{
	static const enum tc_code_state states[CODE_KINDS] = { TC_CODE_KNOWN, TC_CODE_KNOWN,
							       TC_CODE_PENDING,
							       TC_CODE_UNAVAILABLE };
	u64 kind = (address - CODE) / CODE_SIZE, start = CODE + kind * CODE_SIZE;

	if (kind >= CODE_KINDS)
		return false;
	*ret = (struct tc_code){ .start = start,
				 .size = CODE_SIZE,
				 .offset_bias = start,
				 .table_bias = start,
				 .table = kind ? NULL : (const void *)&table,
				 .id = 2 + kind,
				 .kind = kind == 1 ? TC_FRAME_GENERATED : TC_FRAME_USER,
				 .state = states[kind] };
	return true;
}

static bool read_register(struct tc_walk *walk, u32 number, u64 *ret)
{
	if (number < REGISTERS)
		*ret = decode(input.registers[number]);
	return number < REGISTERS;
}

static bool follows_call(struct tc_walk *walk, u64 address)
{
	return address % 4;
}

static u64 recover_address(struct tc_walk *walk, u64 slot, u64 address)
{
	return address == U64_MAX ? CODE + slot % CODE_SIZE : address;
}

static const struct tc_walk_ops ops = { .read = read_stack,
					.locate = locate,
					.read_register = read_register,
					.follows_call = follows_call,
					.recover_address = recover_address };

/* Returns whether the module would accept it. */
static bool make_table(void)
{
	const struct tc_unwind_table header = { .magic = TC_UNWIND_MAGIC,
						.machine = input.machine,
						.block_shift = 8,
						.rule_count = RULES,
						.block_count = 1,
						.row_count = RULES };

	memcpy(table.header, &header, sizeof(header));
	table.index[1] = RULES;
	for (u32 i = 1; i < RULES; i++) {
		struct tc_rule *rule = &table.rules[i];

		*rule = input.rules[i - 1];
		rule->cfa_kind %= TC_CFA_KIND_COUNT;
		rule->ra_kind %= TC_SAVE_KIND_COUNT;
		rule->fp_kind %= TC_SAVE_KIND_COUNT;
		rule->aux_kind %= TC_SAVE_KIND_COUNT;
		table.rows[i] = (struct tc_row){ .start = 16 * i, .rule = i };
	}
	return !tc_unwind_table_check(&table, sizeof(table));
}

static void require_sound(const struct tc_walk *walk, enum tc_stack_end end)
{
	require(end < TC_END_COUNT);
	require(walk->depth >= 1 && walk->depth <= walk->max_depth);
	require(end != TC_END_DEPTH || walk->depth == walk->max_depth);
	for (u32 i = 1; i < walk->depth; i++)
		require(walk->frames[i].pc - CODE <= CODE_KINDS * CODE_SIZE);
}

/* Once while the cache learns, and once afterwards. */
static void require_same_with_cache(const struct tc_walk *plain, const struct tc_walk_start *start,
				    enum tc_stack_end end)
{
	static struct tc_step_cache steps;
	AUTO(freep) struct tc_frame *frames = xzalloc(plain->max_depth * sizeof(*frames));
	struct tc_walk_ops cached_ops = ops;

	cached_ops.walk_cached = walk_cached;
	memset(&steps, 0, sizeof(steps));
	for (int pass = 0; pass < 2; pass++) {
		struct tc_walk walk = { .ops = &cached_ops,
					.steps = &steps,
					.is_diverted = plain->is_diverted,
					.frames = frames,
					.max_depth = plain->max_depth };

		require(tc_walk(&walk, start) == end && walk.depth == plain->depth, "pass %d",
			pass);
		require(!memcmp(frames, plain->frames, walk.depth * sizeof(*frames)), "pass %d",
			pass);
	}
}

static void walk_snapshot(struct tc_walk *walk, const struct tc_walk_start *start)
{
	static u64 room[TC_SNAPSHOT_MAX_SIZE / sizeof(u64)];
	const struct tc_stack_span spans[] = { { start->sp, STACK + 8 * STACK_WORDS },
					       { decode(input.second_sp), U64_MAX } };
	struct tc_snapshot *snapshot = (struct tc_snapshot *)room;

	tc_snapshot_take(snapshot, walk, start, spans, input.flags & HAS_SECOND_STACK ? 2 : 1);

	AUTO(freep) void *exact = xmemdup(snapshot, tc_snapshot_size(snapshot));
	struct tc_snapshot_walk replay = {
		.walk = { .frames = walk->frames, .max_depth = walk->max_depth },
		.snapshot = exact,
		.locate = locate_code,
	};
	require_sound(&replay.walk, tc_snapshot_walk(&replay));
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	take_bytes(&data, &size, &input, sizeof(input));
	input.machine %= TC_MACHINE_COUNT;
	if (!make_table())
		return 0;

	u32 max_depth = 1 + input.max_depth % MAX_DEPTH;
	AUTO(freep) struct tc_frame *frames = xzalloc(max_depth * sizeof(*frames));
	struct tc_walk walk = { .ops = &ops,
				.is_diverted = input.flags & IS_DIVERTED,
				.frames = frames,
				.max_depth = max_depth };
	const struct tc_walk_start start = { .machine = input.machine,
					     .pc = decode(input.pc),
					     .sp = decode(input.sp),
					     .stack_base = decode(input.stack_base),
					     .in_system_call = input.flags & IN_SYSTEM_CALL,
					     .is_return = input.flags & IS_RETURN };

	reads = 0;
	enum tc_stack_end end = tc_walk(&walk, &start);
	require_sound(&walk, end);
	require(reads <= MAX_READS_PER_FRAME * walk.depth);
	if (input.machine != TC_MACHINE_I386)
		require_same_with_cache(&walk, &start, end);
	walk_snapshot(&walk, &start);
	return 0;
}
