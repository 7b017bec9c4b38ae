// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/probes/convention.h"

#include "translator/probes/arm64.h"

#define WORD 8
#define I386_WORD 4
#define VECTOR_REGISTERS 8

static const u32 argument_registers[] = { DWARF_RDI, DWARF_RSI, DWARF_RDX,
					  DWARF_RCX, DWARF_R8,	DWARF_R9 };
static const u32 result_registers[] = { DWARF_RAX, DWARF_RDX };

const char in_vector_register[] = "it is in a floating-point register";
const char unclassified[] = "how it is passed cannot be told from the function's types";

/* When two meet in one word, the later in this list wins. */
enum word_class { CLASS_NONE, CLASS_VECTOR, CLASS_INTEGER };

struct passing {
	enum word_class words[2];
	u64 size, alignment;
	bool in_memory, is_unknown;
};

static void classify_scalar(const struct probe_type *type, u64 bit, u64 width, bool is_bit_field,
			    struct passing *passing)
{
	enum word_class class = type->kind == TYPE_FLOAT ? CLASS_VECTOR : CLASS_INTEGER;

	/* long double and __float128 have one size, and different rules. */
	if (!type->size || (type->kind == TYPE_FLOAT && type->size > WORD)) {
		passing->is_unknown = true;
		return;
	}
	passing->alignment = max_t(u64, passing->alignment, type->size);
	passing->in_memory |= !is_bit_field && bit / 8 % type->size;
	for (u64 word = bit / 64; word < 2 && word <= (bit + width - 1) / 64; word++)
		passing->words[word] = max_t(int, passing->words[word], class);
}

static void classify_at(const struct probe_type *type, u64 bit, u32 bit_size, u32 depth,
			struct passing *passing)
{
	type = type_complete(type);
	if (type->has_special_passing || type->is_declaration || depth > MAX_TYPE_DEPTH) {
		passing->is_unknown = true;
	} else if (type_has_fields(type)) {
		VEC_FOR_EACH(member, &type->members)
			classify_at(member->type, bit + member->bit_offset, member->bit_size,
				    depth + 1, passing);
	} else if (type->kind == TYPE_ARRAY) {
		for (u64 i = 0; i < type->count && i < 2ULL * WORD; i++)
			classify_at(type->target, bit + 8 * i * type->target->size, 0, depth + 1,
				    passing);
	} else {
		classify_scalar(type, bit, bit_size ?: 8 * type->size, bit_size, passing);
	}
}

static struct passing classify(const struct probe_type *type)
{
	struct passing passing = { .size = type_complete(type)->size, .alignment = WORD };

	classify_at(type, 0, 0, 0, &passing);
	passing.in_memory |= passing.size > 2ULL * WORD;
	return passing;
}

static u32 count_words(const struct passing *passing, enum word_class class)
{
	return (passing->words[0] == class) + (passing->words[1] == class);
}

static const char *place_in_registers(struct probes *probes, const struct passing *passing,
				      const u32 *registers, struct location *ret)
{
	if (!count_words(passing, CLASS_INTEGER) && passing->size)
		return in_vector_register;
	*ret = (struct location){ 0 };
	for (u32 i = 0; i < 2; i++) {
		struct location_part part = { .kind = PART_MISSING, .size = WORD };

		if (passing->words[i] == CLASS_INTEGER)
			part = (struct location_part){ .kind = PART_COMPUTED,
						       .fetch =
							       fetch_register(probes, *registers++),
						       .size = WORD };
		VEC_PUSH_IN(&probes->arena, &ret->parts, part);
	}
	return NULL;
}

struct convention convention_start(struct binary *binary, const struct probe_type *result)
{
	struct convention convention = { .probes = binary->probes,
					 .machine = binary_abi(binary)->machine };
	const struct probe_type *type = type_strip(result);

	/* On x86, a result in memory has its address passed as a first, hidden argument. */
	if (type_has_fields(type) && convention.machine == TC_MACHINE_I386) {
		convention.stack_bytes = I386_WORD;
	} else if (type_has_fields(type) && convention.machine == TC_MACHINE_X86_64) {
		struct passing passing = classify(type);

		convention.integer_registers = passing.in_memory;
		convention.is_lost = passing.is_unknown && !passing.in_memory;
	}
	return convention;
}

static const char *x86_64_next(struct convention *convention, const struct probe_type *type,
			       struct location *ret)
{
	struct probes *probes = convention->probes;
	struct passing passing = classify(type);
	u32 first = convention->integer_registers;
	u32 integers = first + count_words(&passing, CLASS_INTEGER);
	u32 vectors = convention->vector_registers + count_words(&passing, CLASS_VECTOR);

	convention->is_lost |= passing.is_unknown;
	if (convention->is_lost)
		return unclassified;
	if (!passing.in_memory && integers <= ARRAY_SIZE(argument_registers) &&
	    vectors <= VECTOR_REGISTERS) {
		convention->integer_registers = integers;
		convention->vector_registers = vectors;
		return place_in_registers(probes, &passing, argument_registers + first, ret);
	}

	/* The return address comes first. */
	u64 offset = ALIGN(convention->stack_bytes, passing.alignment);
	convention->stack_bytes = offset + ALIGN(passing.size, WORD);
	*ret = location_whole(probes, PART_IN_MEMORY,
			      fetch_with(probes, FETCH_ADD, fetch_register(probes, DWARF_RSP),
					 (s64)(WORD + offset)));
	return NULL;
}

static const char *x86_64_result(const struct probe_type *type, struct location *ret)
{
	struct probes *probes = type->source->probes;
	struct passing passing = classify(type);

	if (passing.in_memory) {
		*ret = location_whole(probes, PART_IN_MEMORY, fetch_register(probes, DWARF_RAX));
		return NULL;
	}
	return passing.is_unknown ? unclassified :
				    place_in_registers(probes, &passing, result_registers, ret);
}

/* All come on the stack, after the return address. */
static const char *i386_next(struct convention *convention, const struct probe_type *type,
			     struct location *ret)
{
	struct probes *probes = convention->probes;
	struct passing passing = classify(type);

	convention->is_lost |= passing.is_unknown;
	if (convention->is_lost)
		return unclassified;
	*ret = location_whole(probes, PART_IN_MEMORY,
			      fetch_with(probes, FETCH_ADD, fetch_register(probes, DWARF_ESP),
					 (s64)(I386_WORD + convention->stack_bytes)));
	convention->stack_bytes += ALIGN(passing.size, I386_WORD);
	return NULL;
}

static const char *i386_result(const struct probe_type *type, struct location *ret)
{
	struct probes *probes = type->source->probes;
	const struct fetch *low = fetch_register(probes, DWARF_EAX);
	const struct fetch *high =
		fetch_with(probes, FETCH_SHIFT_LEFT, fetch_register(probes, DWARF_EDX), 32);

	if (type->kind == TYPE_FLOAT)
		return in_vector_register;
	if (type_has_fields(type))
		*ret = location_whole(probes, PART_IN_MEMORY, low);
	else
		*ret = location_whole(
			probes, PART_COMPUTED,
			type->size > I386_WORD ? fetch_binary(probes, FETCH_OR, low, high) : low);
	return NULL;
}

const char *convention_next(struct convention *convention, const struct probe_type *type,
			    struct location *ret)
{
	switch (convention->machine) {
	case TC_MACHINE_ARM64:
		return arm64_next(convention, type, ret);
	case TC_MACHINE_I386:
		return i386_next(convention, type, ret);
	default:
		return x86_64_next(convention, type, ret);
	}
}

const char *convention_result(struct binary *binary, const struct probe_type *type,
			      struct location *ret)
{
	switch (binary_abi(binary)->machine) {
	case TC_MACHINE_ARM64:
		return arm64_result(type, ret);
	case TC_MACHINE_I386:
		return i386_result(type, ret);
	default:
		return x86_64_result(type, ret);
	}
}
