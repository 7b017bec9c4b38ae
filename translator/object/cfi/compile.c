// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/object/cfi/compile.h"

#include "translator/object/cfi/arm64.h"
#include "translator/object/cfi/infer.h"
#include "translator/object/cfi/plt.h"
#include "translator/object/cfi/rule.h"
#include "translator/object/cfi/writer.h"
#include "translator/object/elf/go.h"

enum { MAX_SECTIONS = 4 };
/* Spans of any other priority but ARM64_CORRECTION are FDEs. */
enum { DECODED_PRIORITY = 0, INFERRED_PRIORITY = MAX_SECTIONS + 1 };

/* A few bytes of CFI can claim gigabytes of PLT, or be run again for every piece of an FDE. */
#define MAX_EXPANDED_BYTES (16U << 20)
#define SPARE_INSTRUCTION_BYTES (4U << 20)
#define MAX_RUNS_PER_INSTRUCTION 4
#define PLT_SETUP_COST 1024

struct compiler {
	struct elf_file *file;
	struct cfi_result *result;
	struct cfi_section sections[MAX_SECTIONS];
	u32 section_count;
	VEC(struct fde) fdes;
	struct go_roots go_roots;
	bool is_in_go_root;
	struct cfi_program program;
	struct unwind_writer writer;
	s64 expansion_left, instructions_left;
};

static bool find_section(struct compiler *compiler, struct elf_file *holder, const char *name,
			 struct cfi_section *section)
{
	struct error error;
	int err = holder == compiler->file || elf_file_section(holder, name) ?
			  cfi_section_open(holder, name, section, &error) :
			  -ENOENT;

	if (err && err != -ENOENT)
		elf_file_warn(compiler->file, "%s", error.message);
	return !err;
}

/*
 * A return address is looked up one byte back, so on x86 the FDE of an aligned signal trampoline
 * should start at an odd address. In the 32-bit vDSO of Linux 7.3 it does not.
 */
static bool lacks_byte_before(const struct fde *fde, const struct span *span)
{
	return fde->cie->is_signal_frame && fde->cie->section->file->machine == TC_MACHINE_I386 &&
	       span->start && span->start % 16 == 0;
}

static void add_section(struct compiler *compiler, struct elf_file *holder, const char *name)
{
	struct cfi_section *section = &compiler->sections[compiler->section_count];
	struct buffer *sources = &compiler->result->sources;
	size_t count_before = compiler->fdes.count;
	struct fde fde;

	if (!holder || !find_section(compiler, holder, name, section))
		return;
	compiler->section_count++;
	compiler->instructions_left +=
		MAX_RUNS_PER_INSTRUCTION * (s64)cursor_left(&section->contents);

	for (struct cursor rest = section->contents; cfi_next_fde(section, &rest, &fde);) {
		struct span span = {
			.priority = MAX_SECTIONS + 1 - compiler->section_count,
			.value = compiler->fdes.count,
		};

		if (elf_file_code_span(holder, fde.start, fde.size, &span)) {
			span.start -= lacks_byte_before(&fde, &span);
			VEC_PUSH(&compiler->fdes, fde);
			VEC_PUSH(&compiler->result->functions, span);
		}
	}

	if (section->malformed)
		elf_file_warn(
			compiler->file,
			"%s is truncated or malformed: %llu of the entries in its %s cannot be read, and stacks may end in their functions",
			holder->path, section->malformed, name);
	if (compiler->fdes.count > count_before) {
		buffer_printf(sources, "%s%s", sources->size ? ", " : "", name);
		if (holder != compiler->file)
			buffer_printf(sources, " of %s", holder->path);
	}
}

struct outcome {
	u16 rule;
	enum cfi_obstacle obstacle;
};

static const struct outcome over_limit = { UNWIND_OVERFLOW_RULE, CFI_OBSTACLE_LIMIT };

static struct outcome outcome_of(struct compiler *compiler, const struct cfi_state *state)
{
	struct tc_rule rule;
	enum cfi_obstacle obstacle = cfi_rule_from_state(compiler->program.cie, state, &rule);

	if (compiler->is_in_go_root) {
		rule.ra_kind = TC_SAVE_UNDEFINED;
		rule.ra_offset = 0;
		rule.flags |= TC_RULE_GO_ROOT;
	}

	u16 number = unwind_writer_rule(&compiler->writer, &rule);

	return number == UNWIND_OVERFLOW_RULE && !obstacle ? over_limit :
							     (struct outcome){ number, obstacle };
}

static void add_row(struct compiler *compiler, u32 start, struct outcome outcome)
{
	if (unwind_writer_add(&compiler->writer, start, outcome.rule) && outcome.obstacle)
		compiler->result->inexpressible[outcome.obstacle]++;
}

/* A PLT has one expression for all its entries, which tests the low bits of the address. */
static void add_expanded_rows(struct compiler *compiler, u32 start, u32 end)
{
	const struct elf_file *holder = compiler->program.cie->section->file;
	struct cfi_state state = compiler->program.state;
	struct outcome outcomes[CFI_PC_PERIOD];

	compiler->expansion_left -= (s64)(end - start) + PLT_SETUP_COST;
	if (compiler->expansion_left < 0) {
		add_row(compiler, start, over_limit);
		return;
	}

	for (u32 i = 0; i < CFI_PC_PERIOD; i++) {
		u64 pc = address_to_link(holder->link_base, OBJECT_ADDRESS(i)).value;
		struct cfi_expression expression = {
			.code = state.cfa_by_pc,
			.machine = holder->machine,
			.pc_bits = pc % CFI_PC_PERIOD,
		};

		state.cfa = cfi_evaluate(&expression);
		outcomes[i] = outcome_of(compiler, &state);
	}
	for (u32 address = start; address < end; address++)
		add_row(compiler, address, outcomes[address % CFI_PC_PERIOD]);
}

static bool can_afford(struct compiler *compiler, const struct fde *fde)
{
	compiler->instructions_left -= (s64)cursor_left(&fde->instructions);
	if (compiler->program.cie != fde->cie)
		compiler->instructions_left -= (s64)cursor_left(&fde->cie->instructions);
	return compiler->instructions_left >= 0;
}

/* piece is all of an FDE's range, or a part that no other overrides. */
static void add_piece(struct compiler *compiler, const struct span *piece)
{
	const struct fde *fde = &compiler->fdes.items[piece->value];
	u64 base = fde->cie->section->file->link_base.value;
	struct cfi_program *program = &compiler->program;

	if (!can_afford(compiler, fde)) {
		add_row(compiler, piece->start, over_limit);
		return;
	}

	compiler->is_in_go_root = go_is_root(&compiler->go_roots, OBJECT_ADDRESS(piece->start));
	cfi_program_start(program, fde);
	for (u32 at = piece->start; at < piece->end;) {
		u64 next = cfi_program_next_row(program).value;
		u32 end = next == U64_MAX ? piece->end : min_t(u64, next - base, piece->end);

		if (end <= at)
			continue;
		if (program->state.cfa_by_pc.at)
			add_expanded_rows(compiler, at, end);
		else
			add_row(compiler, at, outcome_of(compiler, &program->state));
		at = end;
	}
}

/* A range whose rule was read from its instructions: a PLT's, or one of arm64.h. */
static void add_decoded(struct compiler *compiler, const struct span *piece)
{
	struct tc_machine_registers numbers = tc_machine_registers(compiler->file->machine);
	struct tc_rule rule = {
		.cfa_kind = TC_CFA_REGISTER,
		.cfa_register = numbers.sp,
		.cfa_offset = (s32)piece->value,
		.ra_kind = TC_SAVE_AT_CFA,
		.ra_offset = -numbers.word_size,
		.flags = TC_RULE_FROM_CODE,
	};

	if (compiler->file->machine == TC_MACHINE_ARM64)
		rule = arm64_rule(piece->value);
	unwind_writer_add(&compiler->writer, piece->start,
			  unwind_writer_rule(&compiler->writer, &rule));
}

/* The kernel has ORC for its code without CFI, and Go's code moves from stack to stack. */
static void add_inferred(struct compiler *compiler, struct spans *pieces)
{
	struct elf_file *file = compiler->file;
	AUTO(spans_release) struct spans inferred = {};

	if (file->machine == TC_MACHINE_ARM64 || file->type == ET_REL ||
	    (s64)file->link_base.value < 0 || is_built_by_go(file))
		return;
	infer_rules(file, &compiler->result->functions, &compiler->writer, &inferred);
	VEC_FOR_EACH(span, &inferred) {
		span->priority = INFERRED_PRIORITY;
		VEC_PUSH(pieces, *span);
	}
	spans_sort(pieces);
	if (inferred.count && !compiler->result->sources.size)
		buffer_add_text(&compiler->result->sources, "its instructions");
}

static void write_table(struct compiler *compiler)
{
	AUTO(spans_release) struct spans pieces = {};

	unwind_writer_init(&compiler->writer);
	VEC_FOR_EACH(piece, &compiler->result->functions)
		VEC_PUSH(&pieces, *piece);
	add_inferred(compiler, &pieces);
	for (size_t i = 0; i < pieces.count; i++) {
		const struct span *piece = &pieces.items[i];

		if (piece->priority == INFERRED_PRIORITY)
			unwind_writer_add(&compiler->writer, piece->start, piece->value);
		else if (piece->priority == DECODED_PRIORITY || piece->priority == ARM64_CORRECTION)
			add_decoded(compiler, piece);
		else
			add_piece(compiler, piece);
		if (i + 1 == pieces.count || piece[1].start != piece->end)
			unwind_writer_add(&compiler->writer, piece->end, UNWIND_NO_RULE);
	}
	if (pieces.count)
		unwind_writer_finish(&compiler->writer, compiler->file->machine,
				     &compiler->result->table);
	unwind_writer_release(&compiler->writer);
}

void cfi_compile(struct elf_file *file, struct cfi_result *result)
{
	struct spans *pieces = &result->functions;
	struct compiler compiler = {
		.file = file,
		.result = result,
		.go_roots = go_find_roots(file),
		.expansion_left = MAX_EXPANDED_BYTES,
		.instructions_left = SPARE_INSTRUCTION_BYTES,
	};

	add_section(&compiler, file, ".eh_frame");
	add_section(&compiler, file, ".debug_frame");
	if (!elf_file_section(file, ".eh_frame"))
		add_section(&compiler, file->debug, ".eh_frame");
	add_section(&compiler, file->debug, ".debug_frame");
	if (file->machine == TC_MACHINE_ARM64)
		arm64_find_frames(file, pieces);
	else
		plt_decode(file, pieces);
	spans_flatten(pieces);
	write_table(&compiler);

	for (u32 i = 0; i < compiler.section_count; i++)
		cfi_section_release(&compiler.sections[i]);
	VEC_FREE(&compiler.fdes);
}

void cfi_result_release(struct cfi_result *result)
{
	buffer_release(&result->table);
	buffer_release(&result->sources);
	spans_release(&result->functions);
}

const char *cfi_obstacle_text(enum cfi_obstacle obstacle)
{
	static const char *const texts[CFI_OBSTACLE_COUNT] = { [CFI_NO_OBSTACLE] = "",
#define X(name, words) [CFI_OBSTACLE_##name] = (words),
							       CFI_OBSTACLES(X)
#undef X
	};

	return texts[obstacle];
}
