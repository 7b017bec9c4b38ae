// SPDX-License-Identifier: GPL-2.0-or-later
/* Types from DWARF. */
#include "translator/probes/die.h"
#include "translator/probes/type.h"

static const struct probe_type *convert(struct type_source *source, Dwarf_Die *die, u32 depth);

static const struct probe_type *convert_target(struct type_source *source, Dwarf_Die *die,
					       u32 depth)
{
	Dwarf_Die target;

	return die_follow(die, DW_AT_type, &target) ? convert(source, &target, depth + 1) :
						      source->void_type;
}

static struct probe_type *convert_sized(struct type_source *source, enum type_kind kind,
					Dwarf_Die *die)
{
	struct probe_type *type = type_new(source, kind);

	type->name = dwarf_diename(die);
	type->size = die_number(die, DW_AT_byte_size, 0);
	type->is_declaration = dwarf_hasattr(die, DW_AT_declaration);
	type->die = *die;
	return type;
}

static const struct probe_type *convert_wrapper(struct type_source *source, enum type_kind kind,
						const char *name, Dwarf_Die *die, u32 depth)
{
	struct probe_type *type = type_new(source, kind);

	type->name = name;
	type->target = convert_target(source, die, depth);
	type->size = type->target->size;
	return type;
}

static const struct probe_type *convert_base(struct type_source *source, Dwarf_Die *die)
{
	u64 encoding = die_number(die, DW_AT_encoding, 0);
	bool is_float = encoding == DW_ATE_float || encoding == DW_ATE_complex_float ||
			encoding == DW_ATE_decimal_float;
	struct probe_type *type = convert_sized(source, is_float ? TYPE_FLOAT : TYPE_INTEGER, die);

	type->is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
	type->is_character = encoding == DW_ATE_signed_char || encoding == DW_ATE_unsigned_char;
	type->has_special_passing = encoding == DW_ATE_complex_float;
	return type;
}

/* One DIE holds all the dimensions; range is the first that is left. */
static const struct probe_type *convert_dimensions(Dwarf_Die *array, Dwarf_Die *range,
						   const struct probe_type *element, u32 depth)
{
	struct probe_type *type = type_new(element->source, TYPE_ARRAY);
	Dwarf_Die next;

	type->target = depth < MAX_TYPE_DEPTH && !dwarf_siblingof(range, &next) ?
			       convert_dimensions(array, &next, element, depth + 1) :
			       element;
	type->count =
		die_number(range, DW_AT_count, die_number(range, DW_AT_upper_bound, U64_MAX) + 1);
	type->size = type->count * type->target->size;
	type->has_special_passing = dwarf_hasattr(array, DW_AT_GNU_vector);
	return type;
}

static const struct probe_type *convert_pointer(struct type_source *source, Dwarf_Die *die,
						u32 depth)
{
	const struct probe_type *target = convert_target(source, die, depth);
	Dwarf_Die unit;
	u8 size;

	if (!dwarf_diecu(die, &unit, &size, NULL) || size == sizeof(u64))
		return type_pointer_to(target);

	struct probe_type *narrow = type_new(source, TYPE_POINTER);
	narrow->size = size;
	narrow->target = target;
	return narrow;
}

static const struct probe_type *convert_die(struct type_source *source, Dwarf_Die *die, u32 depth)
{
	struct probe_type *type;
	Dwarf_Die range;

	switch (dwarf_tag(die)) {
	case DW_TAG_base_type:
		return convert_base(source, die);
	case DW_TAG_enumeration_type:
		type = convert_sized(source, TYPE_ENUM, die);
		type->is_signed = type_strip(convert_target(source, die, depth))->is_signed;
		return type;
	case DW_TAG_structure_type:
	case DW_TAG_class_type:
		return convert_sized(source, TYPE_STRUCT, die);
	case DW_TAG_union_type:
		return convert_sized(source, TYPE_UNION, die);
	case DW_TAG_pointer_type:
	case DW_TAG_reference_type:
	case DW_TAG_rvalue_reference_type:
		return convert_pointer(source, die, depth);
	case DW_TAG_array_type:
		if (dwarf_child(die, &range))
			return source->void_type;
		return convert_dimensions(die, &range, convert_target(source, die, depth), depth);
	case DW_TAG_typedef:
		return convert_wrapper(source, TYPE_TYPEDEF, dwarf_diename(die), die, depth);
	case DW_TAG_const_type:
		return convert_wrapper(source, TYPE_QUALIFIER, "const", die, depth);
	case DW_TAG_volatile_type:
		return convert_wrapper(source, TYPE_QUALIFIER, "volatile", die, depth);
	case DW_TAG_restrict_type:
	case DW_TAG_atomic_type:
		return convert_target(source, die, depth);
	case DW_TAG_subroutine_type:
		return type_new(source, TYPE_FUNCTION);
	default:
		type = type_new(source, TYPE_VOID);
		type->name = dwarf_diename(die) ?: "?";
		return type;
	}
}

static const struct probe_type *convert(struct type_source *source, Dwarf_Die *die, u32 depth)
{
	const struct probe_type *type = table_get(&source->types, &die->addr, sizeof(die->addr));
	Dwarf_Die definition;

	if (type)
		return type;
	if (depth > MAX_TYPE_DEPTH)
		return source->void_type;
	if (dwarf_hasattr(die, DW_AT_signature) && die_follow(die, DW_AT_signature, &definition))
		return convert(source, &definition, depth + 1);
	type = convert_die(source, die, depth);
	table_put(&source->types, &die->addr, sizeof(die->addr), (void *)type);
	return type;
}

const struct probe_type *type_of_die(struct type_source *source, Dwarf_Die *die)
{
	return convert_target(source, die, 0);
}

/* False for a virtual base class, whose place is known only at run time. */
static bool member_byte_offset(Dwarf_Die *die, u64 *ret)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *ops;
	size_t count;

	*ret = 0;
	if (!dwarf_attr(die, DW_AT_data_member_location, &attribute))
		return true;
	if (dwarf_getlocation(&attribute, &ops, &count) || count != 1 ||
	    ops->atom != DW_OP_plus_uconst)
		return false;
	*ret = ops->number;
	return true;
}

static void add_member(struct probe_type *type, Dwarf_Die *die)
{
	struct type_member member = { .name = dwarf_diename(die),
				      .type = type_of_die(type->source, die),
				      .bit_size = die_number(die, DW_AT_bit_size, 0) };
	u64 bytes;

	if (dwarf_hasattr(die, DW_AT_declaration) || !member_byte_offset(die, &bytes))
		return;
	member.bit_offset = die_number(die, DW_AT_data_bit_offset, 8 * bytes);
	/* Before DWARF 5, bit fields count from the most significant bit of their storage. */
	if (dwarf_hasattr(die, DW_AT_bit_offset))
		member.bit_offset += 8 * die_number(die, DW_AT_byte_size, member.type->size) -
				     die_number(die, DW_AT_bit_offset, 0) - member.bit_size;
	VEC_PUSH_IN(&type->source->probes->arena, &type->members, member);
}

static void load_members(struct probe_type *type)
{
	bool has_methods = false;

	DIE_FOR_EACH_CHILD(child, &type->die) {
		int tag = dwarf_tag(&child);

		if (tag == DW_TAG_member || tag == DW_TAG_inheritance)
			add_member(type, &child);
		has_methods |= tag == DW_TAG_subprogram;
	}
	/* gcc does not say whether a class is trivial to copy; one with no methods is. */
	type->has_special_passing =
		die_number(&type->die, DW_AT_calling_convention,
			   has_methods ? DW_CC_pass_by_reference : DW_CC_pass_by_value) !=
		DW_CC_pass_by_value;
}

static enum type_kind kind_of_tag(int tag)
{
	switch (tag) {
	case DW_TAG_structure_type:
	case DW_TAG_class_type:
		return TYPE_STRUCT;
	case DW_TAG_union_type:
		return TYPE_UNION;
	case DW_TAG_enumeration_type:
		return TYPE_ENUM;
	case DW_TAG_typedef:
	case DW_TAG_base_type:
		return TYPE_TYPEDEF;
	default:
		return TYPE_VOID;
	}
}

/* name may be qualified, as in "ns::outer::inner", and may leave out leading namespaces. */
static bool find_below(Dwarf_Die *parent, enum type_kind kind, const char *name, u32 depth,
		       Dwarf_Die *ret)
{
	DIE_FOR_EACH_CHILD(child, parent) {
		int tag = dwarf_tag(&child);

		if (tag != DW_TAG_namespace && kind_of_tag(tag) == TYPE_VOID)
			continue;

		const char *own = dwarf_diename(&child) ?: "";
		size_t length = strlen(own);
		bool leads = length && !strncmp(name, own, length);

		if (leads && !name[length] && kind_of_tag(tag) == kind &&
		    !dwarf_hasattr(&child, DW_AT_declaration)) {
			*ret = child;
			return true;
		}
		if (depth == MAX_DIE_DEPTH)
			continue;
		if (leads && !strncmp(name + length, "::", 2) &&
		    find_below(&child, kind, name + length + 2, depth + 1, ret))
			return true;
		if (tag == DW_TAG_namespace && find_below(&child, kind, name, depth + 1, ret))
			return true;
	}
	return false;
}

static bool find_in_units(const struct elf_dwarf *dwarf, enum type_kind kind, const char *name,
			  Dwarf_Die *ret)
{
	Dwarf *shared = dwarf_getalt(dwarf->dwarf);
	Dwarf_CU *cursor = NULL;
	Dwarf_Die unit;

	while (die_next_unit(dwarf, &cursor, &unit)) {
		if (find_below(&unit, kind, name, 0, ret))
			return true;
	}
	for (cursor = NULL; shared && die_next_own_unit(shared, &cursor, &unit);) {
		if (find_below(&unit, kind, name, 0, ret))
			return true;
	}
	return false;
}

static const struct probe_type *find(struct type_source *source, enum type_kind kind,
				     const char *name)
{
	const char *key = arena_printf(&source->probes->arena, "%d %s", kind, name);
	const struct probe_type *type = table_get_name(&source->names, key);
	Dwarf_Die die;

	if (!type) {
		bool found = find_in_units(source->dwarf, kind, name, &die);

		type = found ? convert(source, &die, 0) : source->void_type;
		table_put_name(&source->names, key, (void *)type);
	}
	return type == source->void_type ? NULL : type;
}

struct type_source *dwarf_source_new(struct probes *probes, const struct elf_dwarf *dwarf,
				     bool is_user)
{
	struct type_source *source = type_source_new(probes, is_user);

	source->dwarf = dwarf;
	source->load_members = load_members;
	source->find = find;
	return source;
}
