// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/probes/values/value.h"

static struct probes *probes_of(const struct probe_value *value)
{
	return value->type->source->probes;
}

struct location location_whole(struct probes *probes, enum part_kind kind,
			       const struct fetch *fetch)
{
	struct location location = { 0 };

	VEC_PUSH_IN(
		&probes->arena, &location.parts,
		{ .kind = kind, .fetch = fetch, .width = kind == PART_COMPUTED ? 64 : U64_MAX });
	return location;
}

void location_append(struct probes *probes, struct location *to, const struct location *from,
		     u64 first_bit, u64 width)
{
	VEC_FOR_EACH(each, &from->parts) {
		struct location_part part = *each;
		u64 skipped = min_t(u64, first_bit, part.width);

		first_bit -= skipped;
		part.first_bit += skipped;
		part.width = min_t(u64, part.width - skipped, width);
		width -= part.width;
		if (part.width)
			VEC_PUSH_IN(&probes->arena, &to->parts, part);
	}
	if (width)
		VEC_PUSH_IN(&probes->arena, &to->parts, { .kind = PART_MISSING, .width = width });
}

struct location location_pointed_at(struct probes *probes, const struct location *pointer,
				    bool is_user, u32 size)
{
	const struct location_part *part = pointer->parts.items;

	return location_whole(probes, PART_IN_MEMORY,
			      part->kind == PART_IN_MEMORY ?
				      fetch_memory(probes, is_user, part->fetch, size) :
				      part->fetch);
}

struct probe_value *value_copy(const struct probe_value *value)
{
	return arena_memdup(&probes_of(value)->arena, value, sizeof(*value));
}

const struct probe_value *value_new(const struct probe_type *type, struct location location)
{
	return value_copy(&(struct probe_value){ .type = type, .location = location });
}

const struct probe_value *value_at(const struct probe_type *type, const struct fetch *address)
{
	return value_new(type, location_whole(type->source->probes, PART_IN_MEMORY, address));
}

const struct probe_value *value_reached(const struct probe_value *base,
					const struct probe_type *type, const struct fetch *address)
{
	struct probe_value *value = value_copy(value_at(type, address));

	value->is_from_entry = base->is_from_entry;
	return value;
}

const struct probe_value *probe_typed(struct probes *probes, const struct fetch *integer,
				      const struct probe_type *type)
{
	return value_new(type, location_whole(probes, PART_COMPUTED, integer));
}

bool probe_value_is_from_entry(const struct probe_value *value)
{
	return value->is_from_entry;
}

const struct location_part *value_find_part(const struct probe_value *value, u64 width,
					    u64 *ret_bit)
{
	u64 bit = value->bit_offset;

	VEC_FOR_EACH(part, &value->location.parts) {
		if (part->width == U64_MAX || bit + width <= part->width) {
			*ret_bit = part->first_bit + bit;
			return part->kind == PART_MISSING ? NULL : part;
		}
		if (bit < part->width)
			break;
		bit -= part->width;
	}
	return NULL;
}

static const struct fetch *memory_address(const struct probe_value *value)
{
	u64 bit;
	const struct location_part *part = value_find_part(value, 8 * value->type->size, &bit);

	if (!part || part->kind != PART_IN_MEMORY)
		return NULL;
	return fetch_with(probes_of(value), FETCH_ADD, part->fetch, (s64)(bit / 8));
}

int probe_address(const struct probe_value *value, struct probe_integer *ret, struct error *error)
{
	const struct fetch *address = memory_address(value);

	if (value->is_cast)
		return probe_read(value, ret, error);
	if (value->bit_size)
		return error_set(error, -EINVAL, "a bit field has no address");
	if (!address)
		return error_set(error, -EINVAL,
				 "the value is not in memory here, so it has no address");
	*ret = (struct probe_integer){ address, type_pointer_to(type_strip(value->type)) };
	return 0;
}

/* NULL unless one part has them all, and one read can get them. */
static const struct fetch *read_within_part(const struct probe_value *value, u64 width,
					    bool is_signed)
{
	struct probes *probes = probes_of(value);
	u64 bit;
	const struct location_part *part = value_find_part(value, width, &bit);

	if (!part || part->kind == PART_IMPLICIT_POINTER)
		return NULL;

	bool in_memory = part->kind == PART_IN_MEMORY;
	u64 first = in_memory ? bit % 8 : bit;
	if (first + width > 64)
		return NULL;

	const struct fetch *word = part->fetch;
	if (in_memory)
		word = fetch_memory(probes, value->type->source->is_user,
				    fetch_with(probes, FETCH_ADD, word, (s64)(bit / 8)),
				    (first + width + 7) / 8);
	return fetch_bits(probes, word, first, width, is_signed);
}

/* Takes as many low bits as it can at once, and then the others. */
static const struct fetch *read_across_parts(const struct probe_value *value, u64 width,
					     bool is_signed)
{
	struct probes *probes = probes_of(value);
	const struct fetch *low = read_within_part(value, width, is_signed), *high;
	struct probe_value rest = *value;
	u64 taken = width;

	if (low)
		return low;
	while (!low && --taken)
		low = read_within_part(value, taken, false);
	rest.bit_offset += taken;
	high = low ? read_across_parts(&rest, width - taken, is_signed) : NULL;
	return high ? fetch_binary(probes, FETCH_OR, low,
				   fetch_with(probes, FETCH_SHIFT_LEFT, high, (s64)taken)) :
		      NULL;
}

static int read_bits(const struct probe_value *value, const struct probe_type *type,
		     const struct fetch **ret, struct error *error)
{
	u64 width = value->bit_size ?: 8 * type->size, bit;

	if (!width || width > 64)
		return error_set(error, -EINVAL, "a value of type '%s' does not fit 64 bits",
				 type_name(value->type));
	*ret = read_across_parts(value, width, type->is_signed);
	if (*ret)
		return 0;

	const struct location_part *part = value_find_part(value, width, &bit);
	return error_set(
		error, -ENODATA, "%s",
		part && part->kind == PART_IMPLICIT_POINTER ?
			"this pointer is optimised out here; what it points at can be read" :
			"this part of the variable is optimised out here");
}

int probe_read(const struct probe_value *value, struct probe_integer *ret, struct error *error)
{
	const struct probe_type *type = type_strip(value->type);
	int err;

	switch (type->kind) {
	case TYPE_ARRAY:
		err = probe_address(value, ret, error);
		if (!err)
			ret->type = type_pointer_to(type_strip(type->target));
		return err;
	case TYPE_STRUCT:
	case TYPE_UNION:
		return error_set(
			error, -EINVAL,
			"'%s' is not an integer; name a member with '->', take its address with '&' or print it with '$'",
			type_name(value->type));
	case TYPE_VOID:
	case TYPE_FUNCTION:
		return error_set(error, -EINVAL, "a value of type '%s' cannot be read",
				 type_name(value->type));
	default:
		ret->type = type->kind == TYPE_POINTER ? type_pointer_to(type_strip(type->target)) :
							 NULL;
		return read_bits(value, type, &ret->fetch, error);
	}
}

int value_follow(const struct probe_value *pointer, const struct probe_value **ret,
		 struct error *error)
{
	const struct probe_type *type = type_strip(pointer->type);
	struct probe_integer address;
	u64 bit;
	const struct location_part *part = value_find_part(pointer, 8 * type->size, &bit);

	if (type->kind == TYPE_POINTER && part && part->kind == PART_IMPLICIT_POINTER) {
		struct probe_value *target = value_copy(value_new(type->target, *part->target));

		target->bit_offset = 8 * part->target_offset;
		target->is_from_entry = pointer->is_from_entry;
		*ret = target;
		return 0;
	}

	int err = probe_read(pointer, &address, error);
	if (!err)
		*ret = value_reached(pointer, type->target, address.fetch);
	return err;
}

int probe_index(const struct probe_value *value, const struct fetch *index,
		const struct probe_value **ret, struct error *error)
{
	struct probes *probes = probes_of(value);
	const struct probe_type *type = type_strip(value->type);
	struct probe_integer base;

	if (type->kind != TYPE_POINTER && type->kind != TYPE_ARRAY)
		return error_set(error, -EINVAL, "'%s' is neither an array nor a pointer",
				 type_name(value->type));

	u64 stride = type_complete(type->target)->size;
	if (!stride)
		return error_set(error, -EINVAL, "the size of '%s' is not known; try @cast",
				 type_name(type->target));
	/* An array may be in registers. */
	if (type->kind == TYPE_ARRAY && index->kind == FETCH_CONSTANT &&
	    (u64)index->number < type->count) {
		struct type_member element = { .type = type->target,
					       .bit_offset = 8 * stride * index->number };

		*ret = value_of_member(value, &element);
		return 0;
	}

	int err = probe_read(value, &base, error);
	/* An implicit pointer can be followed though it cannot be read. */
	if (err && type->kind == TYPE_POINTER && index->kind == FETCH_CONSTANT &&
	    (u64)index->number <= U32_MAX && !value_follow(value, &value, NULL)) {
		*ret = value_of_member(
			value, &(struct type_member){ .type = type->target,
						      .bit_offset = 8 * stride * index->number });
		return 0;
	}
	if (err)
		return err;
	*ret = value_reached(value, type->target,
			     fetch_binary(probes, FETCH_ADD, base.fetch,
					  fetch_with(probes, FETCH_MULTIPLY, index, (s64)stride)));
	return 0;
}
