// SPDX-License-Identifier: GPL-2.0-or-later
/* The procedure call standard of arm64, AAPCS64. */
#include "runtime/stack/arm64.h"
#include "translator/instruction/semantics.h"
#include "translator/probes/abi/convention.h"

#define WORD 8ULL
#define ARGUMENT_REGISTERS 8 /* of each kind */
#define MAX_FLOAT_MEMBERS 4

struct passing {
	u64 size, alignment;
	u64 unit; /* the size of every float or vector in it, unless is_mixed */
	u32 visits;
	bool has_vectors, is_mixed, is_by_reference, is_unknown;
	bool is_overaligned; /* DWARF does not show whether by itself, which does not count */
};

/* Returns the number of floats or vectors in it. */
static u64 classify_part(const struct probe_type *type, u32 depth, struct passing *passing)
{
	u64 count = 0;

	passing->is_overaligned |= type->alignment > WORD;
	type = type_complete(type);
	passing->is_overaligned |= type->alignment > WORD;
	passing->is_by_reference |= type->is_passed_by_reference;
	if (type->is_declaration || depth > MAX_TYPE_DEPTH || passing->visits++ > MAX_TYPE_VISITS) {
		passing->is_unknown = true;
	} else if (type_has_fields(type)) {
		VEC_FOR_EACH(member, &type->members) {
			u64 own = member->is_static ?
					  0 :
					  classify_part(member->type, depth + 1, passing);

			count = type->kind == TYPE_UNION ? max_t(u64, count, own) : count + own;
		}
	} else if (type->kind == TYPE_ARRAY && !type->is_vector) {
		count = type->count * classify_part(type->target, depth + 1, passing);
	} else {
		u64 unit = type->is_complex ? type->size / 2 : type->size;

		passing->is_unknown |= !unit || (type->is_vector && unit < WORD);
		passing->is_mixed |=
			(type->kind != TYPE_FLOAT && !type->is_vector) || unit > 2 * WORD ||
			(passing->unit &&
			 (passing->unit != unit || passing->has_vectors != type->is_vector));
		passing->unit = unit;
		passing->has_vectors = type->is_vector;
		if (unit > WORD)
			passing->alignment = 2 * WORD;
		count = 1 + type->is_complex;
	}
	return count;
}

/* Up to four floats of one size take a vector register each. Anything else takes none. */
static struct passing classify(const struct probe_type *type, u32 *ret_vectors)
{
	struct passing passing = { .size = type_complete(type)->size, .alignment = WORD };
	u64 count = classify_part(type, 0, &passing);
	bool is_homogeneous = !passing.is_mixed && !passing.is_by_reference &&
			      count <= MAX_FLOAT_MEMBERS && count * passing.unit == passing.size;

	*ret_vectors = is_homogeneous ? count : 0;
	passing.is_by_reference |= !*ret_vectors && passing.size > 2 * WORD;
	return passing;
}

static void assign_registers(struct binary *binary, u32 first, u32 count, u64 size,
			     struct location *ret)
{
	for (u32 i = 0; i < count; i++)
		convention_add_register(binary, first + i, size, ret);
}

/* Once something has not fitted the registers of a kind, nothing more goes into them. */
static bool take_registers(u32 *used, u32 count)
{
	bool fits = *used + count <= ARGUMENT_REGISTERS;

	*used = fits ? *used + count : ARGUMENT_REGISTERS;
	return fits;
}

const char *arm64_next(struct convention *convention, const struct probe_type *type,
		       struct location *ret)
{
	struct binary *binary = convention->binary;
	u32 vectors;
	struct passing passing = classify(type, &vectors);
	u64 size = passing.is_by_reference ? WORD : passing.size;
	u64 alignment = passing.is_by_reference ? WORD : passing.alignment;
	u32 words = ALIGN(size, WORD) / WORD;

	if (passing.is_unknown || (passing.is_overaligned && !passing.is_by_reference))
		return unclassified;
	if (!vectors)
		convention->integer_registers =
			ALIGN(convention->integer_registers, (u32)(alignment / WORD));

	if (vectors && take_registers(&convention->vector_registers, vectors))
		assign_registers(binary, FIRST_VECTOR + convention->vector_registers - vectors,
				 vectors, passing.unit, ret);
	else if (!vectors && take_registers(&convention->integer_registers, words))
		assign_registers(binary, convention->integer_registers - words, words, WORD, ret);
	else
		*ret = location_whole(binary->probes, PART_IN_MEMORY,
				      convention_take_stack(convention, size, alignment));

	/* The caller has made a copy. */
	if (passing.is_by_reference)
		*ret = location_pointed_at(binary->probes, ret, binary_is_user(binary), WORD);
	return NULL;
}

const char *arm64_result(struct binary *binary, const struct probe_type *type, struct location *ret,
			 bool *ret_is_in_memory)
{
	u32 vectors;
	struct passing passing = classify(type, &vectors);

	if (passing.is_unknown)
		return unclassified;
	if (vectors)
		assign_registers(binary, FIRST_VECTOR, vectors, passing.unit, ret);
	else if (!passing.is_by_reference)
		assign_registers(binary, 0, ALIGN(passing.size, WORD) / WORD, WORD, ret);
	*ret_is_in_memory = passing.is_by_reference;
	return NULL;
}
