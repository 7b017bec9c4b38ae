// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/probes/value.h"

#define MAX_LISTED_TEXT 700

static struct probes *probes_of(const struct probe_value *value)
{
	return value->type->source->probes;
}

struct location location_whole(struct probes *probes, enum part_kind kind,
			       const struct fetch *fetch)
{
	struct location location = { 0 };

	VEC_PUSH_IN(&probes->arena, &location.parts,
		    { .kind = kind,
		      .fetch = fetch,
		      .size = kind == PART_COMPUTED ? sizeof(u64) : U64_MAX });
	return location;
}

static struct probe_value *value_copy(const struct probe_value *value)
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

/* A value in memory that was reached through origin. */
static const struct probe_value *value_reached(const struct probe_value *origin,
					       const struct probe_type *type,
					       const struct fetch *address)
{
	struct probe_value *value = value_copy(value_at(type, address));

	value->is_from_entry = origin->is_from_entry;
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
		if (part->size == U64_MAX || bit + width <= 8 * part->size) {
			*ret_bit = bit;
			return part->kind == PART_MISSING ? NULL : part;
		}
		if (bit < 8 * part->size)
			break;
		bit -= 8 * part->size;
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

static int read_bits(const struct probe_value *value, const struct probe_type *type,
		     const struct fetch **ret, struct error *error)
{
	struct probes *probes = probes_of(value);
	u64 width = value->bit_size ?: 8 * type->size, bit;
	const struct location_part *part = value_find_part(value, width, &bit);

	if (!part)
		return error_set(error, -ENODATA,
				 "this part of the variable is optimised out here");

	bool in_memory = part->kind == PART_IN_MEMORY;
	u64 first = in_memory ? bit % 8 : bit;
	if (!width || width > 64 || first + width > 64)
		return error_set(error, -EINVAL, "a value of type '%s' does not fit 64 bits",
				 type_name(value->type));

	const struct fetch *word = part->fetch;
	if (in_memory)
		word = fetch_memory(probes, type->source->is_user,
				    fetch_with(probes, FETCH_ADD, word, (s64)(bit / 8)),
				    (first + width + 7) / 8);
	*ret = fetch_bits(probes, word, first, width, type->is_signed);
	return 0;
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
	struct probe_integer address;
	int err = probe_read(pointer, &address, error);

	if (!err)
		*ret = value_reached(pointer, type_strip(pointer->type)->target, address.fetch);
	return err;
}

const struct probe_value *value_of_member(const struct probe_value *value,
					  const struct type_member *member)
{
	struct probe_value *part = value_copy(value);

	part->type = member->type;
	part->is_member = true;
	part->bit_offset += member->bit_offset;
	part->bit_size = member->bit_size;
	return part;
}

static void list_members(const struct probe_type *type, u32 depth, struct buffer *to)
{
	VEC_FOR_EACH(member, &type_complete(type)->members) {
		if (to->size > MAX_LISTED_TEXT)
			return;
		if (member->name)
			buffer_printf(to, " %s", member->name);
		else if (depth)
			list_members(member->type, depth - 1, to);
		if (member->name && to->size > MAX_LISTED_TEXT)
			buffer_add_text(to, " ...");
	}
}

static int no_such_member(const struct probe_type *type, const char *name, struct error *error)
{
	AUTO(buffer_release) struct buffer members = { 0 };

	if (!type_has_fields(type))
		return error_set(error, -EINVAL, "'%s' has no members, so no '%s'; try @cast",
				 type_name(type), name);
	if (type->is_declaration)
		return error_set(
			error, -ENOENT,
			"'%s' is only declared here; use @cast with the module that defines it",
			type_name(type));
	list_members(type, MAX_TYPE_DEPTH, &members);
	return error_set(error, -ENOENT, "'%s' has no member '%s'; it has:%s", type_name(type),
			 name, buffer_text(&members));
}

int probe_member(const struct probe_value *value, const char *name, const struct probe_value **ret,
		 struct error *error)
{
	struct type_member member;
	enum type_kind kind;

	while ((kind = type_strip(value->type)->kind) == TYPE_POINTER || kind == TYPE_ARRAY) {
		int err = value_follow(value, &value, error);

		if (err)
			return err;
	}
	if (!type_find_member(value->type, name, &member))
		return no_such_member(type_complete(value->type), name, error);
	*ret = value_of_member(value, &member);
	return 0;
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
	if (err)
		return err;
	*ret = value_reached(value, type->target,
			     fetch_binary(probes, FETCH_ADD, base.fetch,
					  fetch_with(probes, FETCH_MULTIPLY, index, (s64)stride)));
	return 0;
}
