// SPDX-License-Identifier: GPL-2.0-or-later
/* Members by name, through anonymous members and base classes, as C++ looks them up. */
#include "translator/probes/values/value.h"

#define MAX_LISTED_TEXT 700

struct candidate {
	const struct probe_value *value; /* NULL if it cannot be reached */
	const struct type_member *member;
	const struct probe_type *owner;
	/* Which of the object's parts it is: the nearest virtual base or NULL, and from there. */
	const struct probe_type *virtual_base;
	u64 bit_offset;
};

struct lookup {
	const char *name;
	bool wants_base; /* the name is that of a base class */
	u32 visits;
	VEC(struct candidate) found;
};

/* A virtual base is found through the object's table of virtual functions. */
static const struct probe_value *virtual_base_of(const struct probe_value *value,
						 const struct type_member *base)
{
	struct probes *probes = value->type->source->probes;
	bool is_user = value->type->source->is_user;
	struct probe_integer object;

	if (probe_address(value, &object, NULL))
		return NULL;

	const struct fetch *table = fetch_memory(probes, is_user, object.fetch, base->slot_size);
	const struct fetch *distance = fetch_memory(
		probes, is_user, fetch_with(probes, FETCH_ADD, table, base->vtable_slot),
		base->slot_size);
	distance = fetch_bits(probes, distance, 0, 8 * base->slot_size, true);
	return value_reached(value, base->type,
			     fetch_binary(probes, FETCH_ADD, object.fetch, distance));
}

const struct probe_value *value_of_member(const struct probe_value *value,
					  const struct type_member *member)
{
	if (member->is_static)
		return NULL;
	if (member->vtable_slot)
		return virtual_base_of(value, member);

	struct probe_value *part = value_copy(value);
	part->type = member->type;
	part->is_member = true;
	part->is_cast = false;
	part->bit_offset += member->bit_offset;
	part->bit_size = member->bit_size;
	return part;
}

static struct candidate step_into(struct candidate outer, const struct probe_type *owner,
				  const struct type_member *member)
{
	return (struct candidate){
		.value = outer.value ? value_of_member(outer.value, member) : NULL,
		.member = member,
		.owner = owner,
		.virtual_base = member->vtable_slot ? member->type : outer.virtual_base,
		.bit_offset = member->vtable_slot ? 0 : outer.bit_offset + member->bit_offset,
	};
}

static void search(struct lookup *lookup, const struct probe_type *type, struct candidate outer,
		   u32 depth)
{
	type = type_complete(type);
	VEC_FOR_EACH(member, &type->members) {
		const char *name = !lookup->wants_base ? member->name :
				   member->is_base     ? type_strip(member->type)->name :
							 NULL;

		if (name && !strcmp(name, lookup->name)) {
			VEC_PUSH(&lookup->found, step_into(outer, type, member));
			return;
		}
	}
	VEC_FOR_EACH(member, &type->members) {
		if (!member->name && depth < MAX_TYPE_DEPTH && lookup->visits++ < MAX_TYPE_VISITS)
			search(lookup, member->type, step_into(outer, type, member), depth + 1);
	}
}

/* Each unit has its own description of a class. */
static bool is_same_class(const struct probe_type *a, const struct probe_type *b)
{
	if (!a || !b)
		return a == b;
	a = type_complete(a);
	b = type_complete(b);
	return a == b || (a->name && b->name && !strcmp(a->name, b->name) && a->size == b->size);
}

static bool has_virtual_base(const struct probe_type *type, const struct probe_type *base,
			     u32 depth, u32 *visits)
{
	VEC_FOR_EACH(member, &type_complete(type)->members) {
		if (member->vtable_slot && is_same_class(member->type, base))
			return true;
		if (member->is_base && depth < MAX_TYPE_DEPTH && ++*visits < MAX_TYPE_VISITS &&
		    has_virtual_base(member->type, base, depth + 1, visits))
			return true;
	}
	return false;
}

/* A member of a virtual base is hidden on every path once some class derived from that hides it. */
static bool is_hidden(const struct lookup *lookup, const struct candidate *candidate)
{
	u32 visits = 0;

	VEC_FOR_EACH(other, &lookup->found) {
		if (candidate->virtual_base &&
		    has_virtual_base(other->owner, candidate->virtual_base, 0, &visits) &&
		    !lookup->wants_base)
			return true;
	}
	return false;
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

static int choose(const struct lookup *lookup, const struct probe_type *type,
		  const struct probe_value **ret, struct error *error)
{
	const struct candidate *chosen = NULL;

	VEC_FOR_EACH(each, &lookup->found) {
		if (is_hidden(lookup, each))
			continue;
		if (chosen && (!is_same_class(chosen->virtual_base, each->virtual_base) ||
			       !is_same_class(chosen->owner, each->owner) ||
			       chosen->bit_offset != each->bit_offset))
			return error_set(
				error, -EINVAL,
				"'%s' inherits more than one '%s'; name a base class before it, as in ->BASE->%s",
				type_name(type), lookup->name, lookup->name);
		chosen = chosen ?: each;
	}
	if (!chosen)
		return no_such_member(type_complete(type), lookup->name, error);
	if (chosen->member->is_static)
		return error_set(error, -EINVAL, "'%s' is a static member; read it with @var",
				 lookup->name);
	if (!chosen->value)
		return error_set(
			error, -ENODATA,
			"'%s' is in a virtual base of an object that is not in memory here",
			lookup->name);
	*ret = chosen->value;
	return 0;
}

int probe_member(const struct probe_value *value, const char *name, const struct probe_value **ret,
		 struct error *error)
{
	struct lookup lookup = { .name = name };
	enum type_kind kind;

	while ((kind = type_strip(value->type)->kind) == TYPE_POINTER || kind == TYPE_ARRAY) {
		int err = value_follow(value, &value, error);

		if (err)
			return err;
	}
	search(&lookup, value->type, (struct candidate){ .value = value }, 0);
	if (!lookup.found.count) {
		lookup.wants_base = true;
		search(&lookup, value->type, (struct candidate){ .value = value }, 0);
	}

	int err = choose(&lookup, value->type, ret, error);
	VEC_FREE(&lookup.found);
	return err;
}
