// SPDX-License-Identifier: GPL-2.0-or-later
/* The walker, snapshots and the table check, on a made-up program with hand-written rules. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/alloc.h"
#include "runtime/stack/snapshot.h"
#include "tests/unit/support/walk_host.h"

enum {
	CODE = 0x400000,
	GENERATED = 0x500000,
	STACK = 0x7000000,
	STACK_WORDS = 512,
	MAX_DEPTH = 16
};
enum { RBX = 3, RDI = 5, RBP = 6, RSP = 7, R10 = 10 };

/* Each has 16 bytes of code, and the rule of its number. */
enum function {
	NO_CFI,
	PLAIN,
	WITH_FRAME,
	REALIGNED,
	IN_R10,
	POPPED,
	SIGRETURN,
	ENTRY,
	ODD,
	SAVES_RBX,
	IN_RBX,
	ARM64_LEAF,
	ARM64_RECORD,
	ARM64_NO_RECORD,
	ARM64_SIGRETURN,
	FUNCTIONS
};

static const struct tc_rule rules[FUNCTIONS] = {
	[PLAIN] = { .cfa_kind = TC_CFA_REGISTER,
		    .cfa_register = RSP,
		    .cfa_offset = 24,
		    .ra_kind = TC_SAVE_AT_CFA,
		    .ra_offset = -8 },
	[WITH_FRAME] = { .cfa_kind = TC_CFA_REGISTER,
			 .cfa_register = RBP,
			 .cfa_offset = 16,
			 .ra_kind = TC_SAVE_AT_CFA,
			 .ra_offset = -8,
			 .fp_kind = TC_SAVE_AT_CFA,
			 .fp_offset = -16 },
	[REALIGNED] = { .cfa_kind = TC_CFA_LOADED,
			.cfa_register = RBP,
			.cfa_offset = -8,
			.ra_kind = TC_SAVE_AT_CFA,
			.ra_offset = -8,
			.fp_kind = TC_SAVE_AT_FP },
	[IN_R10] = { .cfa_kind = TC_CFA_REGISTER,
		     .cfa_register = R10,
		     .ra_kind = TC_SAVE_AT_CFA,
		     .ra_offset = -8 },
	[POPPED] = { .cfa_kind = TC_CFA_REGISTER,
		     .cfa_register = RSP,
		     .ra_kind = TC_SAVE_IN_REGISTER,
		     .ra_offset = RDI },
	[SIGRETURN] = { .cfa_kind = TC_CFA_LOADED,
			.cfa_register = RSP,
			.cfa_offset = 160,
			.ra_kind = TC_SAVE_AT_SP,
			.ra_offset = 168,
			.flags = TC_RULE_SIGNAL },
	[ENTRY] = { .cfa_kind = TC_CFA_REGISTER,
		    .cfa_register = RSP,
		    .ra_kind = TC_SAVE_UNDEFINED },
	[ODD] = { .cfa_kind = TC_CFA_UNSUPPORTED },
	[SAVES_RBX] = { .cfa_kind = TC_CFA_REGISTER,
			.cfa_register = RSP,
			.cfa_offset = 24,
			.ra_kind = TC_SAVE_AT_CFA,
			.ra_offset = -8,
			.fp_kind = TC_SAVE_AT_CFA,
			.fp_offset = -16,
			.aux_kind = TC_SAVE_AT_CFA,
			.aux_offset = -24 },
	[IN_RBX] = { .cfa_kind = TC_CFA_REGISTER,
		     .cfa_register = RBX,
		     .cfa_offset = 16,
		     .ra_kind = TC_SAVE_AT_CFA,
		     .ra_offset = -8 },
	[ARM64_LEAF] = { .cfa_kind = TC_CFA_REGISTER,
			 .cfa_register = TC_ARM64_SP,
			 .ra_kind = TC_SAVE_IN_REGISTER,
			 .ra_offset = TC_ARM64_LR },
	[ARM64_RECORD] = { .cfa_kind = TC_CFA_REGISTER,
			   .cfa_register = TC_ARM64_SP,
			   .cfa_offset = 48,
			   .ra_kind = TC_SAVE_AT_CFA,
			   .ra_offset = -24,
			   .fp_kind = TC_SAVE_AT_CFA,
			   .fp_offset = -32,
			   .flags = TC_RULE_SIGNED_RETURN },
	[ARM64_NO_RECORD] = { .cfa_kind = TC_CFA_REGISTER,
			      .cfa_register = TC_ARM64_SP,
			      .cfa_offset = 16,
			      .ra_kind = TC_SAVE_AT_CFA,
			      .ra_offset = -16 },
	[ARM64_SIGRETURN] = { .cfa_kind = TC_CFA_LOADED,
			      .cfa_register = TC_ARM64_SP,
			      .cfa_offset = 560,
			      .ra_kind = TC_SAVE_AT_SP,
			      .ra_offset = 568,
			      .flags = TC_RULE_SIGNAL },
};

struct flat_table {
	u8 header[sizeof(struct tc_unwind_table)];
	struct tc_rule rules[FUNCTIONS];
	u32 index[2];
	struct tc_row rows[FUNCTIONS];
};

static struct program {
	struct tc_walk walk;
	struct tc_walk_start start;
	struct tc_frame frames[MAX_DEPTH];
	struct flat_table table;
	enum tc_code_state state;
	struct tc_step_cache steps;
	u32 reads; /* by the general walker */
	u64 registers[TC_SNAPSHOT_REGISTERS], stack[STACK_WORDS];
} program;

static u64 in(enum function function)
{
	return CODE + 16 * (u64)function + 8;
}

static u64 word(u32 index)
{
	return STACK + 8 * (u64)index;
}

static bool read_word(const struct tc_cached_walk_host *host, u64 address, u64 *ret)
{
	if (address - STACK >= sizeof(program.stack) || address % 8)
		return false;
	*ret = program.stack[(address - STACK) / 8];
	return true;
}

static bool read_stack(struct tc_walk *walk, u64 address, u64 *ret)
{
	program.reads++;
	return read_word(NULL, address, ret);
}

static bool locate_code(void *mappings, u64 address, struct tc_code *ret)
{
	if (address - GENERATED < 256)
		*ret = (struct tc_code){
			.start = GENERATED, .size = 256, .id = 9, .kind = TC_FRAME_GENERATED
		};
	else if (address - CODE < 256)
		*ret = (struct tc_code){ .start = CODE,
					 .size = 256,
					 .offset_bias = CODE,
					 .table_bias = CODE,
					 .id = 9,
					 .kind = TC_FRAME_USER,
					 .table = program.state == TC_CODE_KNOWN ?
							  (void *)&program.table :
							  NULL,
					 .state = program.state };
	else
		return false;
	return true;
}

static bool read_register(struct tc_walk *walk, u32 number, u64 *ret)
{
	*ret = program.registers[number % TC_SNAPSHOT_REGISTERS];
	return true;
}

static bool follows_call(struct tc_walk *walk, u64 address)
{
	return address % 16 == 8;
}

static const struct tc_walk_ops ops = { .read = read_stack,
					.locate = locate,
					.read_register = read_register,
					.follows_call = follows_call };
static const struct tc_walk_ops striding_ops = { read_stack, locate, read_register, follows_call,
						 .walk_cached = walk_cached };

static int setup(void **state)
{
	const struct tc_unwind_table header = { .magic = TC_UNWIND_MAGIC,
						.block_shift = 8,
						.rule_count = FUNCTIONS,
						.block_count = 1,
						.row_count = FUNCTIONS };

	program = (struct program){ .start.sp = STACK, .table.index = { 0, FUNCTIONS } };
	memcpy(program.table.header, &header, sizeof(header));
	memcpy(program.table.rules, rules, sizeof(rules));
	for (u32 i = 0; i < FUNCTIONS; i++)
		program.table.rows[i] = (struct tc_row){ .start = 16 * i, .rule = i };
	return 0;
}

static void expect_same_with_cache(enum tc_stack_end end)
{
	struct tc_frame frames[MAX_DEPTH];
	struct tc_walk walk = { .ops = &striding_ops,
				.steps = &program.steps,
				.frames = frames,
				.max_depth = MAX_DEPTH };

	program.reads = 0;
	assert_int_equal(tc_walk(&walk, &program.start), end);
	assert_int_equal(walk.depth, program.walk.depth);
	assert_memory_equal(frames, program.frames, walk.depth * sizeof(frames[0]));
}

/* Also checks that the step cache changes nothing, neither while it learns nor afterwards. */
static enum tc_stack_end walk_from(u64 pc)
{
	enum tc_stack_end end;

	program.walk =
		(struct tc_walk){ .ops = &ops, .frames = program.frames, .max_depth = MAX_DEPTH };
	program.start.pc = pc;
	end = tc_walk(&program.walk, &program.start);
	for (u32 i = 0; i < 2 && program.state == TC_CODE_KNOWN; i++)
		expect_same_with_cache(end);
	return end;
}

/* Takes a snapshot as if no table were loaded. The caller frees it. */
static struct tc_snapshot *snapshot_from(u64 pc)
{
	const struct tc_stack_span span = { .sp = program.start.sp, .top = word(STACK_WORDS + 8) };
	struct tc_snapshot *snapshot = xzalloc(TC_SNAPSHOT_MAX_SIZE);

	program.state = TC_CODE_PENDING;
	walk_from(pc);
	tc_snapshot_take(snapshot, &program.walk, &program.start, &span, 1);
	program.state = TC_CODE_KNOWN;
	return snapshot;
}

/* Checks the live walk, and that a snapshot gives the very same frames. */
static void expect_walk(enum tc_stack_end end, const u64 *pcs, u32 depth)
{
	struct tc_snapshot *snapshot = snapshot_from(pcs[0]);
	struct tc_frame frames[MAX_DEPTH];
	struct tc_snapshot_walk replay = { .walk = { .frames = frames, .max_depth = MAX_DEPTH },
					   .snapshot = snapshot,
					   .locate = locate_code };

	assert_int_equal(walk_from(pcs[0]), end);
	assert_int_equal(program.walk.depth, depth);
	for (u32 i = 0; i < depth; i++)
		assert_int_equal(program.frames[i].pc, pcs[i]);

	assert_int_equal(tc_snapshot_walk(&replay), end);
	assert_int_equal(replay.walk.depth, depth);
	assert_memory_equal(frames, program.frames, depth * sizeof(frames[0]));
	free(snapshot);
}

#define EXPECT(end, ...)                                        \
	expect_walk(TC_END_##end, (const u64[]){ __VA_ARGS__ }, \
		    sizeof((u64[]){ __VA_ARGS__ }) / sizeof(u64))

static void follows_stack_and_frame_pointers(void **state)
{
	program.stack[2] = in(REALIGNED);
	program.registers[RBP] = word(8);
	program.stack[7] = word(20);
	program.stack[8] = word(30);
	program.stack[19] = in(WITH_FRAME);
	program.stack[31] = in(ENTRY);
	EXPECT(COMPLETE, in(PLAIN), in(REALIGNED), in(WITH_FRAME), in(ENTRY));
	assert_false(program.frames[0].is_return);
	assert_true(program.frames[1].is_return);
	assert_int_equal(program.frames[1].offset, in(REALIGNED)-CODE);
}

static void looks_a_return_address_up_one_byte_back(void **state)
{
	program.stack[2] = CODE + 16 * ODD;
	EXPECT(COMPLETE, in(PLAIN), CODE + 16 * ODD);
	EXPECT(UNSUPPORTED, CODE + 16 * ODD);
}

static void scratch_registers_are_known_only_where_it_was_interrupted(void **state)
{
	program.registers[RDI] = in(IN_R10);
	program.registers[R10] = word(4);
	program.stack[3] = in(ENTRY);
	EXPECT(COMPLETE, in(IN_R10), in(ENTRY));
	EXPECT(LOST_REGISTER, in(POPPED), in(IN_R10));
}

static void signal_frame_gives_back_every_register(void **state)
{
	/* The kernel's struct ucontext has r8 at word 5, and then r9, r10, ..., rsp and rip. */
	program.start.sp = word(100);
	program.stack[102] = CODE + 16 * SIGRETURN + 1;
	program.stack[103 + 7] = word(300);
	program.stack[103 + 20] = word(290);
	program.stack[103 + 21] = CODE + 16 * IN_R10;
	program.stack[299] = in(ENTRY);
	EXPECT(COMPLETE, in(PLAIN), CODE + 16 * SIGRETURN + 1, CODE + 16 * IN_R10, in(ENTRY));
	assert_false(program.frames[1].is_return);
	assert_false(program.frames[2].is_return);
}

static void frame_pointer_must_lead_to_a_return_address(void **state)
{
	program.registers[RBP] = word(4);
	program.stack[5] = in(ENTRY);
	EXPECT(COMPLETE, GENERATED + 1, in(ENTRY));
	assert_int_equal(program.frames[1].found_by, TC_FOUND_BY_FRAME_POINTER);
	assert_int_equal(program.frames[0].kind, TC_FRAME_GENERATED);
	assert_int_equal(tc_frame_mapped_object(&program.frames[0]), TC_MAPPED_OBJECT_NONE);

	program.stack[5] = in(ENTRY) + 1;
	EXPECT(NO_CFI, GENERATED + 1);
}

static void each_failure_has_its_reason(void **state)
{
	program.stack[2] = 0x4141414141414141;
	EXPECT(BAD_RETURN, in(PLAIN));

	program.start.sp = word(10);
	program.registers[RBP] = word(2);
	assert_int_equal(walk_from(in(WITH_FRAME)), TC_END_STUCK);
	program.start.sp = word(STACK_WORDS - 1);
	EXPECT(UNREADABLE, in(PLAIN));
	program.state = TC_CODE_PENDING;
	assert_int_equal(walk_from(in(PLAIN)), TC_END_PENDING);
	program.state = TC_CODE_UNAVAILABLE;
	assert_int_equal(walk_from(in(PLAIN)), TC_END_NO_TABLE);
}

static void depth_limit_is_stated_only_if_frames_are_left(void **state)
{
	for (u32 i = 0; i < STACK_WORDS; i++)
		program.stack[i] = in(PLAIN);
	assert_int_equal(walk_from(in(PLAIN)), TC_END_DEPTH);
	assert_int_equal(program.walk.depth, MAX_DEPTH);

	program.stack[3 * (MAX_DEPTH - 1) - 1] = in(ENTRY);
	assert_int_equal(walk_from(in(PLAIN)), TC_END_COMPLETE);
	assert_int_equal(program.walk.depth, MAX_DEPTH);
}

static void cached_steps_need_no_general_step(void **state)
{
	program.stack[2] = in(SAVES_RBX);
	program.stack[4] = word(10);
	program.stack[5] = in(WITH_FRAME);
	program.stack[11] = in(ENTRY);
	assert_int_equal(walk_from(in(PLAIN)), TC_END_COMPLETE);
	assert_int_equal(program.walk.depth, 4);
	assert_int_equal(program.reads, 0);
}

static void auxiliary_register_outlasts_cached_steps(void **state)
{
	program.stack[2] = in(SAVES_RBX);
	program.stack[3] = word(10);
	program.stack[5] = in(IN_RBX);
	program.stack[11] = in(ENTRY);
	EXPECT(COMPLETE, in(PLAIN), in(SAVES_RBX), in(IN_RBX), in(ENTRY));
}

static void snapshots_ignore_data(void **state)
{
	program.stack[2] = in(ENTRY);
	struct tc_snapshot *first = snapshot_from(in(PLAIN));

	program.stack[0] = program.registers[RDI] = 12345;
	struct tc_snapshot *second = snapshot_from(in(PLAIN));

	assert_int_equal(first->count, 3); /* the word, and a gap on either side of the stack */
	assert_memory_equal(first, second, tc_snapshot_size(first));
	free(first);
	free(second);
}

static u64 random_word(unsigned int *seed)
{
	u64 value = rand_r(seed);

	if (value % 8 == 0)
		return value << 33 | rand_r(seed);
	return value % 2 ? in(value / 8 % FUNCTIONS) : word(value / 8 % STACK_WORDS);
}

static void any_stack_ends_with_a_reason_and_only_frames_in_code(void **state)
{
	unsigned int seed = 1;

	for (u32 round = 0; round < 5000; round++) {
		struct tc_code code;

		for (u32 i = 0; i < STACK_WORDS; i++)
			program.stack[i] = random_word(&seed);
		for (u32 i = 0; i < TC_SNAPSHOT_REGISTERS; i++)
			program.registers[i] = random_word(&seed);
		assert_in_range(walk_from(in(round % FUNCTIONS)), 0, TC_END_COUNT - 1);
		assert_in_range(program.walk.depth, 1, MAX_DEPTH);
		for (u32 i = 0; i < program.walk.depth; i++)
			assert_true(locate_code(NULL, program.frames[i].pc, &code));
	}
}

/* Under AddressSanitizer, a lookup that leaves the table ends the test. */
static void a_table_that_passes_the_check_is_safe(void **state)
{
	const size_t size = sizeof(program.table);
	unsigned int seed = 1;
	u32 refused = 0;

	assert_null(tc_unwind_table_check(&program.table, size));
	assert_non_null(tc_unwind_table_check(&program.table, size - 1));
	for (u32 round = 0; round < 20000; round++) {
		u8 *bytes = xmemdup(&program.table, size);
		const struct tc_unwind_table *table = (const void *)bytes;

		bytes[rand_r(&seed) % size] = rand_r(&seed);
		if (tc_unwind_table_check(table, size))
			refused++;
		else
			for (u32 address = 0; address < 1024; address += 7)
				assert_in_range(tc_unwind_find(table, address)->cfa_kind, 0,
						TC_CFA_KIND_COUNT - 1);
		free(bytes);
	}
	assert_int_not_equal(refused, 0);
}

/* The encodings are the assembler's. */
static void recognises_calls(void **state)
{
	static const char *const calls[] = {
		"\x90\x90\x90\xe8\x10\x20\x30\x40", /* call rel32 */
		"\x90\x90\x90\x90\x90\x41\xff\xd3", /* call *%r11 */
		"\x90\x90\x90\x90\x90\xff\x50\x08", /* call *8(%rax) */
		"\x90\x90\x90\x90\xff\x54\x24\x08", /* call *8(%rsp) */
		"\x90\x90\xff\x15\x10\x20\x30\x40", /* call *disp32(%rip) */
		"\x90\xff\x14\xc5\x10\x20\x30\x40", /* call *disp32(,%rax,8) */
	};
	static const char *const others[] = {
		"\x90\x90\x90\xe9\x10\x20\x30\x40", /* jmp rel32 */
		"\x90\x90\x90\x90\x90\x90\xff\xe0", /* jmp *%rax */
		"\x90\x90\x90\x90\x90\xff\xd0\xc3", /* call *%rax; ret */
	};

	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		assert_true(tc_ends_in_call(TC_MACHINE_X86_64, (const u8 *)calls[i]));
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		assert_false(tc_ends_in_call(TC_MACHINE_X86_64, (const u8 *)others[i]));
}

static void be_arm64(void)
{
	program.table.header[offsetof(struct tc_unwind_table, machine)] = TC_MACHINE_ARM64;
	program.start.machine = TC_MACHINE_ARM64;
	program.start.address_bits = 48;
}

static u64 signed_in(enum function function)
{
	return in(function) | 0x2bULL << 48;
}

static void arm64_strips_signed_returns_and_leaves_a_leaf_by_its_link(void **state)
{
	const u64 pcs[] = { in(ARM64_LEAF), in(ARM64_RECORD), in(ARM64_RECORD), in(ENTRY) };

	be_arm64();
	program.registers[TC_ARM64_LR] = signed_in(ARM64_RECORD);
	program.stack[3] = signed_in(ARM64_RECORD);
	program.stack[9] = signed_in(ENTRY);
	expect_walk(TC_END_COMPLETE, pcs, ARRAY_SIZE(pcs));
}

/* The kernel's signal frame has x0 at word 39, and then x1 to x30, sp and pc. */
static void arm64_takes_an_interrupted_leaf_s_link_from_the_signal_frame(void **state)
{
	const u64 pcs[] = { in(ARM64_LEAF), in(ARM64_SIGRETURN), in(ARM64_LEAF), in(ENTRY) };

	be_arm64();
	program.registers[TC_ARM64_LR] = in(ARM64_SIGRETURN);
	program.stack[69] = signed_in(ENTRY);
	program.stack[70] = word(100);
	program.stack[71] = in(ARM64_LEAF);
	expect_walk(TC_END_COMPLETE, pcs, ARRAY_SIZE(pcs));
}

static void arm64_finds_the_stack_pointer_again_after_generated_code(void **state)
{
	const u64 pcs[] = { GENERATED + 4, in(ARM64_RECORD), in(ENTRY) };

	be_arm64();
	program.stack[23] = in(ENTRY);

	/* With a record of its own, below its other data. */
	program.registers[TC_ARM64_LR] = GENERATED + 8;
	program.registers[TC_ARM64_FP] = word(0);
	program.stack[0] = word(22);
	program.stack[1] = in(ARM64_RECORD);
	program.stack[5] = in(ARM64_LEAF);
	expect_walk(TC_END_COMPLETE, pcs, ARRAY_SIZE(pcs));

	/* Before it has made a call. */
	program.registers[TC_ARM64_LR] = in(ARM64_RECORD);
	expect_walk(TC_END_COMPLETE, pcs, ARRAY_SIZE(pcs));

	/* With no record. */
	program.registers[TC_ARM64_FP] = word(22);
	expect_walk(TC_END_COMPLETE, pcs, ARRAY_SIZE(pcs));
}

static void arm64_does_not_guess_the_stack_pointer(void **state)
{
	const u64 pcs[] = { GENERATED + 4, in(ARM64_NO_RECORD) };

	be_arm64();
	program.registers[TC_ARM64_FP] = word(0);
	program.stack[0] = word(22);
	program.stack[1] = in(ARM64_NO_RECORD);
	program.stack[2] = in(ENTRY);
	expect_walk(TC_END_LOST_REGISTER, pcs, ARRAY_SIZE(pcs));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(follows_stack_and_frame_pointers, setup),
		cmocka_unit_test_setup(arm64_strips_signed_returns_and_leaves_a_leaf_by_its_link,
				       setup),
		cmocka_unit_test_setup(arm64_takes_an_interrupted_leaf_s_link_from_the_signal_frame,
				       setup),
		cmocka_unit_test_setup(arm64_finds_the_stack_pointer_again_after_generated_code,
				       setup),
		cmocka_unit_test_setup(arm64_does_not_guess_the_stack_pointer, setup),
		cmocka_unit_test_setup(looks_a_return_address_up_one_byte_back, setup),
		cmocka_unit_test_setup(scratch_registers_are_known_only_where_it_was_interrupted,
				       setup),
		cmocka_unit_test_setup(signal_frame_gives_back_every_register, setup),
		cmocka_unit_test_setup(frame_pointer_must_lead_to_a_return_address, setup),
		cmocka_unit_test_setup(each_failure_has_its_reason, setup),
		cmocka_unit_test_setup(depth_limit_is_stated_only_if_frames_are_left, setup),
		cmocka_unit_test_setup(cached_steps_need_no_general_step, setup),
		cmocka_unit_test_setup(auxiliary_register_outlasts_cached_steps, setup),
		cmocka_unit_test_setup(snapshots_ignore_data, setup),
		cmocka_unit_test_setup(any_stack_ends_with_a_reason_and_only_frames_in_code, setup),
		cmocka_unit_test_setup(a_table_that_passes_the_check_is_safe, setup),
		cmocka_unit_test(recognises_calls),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
