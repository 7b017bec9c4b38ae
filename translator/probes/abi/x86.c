// SPDX-License-Identifier: GPL-2.0-or-later
/* The System V conventions of x86-64 and i386, and Microsoft's of x86-64. */
#include "translator/instruction/semantics.h"
#include "translator/probes/abi/convention.h"

#define WORD 8ULL
#define VECTOR_REGISTERS 8

static const u32 argument_registers[] = { DWARF_RDI, DWARF_RSI, DWARF_RDX,
					  DWARF_RCX, DWARF_R8,	DWARF_R9 };
static const u32 microsoft_registers[] = { DWARF_RCX, DWARF_RDX, DWARF_R8, DWARF_R9 };
static const u32 result_registers[] = { DWARF_RAX, DWARF_RDX };

/* When two meet in one word, the later in this list wins. */
enum word_class { CLASS_NONE, CLASS_VECTOR_UP, CLASS_VECTOR, CLASS_INTEGER };

struct passing {
	enum word_class words[2];
	u64 size, alignment;
	u32 visits;
	bool in_memory, is_by_reference, has_x87, is_unknown;
};

/* unit is the size of each half of a complex number, and else that of the type. */
static void classify_scalar(u64 bit, u64 width, u64 unit, enum word_class class,
			    struct passing *passing)
{
	passing->alignment = max_t(u64, passing->alignment, unit);
	for (u64 word = bit / 64; word < 2 && word <= (bit + width - 1) / 64; word++)
		passing->words[word] = max_t(
			int, passing->words[word],
			class == CLASS_VECTOR && unit > WORD && word ? CLASS_VECTOR_UP : class);
}

static void classify_at(const struct probe_type *type, u64 bit, u32 bit_size, u32 depth,
			struct passing *passing)
{
	passing->alignment = max_t(u64, passing->alignment, type->alignment);
	type = type_complete(type);
	passing->alignment = max_t(u64, passing->alignment, type->alignment);
	passing->is_by_reference |= type->is_passed_by_reference;

	u64 unit = type->is_complex ? type->size / 2 : type->size;
	if (type->is_declaration || depth > MAX_TYPE_DEPTH || passing->visits++ > MAX_TYPE_VISITS) {
		passing->is_unknown = true;
	} else if (type_has_fields(type)) {
		VEC_FOR_EACH(member, &type->members) {
			if (!member->is_static)
				classify_at(member->type, bit + member->bit_offset,
					    member->bit_size, depth + 1, passing);
		}
	} else if (type->kind == TYPE_ARRAY && !type->is_vector) {
		for (u64 i = 0;
		     i < type->count && (!i || i * type->target->size < 2 * WORD) && i < 16; i++)
			classify_at(type->target, bit + 8 * i * type->target->size, 0, depth + 1,
				    passing);
	} else if (!unit || (type->is_vector && unit != WORD && unit != 2 * WORD)) {
		/* How other vectors travel depends on the compiler and its flags. */
		passing->is_unknown = true;
	} else {
		passing->has_x87 |= type->is_long_double;
		passing->in_memory |= !bit_size && bit / 8 % unit;
		classify_scalar(bit, bit_size ?: 8 * type->size, unit,
				type->kind == TYPE_FLOAT || type->is_vector ? CLASS_VECTOR :
									      CLASS_INTEGER,
				passing);
	}
}

static struct passing classify(const struct probe_type *type)
{
	struct passing passing = { .size = type_complete(type)->size };

	classify_at(type, 0, 0, 0, &passing);
	passing.in_memory |= passing.size > 2 * WORD;
	if (passing.words[1] == CLASS_VECTOR_UP && passing.words[0] != CLASS_VECTOR)
		passing.words[1] = CLASS_VECTOR;
	return passing;
}

static u32 count_words(const struct passing *passing, enum word_class class)
{
	return (passing->words[0] == class) + (passing->words[1] == class);
}

static void assign_registers(struct binary *binary, const struct passing *passing,
			     const u32 *integers, u32 vector, struct location *ret)
{
	for (u32 i = 0; i < 2 && i * WORD < passing->size; i++) {
		if (passing->words[i] == CLASS_INTEGER)
			convention_add_register(binary, *integers++, WORD, ret);
		else if (passing->words[i] == CLASS_VECTOR)
			convention_add_register(binary, FIRST_VECTOR + vector++,
						WORD * (1 + count_words(passing, CLASS_VECTOR_UP)),
						ret);
		else if (passing->words[i] == CLASS_NONE)
			convention_add_register(binary, TC_NO_REGISTER, WORD, ret);
	}
}

static void assign_stack(struct convention *convention, u64 size, u64 alignment,
			 struct location *ret)
{
	*ret = location_whole(convention->binary->probes, PART_IN_MEMORY,
			      convention_take_stack(convention, size, alignment));
}

static void system_v_next(struct convention *convention, const struct passing *passing,
			  struct location *ret)
{
	u32 integers = convention->integer_registers + count_words(passing, CLASS_INTEGER);
	u32 vectors = convention->vector_registers + count_words(passing, CLASS_VECTOR);

	if (passing->in_memory || passing->has_x87 || integers > ARRAY_SIZE(argument_registers) ||
	    vectors > VECTOR_REGISTERS) {
		assign_stack(convention, passing->size, passing->alignment, ret);
		return;
	}
	assign_registers(convention->binary, passing,
			 argument_registers + convention->integer_registers,
			 convention->vector_registers, ret);
	convention->integer_registers = integers;
	convention->vector_registers = vectors;
}

static bool fits_microsoft_register(const struct passing *passing)
{
	return !passing->is_by_reference && passing->size && passing->size <= WORD &&
	       !(passing->size & (passing->size - 1));
}

static bool is_real_float(const struct probe_type *type)
{
	return type_strip(type)->kind == TYPE_FLOAT && !type_strip(type)->is_complex;
}

/* Each argument has a word on the stack. The first four leave theirs to the callee. */
static void microsoft_next(struct convention *convention, bool is_float, struct location *ret)
{
	u32 position = convention->integer_registers++;

	convention->stack_bytes = position * WORD;
	if (position >= ARRAY_SIZE(microsoft_registers))
		assign_stack(convention, WORD, WORD, ret);
	else
		convention_add_register(convention->binary,
					is_float ? FIRST_VECTOR + position :
						   microsoft_registers[position],
					WORD, ret);
}

const char *x86_next(struct convention *convention, const struct probe_type *type,
		     struct location *ret)
{
	struct binary *binary = convention->binary;
	u32 word = binary_abi(binary)->word_size;
	struct passing passing = classify(type);
	bool is_microsoft = convention->kind == CONVENTION_MICROSOFT;
	bool is_pointer =
		is_microsoft ? !fits_microsoft_register(&passing) : passing.is_by_reference;

	/* What i386 does with a type that wants 16 bytes of alignment has changed over time. */
	if (passing.is_unknown || (word < WORD && passing.alignment > WORD && !passing.has_x87))
		return unclassified;
	/* Compilers disagree on whether an empty structure takes a word of the stack. */
	if (is_microsoft && !is_pointer && !passing.words[0] &&
	    convention->integer_registers >= ARRAY_SIZE(microsoft_registers))
		return unclassified;
	if (is_pointer)
		passing = (struct passing){ .words = { CLASS_INTEGER }, .size = word };

	if (word < WORD)
		assign_stack(convention, passing.size, word, ret);
	else if (is_microsoft)
		microsoft_next(convention, !is_pointer && is_real_float(type), ret);
	else
		system_v_next(convention, &passing, ret);

	if (is_pointer)
		*ret = location_pointed_at(binary->probes, ret, binary_is_user(binary), word);
	return NULL;
}

const char *x86_result(struct binary *binary, enum convention_kind kind,
		       const struct probe_type *type, struct location *ret, bool *ret_is_in_memory)
{
	struct passing passing = classify(type);
	bool is_aggregate = type_has_fields(type_strip(type));

	if (binary_abi(binary)->machine == TC_MACHINE_I386) {
		*ret_is_in_memory = is_aggregate;
		if (is_aggregate)
			return NULL;
		if (!type_is_scalar(type_strip(type)))
			return is_real_float(type) ? in_float_register : unclassified;
		convention_add_register(binary, DWARF_EAX, sizeof(u32), ret);
		if (passing.size > sizeof(u32))
			convention_add_register(binary, DWARF_EDX, sizeof(u32), ret);
	} else if (passing.is_unknown && (!is_aggregate || passing.size <= 2 * WORD)) {
		return unclassified;
	} else if (kind == CONVENTION_MICROSOFT && fits_microsoft_register(&passing)) {
		convention_add_register(binary, is_real_float(type) ? FIRST_VECTOR : DWARF_RAX,
					WORD, ret);
	} else if (kind == CONVENTION_MICROSOFT) {
		*ret_is_in_memory = is_aggregate;
		return is_aggregate ? NULL : unclassified;
	} else if (passing.is_by_reference || (passing.in_memory && is_aggregate)) {
		*ret_is_in_memory = true;
	} else if (passing.has_x87 || passing.in_memory) {
		return is_real_float(type) ? in_float_register : unclassified;
	} else {
		assign_registers(binary, &passing, result_registers, 0, ret);
	}
	return NULL;
}
