// SPDX-License-Identifier: GPL-2.0-or-later
/* Types from DWARF. */
#include "translator/probes/types/die.h"
#include "translator/probes/types/type.h"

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
	type->alignment = die_number(die, DW_AT_alignment, 0);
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
	type->alignment = die_number(die, DW_AT_alignment, type->target->alignment);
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
	type->is_boolean = encoding == DW_ATE_boolean;
	type->is_complex = encoding == DW_ATE_complex_float;
	/* clang calls every complex type just that. */
	type->is_long_double = is_float && type->size > sizeof(u64) << type->is_complex &&
			       !strstr(type->name ?: "", "128");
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
	type->is_vector = dwarf_hasattr(array, DW_AT_GNU_vector);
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

/* A pointer to a member is an offset, or two words for a method. nullptr_t has no other tag. */
static const struct probe_type *convert_cxx_word(struct type_source *source, Dwarf_Die *die,
						 u32 depth)
{
	const char *name = dwarf_diename(die);
	u8 size = sizeof(u64);
	Dwarf_Die unit;

	dwarf_diecu(die, &unit, &size, NULL);
	if (dwarf_tag(die) == DW_TAG_unspecified_type)
		return name && strstr(name, "nullptr") ? type_integer(source, name, size, false) :
							 source->void_type;
	if (type_strip(convert_target(source, die, depth))->kind != TYPE_FUNCTION)
		return type_integer(source, "pointer to member", size, true);

	struct probe_type *pair = type_new(source, TYPE_STRUCT);
	const struct probe_type *word = type_integer(source, "long", size, true);
	pair->size = 2ULL * size;
	pair->has_members = true;
	VEC_PUSH_IN(&source->probes->arena, &pair->members, { .name = "__pfn", .type = word });
	VEC_PUSH_IN(&source->probes->arena, &pair->members,
		    { "__delta", word, .bit_offset = 8ULL * size });
	return pair;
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
		/* In Go it is a pointer, and has a size. */
		type = type_new(source, TYPE_FUNCTION);
		type->size = die_number(die, DW_AT_byte_size, 0);
		return type;
	case DW_TAG_ptr_to_member_type:
	case DW_TAG_unspecified_type:
		return convert_cxx_word(source, die, depth);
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

/*
 * name may be qualified, as in "ns::outer::inner". Unless is_whole, it may leave out leading
 * namespaces.
 */
struct wanted {
	enum type_kind kind;
	const char *name;
	bool is_whole;
};

static bool find_below(Dwarf_Die *parent, struct wanted wanted, u32 depth, Dwarf_Die *ret)
{
	DIE_FOR_EACH_CHILD(child, parent) {
		int tag = dwarf_tag(&child);

		if (tag != DW_TAG_namespace && kind_of_tag(tag) == TYPE_VOID)
			continue;

		const char *own = dwarf_diename(&child) ?: "";
		size_t length = strlen(own);
		bool leads = length && !strncmp(wanted.name, own, length);

		if (leads && !wanted.name[length] && kind_of_tag(tag) == wanted.kind &&
		    !dwarf_hasattr(&child, DW_AT_declaration)) {
			*ret = child;
			return true;
		}
		if (depth == MAX_DIE_DEPTH)
			continue;
		if (leads && !strncmp(wanted.name + length, "::", 2) &&
		    find_below(&child,
			       (struct wanted){ wanted.kind, wanted.name + length + 2,
						wanted.is_whole },
			       depth + 1, ret))
			return true;
		if (tag == DW_TAG_namespace && !wanted.is_whole &&
		    find_below(&child, wanted, depth + 1, ret))
			return true;
	}
	return false;
}

static bool find_in_units(const struct elf_dwarf *dwarf, struct wanted wanted, Dwarf_Die *ret)
{
	Dwarf *shared = dwarf_getalt(dwarf->dwarf);
	Dwarf_CU *cursor = NULL;
	Dwarf_Die unit;

	while (die_next_unit(dwarf, &cursor, &unit)) {
		if (find_below(&unit, wanted, 0, ret))
			return true;
	}
	for (cursor = NULL; shared && die_next_own_unit(shared, &cursor, &unit);) {
		if (find_below(&unit, wanted, 0, ret))
			return true;
	}
	return false;
}

static const struct probe_type *find_wanted(struct type_source *source, struct wanted wanted)
{
	AUTO(freep) char *key = xasprintf("%d %d %s", wanted.kind, wanted.is_whole, wanted.name);
	const struct probe_type *type = table_get_name(&source->names, key);
	Dwarf_Die die;

	if (!type) {
		type = find_in_units(source->dwarf, wanted, &die) ? convert(source, &die, 0) :
								    source->void_type;
		table_put_name(&source->names, key, (void *)type);
	}
	return type == source->void_type ? NULL : type;
}

static const struct probe_type *find(struct type_source *source, enum type_kind kind,
				     const char *name)
{
	return find_wanted(source, (struct wanted){ kind, name, false });
}

/* Another namespace may have a class of the same name. */
static const struct probe_type *find_definition(const struct probe_type *declaration)
{
	struct probe_type *known = (struct probe_type *)declaration;
	AUTO(freep) Dwarf_Die *scopes = NULL;

	if (!known->qualified_name) {
		int count = dwarf_getscopes_die(&known->die, &scopes);

		known->qualified_name = known->name;
		/* The first is itself, and the last its unit. */
		for (int i = 1; i < count - 1; i++) {
			int tag = dwarf_tag(&scopes[i]);

			if (tag == DW_TAG_namespace || kind_of_tag(tag) != TYPE_VOID)
				known->qualified_name = arena_printf(
					&known->source->probes->arena, "%s::%s",
					dwarf_diename(&scopes[i]) ?: "", known->qualified_name);
		}
	}
	return find_wanted(known->source,
			   (struct wanted){ known->kind, known->qualified_name, true });
}

struct type_source *dwarf_source_new(struct probes *probes, const struct elf_dwarf *dwarf,
				     bool is_user)
{
	struct type_source *source = type_source_new(probes, is_user);

	source->dwarf = dwarf;
	source->load_members = dwarf_load_members;
	source->find = find;
	source->find_definition = find_definition;
	return source;
}
