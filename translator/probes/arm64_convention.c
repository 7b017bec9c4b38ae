// SPDX-License-Identifier: GPL-2.0-or-later
/* The procedure call standard of arm64, AAPCS64. */
#include "translator/probes/arm64.h"

#define WORD 8ULL
#define ARGUMENT_REGISTERS 8 /* of each kind */
#define MAX_FLOAT_MEMBERS 4

struct passing {
	u64 size, alignment;
	u64 float_size; /* of every scalar in it, unless is_mixed */
	bool is_mixed, is_unknown;
};

static void classify_part(const struct probe_type *type, u32 depth, struct passing *passing)
{
	type = type_complete(type);
	if (type->has_special_passing || type->is_declaration || depth > MAX_TYPE_DEPTH) {
		passing->is_unknown = true;
	} else if (type_has_fields(type)) {
		VEC_FOR_EACH(member, &type->members)
			classify_part(member->type, depth + 1, passing);
	} else if (type->kind == TYPE_ARRAY) {
		classify_part(type->target, depth + 1, passing);
	} else {
		passing->is_unknown |= !type->size;
		passing->is_mixed |= type->kind != TYPE_FLOAT ||
				     (passing->float_size && passing->float_size != type->size);
		passing->float_size = type->size;
		if (type->size > WORD)
			passing->alignment = 2 * WORD;
	}
}

static struct passing classify(const struct probe_type *type)
{
	struct passing passing = { .size = type_complete(type)->size, .alignment = WORD };

	classify_part(type, 0, &passing);
	return passing;
}

/* Up to four floats of one size take a vector register each. Anything else takes none. */
static u32 count_vectors(const struct passing *passing)
{
	u64 count =
		passing->is_mixed || !passing->float_size ? 0 : passing->size / passing->float_size;

	return count <= MAX_FLOAT_MEMBERS ? count : 0;
}

static struct location in_registers(struct probes *probes, u32 first, u64 size)
{
	struct location location = { 0 };

	for (u32 i = 0; i < 2; i++) {
		struct location_part part = { .kind = PART_MISSING, .size = WORD };

		if (i * WORD < size) {
			part.kind = PART_COMPUTED;
			part.fetch = fetch_register(probes, first + i);
		}
		VEC_PUSH_IN(&probes->arena, &location.parts, part);
	}
	return location;
}

static const struct fetch *take_stack(struct convention *convention, u64 size, u64 alignment)
{
	struct probes *probes = convention->probes;
	u64 offset = ALIGN(convention->stack_bytes, alignment);

	convention->stack_bytes = offset + ALIGN(size, WORD);
	return fetch_with(probes, FETCH_ADD, fetch_register(probes, TC_ARM64_SP), (s64)offset);
}

/* Once something has not fitted the registers of a kind, nothing more goes into them. */
static bool take_registers(u32 *used, u32 count)
{
	bool fits = *used + count <= ARGUMENT_REGISTERS;

	*used = fits ? *used + count : ARGUMENT_REGISTERS;
	return fits;
}

/* What is larger than two words is copied by the caller, who passes the copy's address. */
static const struct fetch *take_reference(struct convention *convention, bool is_user)
{
	u32 number = convention->integer_registers;

	if (take_registers(&convention->integer_registers, 1))
		return fetch_register(convention->probes, number);
	return fetch_memory(convention->probes, is_user, take_stack(convention, WORD, WORD), WORD);
}

const char *arm64_next(struct convention *convention, const struct probe_type *type,
		       struct location *ret)
{
	struct probes *probes = convention->probes;
	struct passing passing = classify(type);
	u32 vectors = count_vectors(&passing);

	convention->is_lost |= passing.is_unknown;
	if (convention->is_lost)
		return unclassified;
	if (vectors) {
		if (take_registers(&convention->vector_registers, vectors))
			return in_vector_register;
	} else if (passing.size > 2 * WORD) {
		*ret = location_whole(probes, PART_IN_MEMORY,
				      take_reference(convention, type->source->is_user));
		return NULL;
	} else {
		u32 first = ALIGN(convention->integer_registers, (u32)(passing.alignment / WORD));

		convention->integer_registers = first;
		if (take_registers(&convention->integer_registers,
				   ALIGN(passing.size, WORD) / WORD)) {
			*ret = in_registers(probes, first, passing.size);
			return NULL;
		}
	}
	*ret = location_whole(probes, PART_IN_MEMORY,
			      take_stack(convention, passing.size, passing.alignment));
	return NULL;
}

const char *arm64_result(const struct probe_type *type, struct location *ret)
{
	struct passing passing = classify(type);

	if (passing.is_unknown)
		return unclassified;
	if (count_vectors(&passing))
		return in_vector_register;
	if (passing.size > 2 * WORD)
		return "it is returned in memory whose address no register keeps";
	*ret = in_registers(type->source->probes, 0, passing.size);
	return NULL;
}
