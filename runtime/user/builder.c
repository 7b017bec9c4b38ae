// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtime/user/builder.h"

#include "base/table.h"
#include "base/vec.h"

struct draft {
	struct tc_function function;
	VEC(u32) parameters;
	VEC(struct tc_insn) insns;
	VEC(u32) labels;
};

struct tc_builder {
	struct buffer sections[TC_SECTION_COUNT];
	struct table known[TC_SECTION_COUNT]; /* an entry's bytes -> its index, plus one */
	VEC(struct draft) drafts;
	u32 selected;
};

struct tc_builder *tc_builder_new(void)
{
	struct tc_builder *builder = NEW(struct tc_builder);

	tc_build_text(builder, "");
	return builder;
}

void tc_builder_free(struct tc_builder *builder)
{
	if (!builder)
		return;
	for (int kind = 0; kind < TC_SECTION_COUNT; kind++) {
		buffer_release(&builder->sections[kind]);
		table_release(&builder->known[kind], NULL);
	}
	VEC_FOR_EACH(draft, &builder->drafts) {
		VEC_FREE(&draft->parameters);
		VEC_FREE(&draft->insns);
		VEC_FREE(&draft->labels);
	}
	VEC_FREE(&builder->drafts);
	free(builder);
}

/* Returns the index of the first entry. */
static u32 append(struct tc_builder *builder, enum tc_section_kind kind, const void *entries,
		  size_t count)
{
	struct buffer *section = &builder->sections[kind];
	u32 index = section->size / tc_section_entry_size(kind);

	if (count)
		buffer_add(section, entries, count * tc_section_entry_size(kind));
	return index;
}

static u32 intern(struct tc_builder *builder, enum tc_section_kind kind, const void *entries,
		  size_t count)
{
	size_t size = count * tc_section_entry_size(kind);
	uintptr_t known = (uintptr_t)table_get(&builder->known[kind], entries, size);

	if (!known) {
		known = (uintptr_t)append(builder, kind, entries, count) + 1;
		table_put(&builder->known[kind], entries, size, (void *)known);
	}
	return known - 1;
}

u32 tc_build_text(struct tc_builder *builder, const char *text)
{
	return intern(builder, TC_SECTION_TEXT, text, strlen(text) + 1);
}

u32 tc_build_noted_text(struct tc_builder *builder, const char *text, const char *note)
{
	u32 offset = append(builder, TC_SECTION_TEXT, text, strlen(text) + 1);

	append(builder, TC_SECTION_TEXT, note, strlen(note) + 1);
	return offset;
}

u32 tc_build_long(struct tc_builder *builder, s64 value)
{
	return TC_OPERAND(TC_LONG_CONST, intern(builder, TC_SECTION_LONGS, &value, 1));
}

u32 tc_build_string(struct tc_builder *builder, const char *text)
{
	u32 offset = tc_build_text(builder, text);

	return TC_OPERAND(TC_STRING_CONST, intern(builder, TC_SECTION_STRINGS, &offset, 1));
}

u32 tc_build_format(struct tc_builder *builder, const char *text, const char *types)
{
	struct tc_format format;

	format.text = tc_build_text(builder, text);
	format.types = tc_build_text(builder, types);
	return intern(builder, TC_SECTION_FORMATS, &format, 1);
}

u32 tc_build_global(struct tc_builder *builder, const struct tc_global *global)
{
	return append(builder, TC_SECTION_GLOBALS, global, 1);
}

u32 tc_build_regex(struct tc_builder *builder, const union tc_regex_step *steps, u32 count,
		   u32 groups)
{
	struct tc_regex regex = {
		.first_step = intern(builder, TC_SECTION_REGEX_STEPS, steps, count),
		.step_count = count,
		.groups = groups,
	};

	return intern(builder, TC_SECTION_REGEXES, &regex, 1);
}

static u32 new_slot(struct draft *draft, enum tc_operand_kind kind)
{
	u16 *count = &draft->function.slots[kind];

	/* Saturating leaves too many slots for the verifier to refuse. */
	return TC_OPERAND(kind, *count < U16_MAX ? (*count)++ : *count);
}

u32 tc_build_function(struct tc_builder *builder, const char *parameters, char result, u32 flags)
{
	struct draft draft = {
		.function.parameters = tc_build_text(builder, parameters),
		.function.result = result,
		.function.flags = flags,
	};

	for (const char *type = parameters; *type; type++)
		VEC_PUSH(&draft.parameters, new_slot(&draft, tc_slot_kind(*type)));
	VEC_PUSH(&builder->drafts, draft);
	return builder->drafts.count - 1;
}

void tc_build_select(struct tc_builder *builder, u32 function)
{
	assert(function < builder->drafts.count);
	builder->selected = function;
}

static struct draft *selected(struct tc_builder *builder)
{
	return &builder->drafts.items[builder->selected];
}

u32 tc_build_parameter(struct tc_builder *builder, u32 number)
{
	assert(number < selected(builder)->parameters.count);
	return selected(builder)->parameters.items[number];
}

u32 tc_build_slot(struct tc_builder *builder, enum tc_operand_kind kind)
{
	return new_slot(selected(builder), kind);
}

u32 tc_build_label(struct tc_builder *builder)
{
	VEC_PUSH(&selected(builder)->labels, TC_NONE);
	return selected(builder)->labels.count - 1;
}

void tc_build_place(struct tc_builder *builder, u32 label)
{
	struct draft *draft = selected(builder);

	assert(label < draft->labels.count);
	draft->labels.items[label] = draft->insns.count;
}

void tc_build_insn(struct tc_builder *builder, struct tc_insn insn, const u32 *operands, u32 count)
{
	insn.operand_count = min_t(u32, count, U16_MAX);
	insn.first_operand = append(builder, TC_SECTION_OPERANDS, operands, count);
	VEC_PUSH(&selected(builder)->insns, insn);
}

static u32 resolve(const struct draft *draft, u32 label)
{
	if (label == TC_NONE)
		return TC_NONE;
	assert(label < draft->labels.count && draft->labels.items[label] != TC_NONE);
	return draft->labels.items[label];
}

static bool runs_off_the_end(struct draft *draft)
{
	size_t count = draft->insns.count;

	VEC_FOR_EACH(label, &draft->labels)
		if (*label == count)
			return true;
	return !count || tc_op_falls_through(draft->insns.items[count - 1].op);
}

static void finish_function(struct tc_builder *builder, struct draft *draft)
{
	const struct tc_insn last = TC_INSN(.op = TC_OP_RETURN);

	if (runs_off_the_end(draft))
		VEC_PUSH(&draft->insns, last);
	VEC_FOR_EACH(insn, &draft->insns) {
		insn->target = resolve(draft, insn->target);
		insn->on_error = resolve(draft, insn->on_error);
	}
	draft->function.insn_count = draft->insns.count;
	draft->function.first_insn =
		append(builder, TC_SECTION_INSNS, draft->insns.items, draft->insns.count);
	append(builder, TC_SECTION_FUNCTIONS, &draft->function, 1);
}

void tc_builder_finish(struct tc_builder *builder, struct buffer *to)
{
	struct tc_image_header header = { .magic = TC_IMAGE_MAGIC, .version = TC_IMAGE_VERSION };

	VEC_FOR_EACH(draft, &builder->drafts)
		finish_function(builder, draft);

	buffer_extend(to, sizeof(header));
	for (int kind = 0; kind < TC_SECTION_COUNT; kind++) {
		const struct buffer *section = &builder->sections[kind];

		buffer_extend(to, ALIGN(to->size, 8) - to->size);
		header.sections[kind].offset = to->size;
		header.sections[kind].count = section->size / tc_section_entry_size(kind);
		buffer_add(to, buffer_text(section), section->size);
	}
	memcpy(to->data, &header, sizeof(header));
}
