// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The frame-pointer unwinder's reading of instructions, against Zydis and the compiler's CFI.
 *
 *	test_x86_scan [VMLINUX]		also checks a kernel that was built with frame pointers
 */
#include "runtime/stack/x86_scan.h"
#include "tests/unit/support/objects.h"
#include "translator/instruction/instruction.h"
#include "translator/object/cfi/compile.h"

#define INT3 0xcc
#define PUSHF 0x9c

struct text {
	struct tc_x86_text text;
	const u8 *bytes;
	u64 start, size;
	u64 frameless[3], probe;
	struct tc_step probe_step;
};

static void read_text(const struct tc_x86_text *text, u64 address, u8 *ret)
{
	const struct text *self = (const struct text *)text;
	const u64 offset = address - self->start;

	memset(ret, INT3, TC_X86_MAX_SIZE);
	if (offset < self->size)
		memcpy(ret, self->bytes + offset, min_t(u64, TC_X86_MAX_SIZE, self->size - offset));
}

static bool needs_no_frame(const struct tc_x86_text *text, u64 address)
{
	const u64 *frameless = ((const struct text *)text)->frameless;

	return address == frameless[0] || address == frameless[1] || address == frameless[2];
}

static bool find_probe(const struct tc_x86_text *text, u64 address, struct tc_step *ret)
{
	const struct text *self = (const struct text *)text;

	*ret = self->probe_step;
	return address == self->probe;
}

static struct text text_of(const void *bytes, u64 start, u64 size)
{
	return (struct text){ .text = { read_text, needs_no_frame, find_probe },
			      .bytes = bytes,
			      .start = start,
			      .size = size,
			      .frameless = { U64_MAX, U64_MAX, U64_MAX },
			      .probe = U64_MAX };
}

struct tally {
	u64 instructions, wrong_sizes, unknown, wrong;
};

struct program {
	struct elf_file *file;
	struct cfi_result cfi;
	struct text text;
};

static struct program open_program(const char *path, unsigned int flags)
{
	struct program program = {};
	struct object_address start;
	struct error error;
	Elf_Scn *section;
	Elf_Data *data;

	assert_succeeds(elf_file_open_path(&direct_opener, path, flags, &program.file, &error),
			&error);
	cfi_compile(program.file, &program.cfi);
	section = elf_file_section(program.file, ".text");
	assert_succeeds(elf_file_section_data(program.file, section, &data, &error), &error);
	assert_true(elf_file_relative(program.file, elf_file_section_address(program.file, section),
				      &start));
	program.text = text_of(data->d_buf, start.value, data->d_size);
	return program;
}

/* Where the CFI counts from the frame pointer, an epilogue pops that from the record. */
static bool agrees(struct tc_step step, struct tc_step truth)
{
	if (truth.kind == TC_STEP_FROM_FP)
		return step.fp_offset == truth.fp_offset;
	return step.kind == TC_STEP_FROM_SP && step.cfa_offset == truth.cfa_offset &&
	       (!step.fp_offset || step.fp_offset == truth.fp_offset);
}

static void check_step(const struct program *program, u32 at, struct tally *tally)
{
	const struct tc_rule *rule = tc_unwind_find((const void *)program->cfi.table.data, at);
	struct tc_step truth = tc_step_of_rule(rule, tc_machine_registers(TC_MACHINE_X86_64));
	bool is_guess;
	struct tc_step step = tc_x86_scan(&program->text.text, at, &is_guess);

	if (is_guess) {
		tally->unknown++;
	} else if (truth.kind <= TC_STEP_FROM_FP && !agrees(step, truth)) {
		print_message("%#llx: kind %u, CFA %u, fp %d, but the CFI has %u, %u, %d\n",
			      program->file->link_base.value + at, step.kind, step.cfa_offset,
			      step.fp_offset, truth.kind, truth.cfa_offset, truth.fp_offset);
		tally->wrong++;
	}
}

static void check_function(const struct program *program, const struct span *function,
			   bool checks_steps, struct tally *tally)
{
	struct instruction truth;
	bool is_reached = true, follows_pushf = false;

	for (u32 at = function->start; at < function->end; at += truth.size) {
		u8 bytes[TC_X86_MAX_SIZE];
		const struct machine_code code = { TC_MACHINE_X86_64, bytes, sizeof(bytes), at, 0 };
		struct tc_x86_instruction decoded;

		read_text(&program->text.text, at, bytes);
		if (!instruction_decode(&code, &truth))
			return;
		/* Padding never runs. */
		if (truth.flow == FLOW_TRAP || (!is_reached && truth.flow == FLOW_NOP)) {
			is_reached = false;
			continue;
		}
		is_reached = instruction_falls_through(&truth);
		tally->instructions++;
		tally->wrong_sizes += !tc_x86_decode(bytes, &decoded) || decoded.size != truth.size;
		/* The compiler writes no CFI for inline assembly. */
		if (checks_steps && !follows_pushf)
			check_step(program, at, tally);
		follows_pushf = bytes[0] == PUSHF;
	}
}

static struct tally check(struct program program, bool checks_steps)
{
	struct tally tally = {};

	VEC_FOR_EACH(function, &program.cfi.functions)
		check_function(&program, function, checks_steps, &tally);
	print_message("%s: %llu instructions, %llu wrong sizes, %llu steps unknown, %llu wrong\n",
		      program.file->path, tally.instructions, tally.wrong_sizes, tally.unknown,
		      tally.wrong);
	cfi_result_release(&program.cfi);
	elf_file_free(program.file);
	assert_true(tally.instructions > 1000);
	assert_int_equal(tally.wrong_sizes, 0);
	return tally;
}

/* It has the x87's, SSE's, AVX's and AVX-512's. */
static void instructions_have_their_sizes(void **state)
{
	check(open_program(LIBC, 0), false);
}

static void every_instruction_gets_its_compilers_step(void **state)
{
	struct tally tally = check(open_program(OBJECTS "frame_pointers.so", 0), true);

	assert_int_equal(tally.wrong, 0);
	assert_int_equal(tally.unknown, 0);
}

#define CODE(bytes) text_of(bytes, 0, sizeof(bytes) - 1)

static void assert_from_sp(const struct text *text, u64 pc, int cfa_offset, int fp_offset,
			   bool is_guess)
{
	bool was_guess;
	struct tc_step step = tc_x86_scan(&text->text, pc, &was_guess);

	assert_int_equal(step.kind, TC_STEP_FROM_SP);
	assert_int_equal(step.cfa_offset, cfa_offset);
	assert_int_equal(step.fp_offset, fp_offset);
	assert_int_equal(was_guess, is_guess);
}

static enum tc_step_kind kind_at(const struct text *text, u64 pc)
{
	bool is_guess;

	return tc_x86_scan(&text->text, pc, &is_guess).kind;
}

static void only_a_tracer_is_called_without_a_frame(void **state)
{
	/* call .+0x105; push %rbp; mov %rsp,%rbp */
	struct text text = CODE("\xe8\x00\x01\x00\x00\x55\x48\x89\xe5");

	assert_int_equal(kind_at(&text, 0), TC_STEP_FROM_FP);
	text.frameless[0] = 0x105;
	assert_from_sp(&text, 0, 8, 0, false);
}

static void thunks_against_speculation_keep_the_caller(void **state)
{
	/* call 1f; int3; 1: mov %rax,(%rsp); ret */
	const struct text retpoline = CODE("\xe8\x01\x00\x00\x00\xcc\x48\x89\x04\x24\xc3");
	/* pop %rbp; call 1f; ud2; 1: lea 8(%rsp),%rsp; ret */
	const struct text srso = CODE("\x5d\xe8\x02\x00\x00\x00\x0f\x0b\x48\x8d\x64\x24\x08\xc3");

	assert_from_sp(&retpoline, 0, 8, 0, true);
	assert_from_sp(&retpoline, 6, 16, 0, true);
	assert_from_sp(&retpoline, 10, 16, 0, true);
	assert_from_sp(&srso, 0, 16, -16, false);
	assert_from_sp(&srso, 1, 8, 0, false);
	assert_from_sp(&srso, 8, 16, 0, false);
}

static void a_breakpoint_hides_the_step_unless_it_was_noted(void **state)
{
	/* pop %rbx; int3 in place of pop %rbp; ret */
	struct text text = CODE("\x5b\xcc\xc3");

	assert_int_equal(kind_at(&text, 0), TC_STEP_OTHER);
	text.probe = 1;
	text.probe_step =
		(struct tc_step){ .kind = TC_STEP_FROM_SP, .cfa_offset = 16, .fp_offset = -16 };
	assert_from_sp(&text, 0, 24, -16, false);
	assert_from_sp(&text, 1, 16, -16, false);
}

static void code_that_tells_nothing_ends_the_scan(void **state)
{
	/* 1: jne 1b; jmp 1b */
	const struct text loop = CODE("\x75\xfe\xeb\xfc");
	/* sub $0x7fffffff,%rsp; ret */
	const struct text huge = CODE("\x48\x81\xec\xff\xff\xff\x7f\xc3");
	static u8 prefixes[64];
	const struct text endless = text_of(memset(prefixes, 0x66, sizeof(prefixes)), 0, 64);

	assert_int_equal(kind_at(&loop, 0), TC_STEP_OTHER);
	assert_int_equal(kind_at(&huge, 0), TC_STEP_OTHER);
	assert_int_equal(kind_at(&endless, 0), TC_STEP_OTHER);
}

static void a_kernels_instructions_get_their_compilers_steps(void **state)
{
	static const char *const frameless[] = { "__fentry__", "__sw_hweight32", "__sw_hweight64" };
	struct program program = open_program(*state, ELF_FILE_KERNEL);
	struct tally tally;

	for (size_t i = 0; i < ARRAY_SIZE(frameless); i++)
		program.text.frameless[i] =
			nm_address(*state, frameless[i]) - program.file->link_base.value;
	tally = check(program, true);
	assert_int_equal(tally.wrong, 0);
	assert_true(tally.unknown < tally.instructions / 500);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(instructions_have_their_sizes),
		cmocka_unit_test(every_instruction_gets_its_compilers_step),
		cmocka_unit_test(only_a_tracer_is_called_without_a_frame),
		cmocka_unit_test(thunks_against_speculation_keep_the_caller),
		cmocka_unit_test(a_breakpoint_hides_the_step_unless_it_was_noted),
		cmocka_unit_test(code_that_tells_nothing_ends_the_scan),
	};
	const struct CMUnitTest of_kernel[] = {
		cmocka_unit_test_prestate(a_kernels_instructions_get_their_compilers_steps,
					  argv[1]),
	};

	if (argc > 1)
		return cmocka_run_group_tests(of_kernel, NULL, NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
