// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/support/stopped_program.h"

#include <elf.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include <cmocka.h>

#include "base/cleanup.h"

#define INT3 0xcc

static void wait_for_trap(struct stopped_program *program)
{
	int status;

	assert_int_equal(waitpid(program->pid, &status, 0), program->pid);
	assert_true(WIFSTOPPED(status) && WSTOPSIG(status) == SIGTRAP);
	assert_int_equal(ptrace(PTRACE_GETREGS, program->pid, NULL, &program->registers), 0);
	assert_int_equal(ptrace(PTRACE_GETFPREGS, program->pid, NULL, &program->vectors), 0);
}

static u64 peek(const struct stopped_program *program, u64 address)
{
	errno = 0;
	u64 word = ptrace(PTRACE_PEEKDATA, program->pid, address, NULL);

	assert_int_equal(errno, 0);
	return word;
}

static void continue_to(struct stopped_program *program, u64 address)
{
	u64 word = peek(program, address);

	ptrace(PTRACE_POKEDATA, program->pid, address, (word & ~0xffULL) | INT3);
	ptrace(PTRACE_CONT, program->pid, NULL, NULL);
	wait_for_trap(program);
	assert_int_equal(--program->registers.rip, address);
	ptrace(PTRACE_POKEDATA, program->pid, address, word);
	ptrace(PTRACE_SETREGS, program->pid, NULL, &program->registers);
}

static FILE *open_in_proc(const struct stopped_program *program, const char *name)
{
	AUTO(freep) char *path = xasprintf("/proc/%d/%s", program->pid, name);
	FILE *file = fopen(path, "re");

	assert_non_null(file);
	return file;
}

static u64 entry_point(const struct stopped_program *program)
{
	AUTO(fclosep) FILE *vector = open_in_proc(program, "auxv");
	Elf64_auxv_t entry;

	do
		assert_int_equal(fread(&entry, sizeof(entry), 1, vector), 1);
	while (entry.a_type != AT_ENTRY);
	return entry.a_un.a_val;
}

/* As a uprobe is placed: by its offset in the file. */
static u64 mapped_address(const struct stopped_program *program, const char *path, u64 offset)
{
	AUTO(fclosep) FILE *maps = open_in_proc(program, "maps");
	AUTO(freep) char *real = realpath(path, NULL);
	char line[PATH_MAX];

	while (fgets(line, sizeof(line), maps)) {
		char *at;
		u64 start = strtoull(line, &at, 16), end = strtoull(at + 1, &at, 16);
		u64 first = strtoull(at + strlen(" r-xp "), NULL, 16);

		if (strstr(line, real) && at[3] == 'x' && offset - first < end - start)
			return start + offset - first;
	}
	fail_msg("offset %#llx of %s is not mapped as code", offset, path);
	return 0;
}

void program_run_to(struct stopped_program *program, const char *path,
		    const struct probe_match *match)
{
	program_kill(program);
	program->pid = fork();
	if (!program->pid) {
		ptrace(PTRACE_TRACEME, 0, NULL, NULL);
		execl(path, path, NULL);
		_exit(127);
	}
	wait_for_trap(program);
	ptrace(PTRACE_SETOPTIONS, program->pid, NULL, PTRACE_O_EXITKILL);
	continue_to(program, entry_point(program));

	u64 address = mapped_address(program, match->target->name, match->site.file_offset);
	program->base = address - match->site.address;
	continue_to(program, address);
}

void program_finish_call(struct stopped_program *program)
{
	continue_to(program, peek(program, program->registers.rsp));
}

void program_kill(struct stopped_program *program)
{
	if (program->pid > 0) {
		kill(program->pid, SIGKILL);
		waitpid(program->pid, NULL, 0);
	}
	program->pid = 0;
}

static s64 call(const struct stopped_program *program, const char *builtin, u64 left, u64 right)
{
	const struct user_regs_struct *r = &program->registers;
	const u64 registers[] = { r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi,
				  r->rbp, r->rsp, r->r8,  r->r9,  r->r10, r->r11,
				  r->r12, r->r13, r->r14, r->r15, r->rip };

	if (!strcmp(builtin, "site_base"))
		return (s64)program->base;
	if (!strcmp(builtin, "thread_pointer"))
		return (s64)r->fs_base;
	if (!strcmp(builtin, "register")) {
		assert_in_range(left, 0, ARRAY_SIZE(registers) - 1);
		return (s64)registers[left];
	}
	if (!strcmp(builtin, "vector_register")) {
		const unsigned int *halves = program->vectors.xmm_space + 4 * left + 2 * right;

		return (s64)(halves[0] | (u64)halves[1] << 32);
	}
	assert_string_equal(builtin, "read_user");
	assert_true(right == 1 || right == 2 || right == 4 || right == 8);
	return (s64)(peek(program, left) & (U64_MAX >> (64 - 8 * right)));
}

s64 program_evaluate(const struct stopped_program *program, const struct fetch *fetch)
{
	assert_non_null(fetch);

	u64 a = fetch->left ? program_evaluate(program, fetch->left) : 0;
	u64 b = fetch->right ? program_evaluate(program, fetch->right) : 0;
	const u64 results[] = {
		[FETCH_ADD] = a + b,
		[FETCH_SUBTRACT] = a - b,
		[FETCH_MULTIPLY] = a * b,
		[FETCH_AND] = a & b,
		[FETCH_OR] = a | b,
		[FETCH_XOR] = a ^ b,
		[FETCH_SHIFT_LEFT] = a << (b & 63),
		[FETCH_SHIFT_RIGHT] = (s64)a >> (b & 63),
		[FETCH_SHIFT_RIGHT_UNSIGNED] = a >> (b & 63),
	};

	if (fetch->kind == FETCH_CONSTANT)
		return fetch->number;
	if (fetch->kind == FETCH_CALL)
		return call(program, fetch->builtin, a, b);
	assert_in_range(fetch->op, 0, ARRAY_SIZE(results) - 1);
	return (s64)results[fetch->op];
}

static void format_piece(const struct stopped_program *program, const struct probe_piece *piece,
			 struct buffer *to)
{
	s64 number = program_evaluate(program, piece->fetch);

	if (piece->string_reader) {
		buffer_add_text(to, "\"");
		for (u32 i = 0; i < piece->string_limit && (char)peek(program, number + i); i++)
			buffer_printf(to, "%c", (char)peek(program, number + i));
		buffer_add_text(to, "\"");
	} else if (!strcmp(piece->format, "%d")) {
		buffer_printf(to, "%lld", number);
	} else if (!strcmp(piece->format, "%u")) {
		buffer_printf(to, "%llu", number);
	} else if (!strcmp(piece->format, "%p")) {
		buffer_add_text(to, "POINTER");
	} else {
		buffer_printf(to, "0x%llx", number);
	}
}

const char *program_format(const struct stopped_program *program, const struct probe_text *text,
			   struct arena *arena)
{
	AUTO(buffer_release) struct buffer result = { 0 };

	VEC_FOR_EACH(piece, &text->pieces) {
		buffer_add_text(&result, piece->text);
		if (piece->format)
			format_piece(program, piece, &result);
	}
	return arena_strdup(arena, buffer_text(&result));
}
