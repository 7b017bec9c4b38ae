// SPDX-License-Identifier: GPL-2.0-or-later
/* The constants of enumerations: $NAME, @enum and @enumname. */
#include "translator/probes/debuginfo/functions.h"
#include "translator/probes/types/die.h"
#include "translator/probes/types/type.h"
#include "translator/probes/variables/scope.h"

/* Compilers give a negative one in the signed form, which this extends. */
static s64 dwarf_enumerator_value(Dwarf_Die *enumerator)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number = 0;

	dwarf_formudata(dwarf_attr(enumerator, DW_AT_const_value, &attribute), &number);
	return (s64)number;
}

static s64 btf_enumerator_value(const struct btf_type *type, u32 index)
{
	if (btf_is_enum64(type))
		return (s64)btf_enum64_value(btf_enum64(type) + index);

	s32 value = btf_enum(type)[index].val;
	return btf_enum_is_signed(type) ? value : (s64)(u32)value;
}

static const char *btf_enumerator_name(const struct btf_table *btf, const struct btf_type *type,
				       u32 index)
{
	return btf_table_name(btf, btf_is_enum64(type) ? btf_enum64(type)[index].name_off :
							 btf_enum(type)[index].name_off) ?:
		       "";
}

static bool may_hold_enumerations(int tag)
{
	return tag == DW_TAG_namespace || tag == DW_TAG_structure_type ||
	       tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

/* Blocks are entered only if they hold pc, and the innermost is taken. */
static bool find_below(Dwarf_Die *parent, const char *name, Dwarf_Addr pc, u32 depth, s64 *ret)
{
	bool is_found = false;

	DIE_FOR_EACH_CHILD(child, parent) {
		int tag = dwarf_tag(&child);
		Dwarf_Die imported;

		if (tag == DW_TAG_enumerator && !strcmp(dwarf_diename(&child) ?: "", name)) {
			*ret = dwarf_enumerator_value(&child);
			return true;
		}
		if (depth == MAX_DIE_DEPTH)
			continue;
		if (tag == DW_TAG_lexical_block &&
		    (!die_has_code(&child) || dwarf_haspc(&child, pc) > 0) &&
		    find_below(&child, name, pc, depth + 1, ret))
			return true;
		if (is_found)
			continue;
		if (tag == DW_TAG_enumeration_type || may_hold_enumerations(tag))
			is_found = find_below(&child, name, pc, depth + 1, ret);
		/* dwz moves types into units of their own. Those are shallow, unless they loop. */
		else if (tag == DW_TAG_imported_unit && depth < 3 &&
			 die_follow(&child, DW_AT_import, &imported))
			is_found = find_below(&imported, name, pc, depth + 1, ret);
	}
	return is_found;
}

/* In the function, and then in the unit that has its text. */
static bool find_around(struct probe_scope *scope, const char *name, s64 *ret)
{
	Dwarf_Addr pc = binary_to_dwarf(scope->binary, scope->address);
	Dwarf_Die origin = scope->instance.die, unit;

	if (origin.addr && find_below(&origin, name, pc, 0, ret))
		return true;
	if (origin.addr && die_follow(&scope->instance.die, DW_AT_abstract_origin, &origin) &&
	    (find_below(&origin, name, pc, 0, ret) ||
	     (dwarf_diecu(&origin, &unit, NULL, NULL) && find_below(&unit, name, pc, 0, ret))))
		return true;
	return source_unit_at(scope->binary, scope->address, &unit) &&
	       find_below(&unit, name, pc, 0, ret);
}

/* Counts the values that a name has, but no further than two. */
struct tally {
	u32 count;
	s64 value;
};

static void tally_add(struct tally *tally, s64 value)
{
	if (!tally->count)
		*tally = (struct tally){ 1, value };
	else if (tally->value != value)
		tally->count = 2;
}

/* A module's own come before the kernel's. */
static struct tally tally_btf(const struct btf_table *btf, const char *name)
{
	struct tally tally = {};

	for (u32 id = btf->first_id; id < btf->end_id; id++) {
		const struct btf_type *type = btf_table_type(btf, id);

		for (u32 i = 0; btf_is_any_enum(type) && i < btf_vlen(type); i++)
			if (!strcmp(btf_enumerator_name(btf, type, i), name))
				tally_add(&tally, btf_enumerator_value(type, i));
	}
	return tally.count || !btf->base ? tally : tally_btf(btf->base, name);
}

static struct tally tally_dwarf(const struct elf_dwarf *dwarf, const char *name)
{
	struct tally tally = {};
	Dwarf_CU *cursor = NULL;
	Dwarf_Die unit;
	s64 value;

	while (tally.count < 2 && die_next_unit(dwarf, &cursor, &unit))
		if (find_below(&unit, name, 0, 0, &value))
			tally_add(&tally, value);
	return tally;
}

static const struct probe_value *constant(struct probes *probes, s64 value)
{
	return probe_typed(probes, fetch_constant(probes, value), long_type(probes));
}

/*
 * BTF does not say which file can see an enumerator. A script's $flags or $mode that has gone from
 * a function must not become some driver's constant, so only names in capitals are taken from it.
 */
const struct probe_value *enumerator_in_scope(struct probe_scope *scope, const char *name)
{
	struct binary *binary = scope->binary;
	struct tally tally = {};

	if (!binary || !scope->has_address)
		return NULL;
	if (!scope->instance.die.addr && !binary_is_user(binary)) {
		if (!strpbrk(name, "abcdefghijklmnopqrstuvwxyz") && !binary_load_btf(binary, NULL))
			tally = tally_btf(&binary->btf, name);
		if (tally.count < 2)
			return tally.count ? constant(scope->probes, tally.value) : NULL;
	}
	return !binary_load_dwarf(binary, NULL) && find_around(scope, name, &tally.value) ?
		       constant(scope->probes, tally.value) :
		       NULL;
}

int probe_enumerator(struct probe_scope *scope, const char *name, const char *module,
		     const struct probe_value **ret, struct error *error)
{
	struct binary *binary;

	*ret = module ? NULL : enumerator_in_scope(scope_load(scope->frame ?: scope), name);
	if (*ret)
		return 0;

	int err = module && *module == '<' ? header_binary(scope->probes, module, &binary, error) :
		  module && !strncmp(module, "kernel<", 7) ?
					     scope_binary_named(scope, "kernel", &binary, error) :
					     scope_binary_named(scope, module, &binary, error);
	bool has_btf = !err && !binary_load_btf(binary, NULL);
	if (!err && !has_btf)
		err = binary_load_dwarf(binary, error);
	if (err)
		return err;

	struct tally tally =
		has_btf ? tally_btf(&binary->btf, name) : tally_dwarf(&binary->dwarf, name);
	if (tally.count != 1)
		return error_set(error, -ENOENT, "%s has %s '%s'", module ?: binary->path,
				 tally.count ? "several values for" : "no enumerator", name);
	*ret = constant(scope->probes, tally.value);
	return 0;
}

static void add_enumerator(const struct probe_type *type, struct probe_enumerators *to,
			   const char *name, s64 value)
{
	/* As the variable will be read. */
	u32 spare = type->size && type->size < sizeof(u64) ? 64 - 8 * type->size : 0;
	u64 shifted = (u64)value << spare;

	value = type->is_signed ? (s64)shifted >> spare : (s64)(shifted >> spare);
	VEC_PUSH_IN(&type->source->probes->arena, &to->all, { name, value, to->all.count });
}

static int compare_enumerators(const void *a, const void *b)
{
	const struct probe_enumerator *left = a, *right = b;

	if (left->value != right->value)
		return left->value < right->value ? -1 : 1;
	return left->position < right->position ? -1 : 1;
}

static struct probe_enumerators *list_enumerators(const struct probe_type *type)
{
	struct probe_enumerators *list =
		ARENA_NEW(&type->source->probes->arena, struct probe_enumerators);
	const struct btf_table *btf = type->source->btf;
	Dwarf_Die die = type->die;
	size_t kept = 0;

	if (btf) {
		const struct btf_type *raw = btf_table_type(btf, type->btf_id);

		for (u32 i = 0; i < btf_vlen(raw); i++)
			add_enumerator(type, list, btf_enumerator_name(btf, raw, i),
				       btf_enumerator_value(raw, i));
	} else {
		DIE_FOR_EACH_CHILD(child, &die)
			if (dwarf_tag(&child) == DW_TAG_enumerator)
				add_enumerator(type, list, dwarf_diename(&child) ?: "",
					       dwarf_enumerator_value(&child));
	}
	if (list->all.count)
		qsort(list->all.items, list->all.count, sizeof(*list->all.items),
		      compare_enumerators);
	VEC_FOR_EACH(each, &list->all)
		if (!kept || list->all.items[kept - 1].value != each->value)
			list->all.items[kept++] = *each;
	list->all.count = kept;
	return list;
}

int probe_enumerators_of(const struct probe_value *value, const struct probe_enumerators **ret,
			 struct error *error)
{
	const struct probe_type *named =
		value->is_cast ? type_strip(value->type)->target : value->type;
	struct probe_type *type = (struct probe_type *)type_strip(named);

	if (type->kind != TYPE_ENUM)
		return error_set(error, -EINVAL,
				 "'%s' is no enumeration; name one, as in @enumname(x, \"TYPE\")",
				 type_name(named));
	if (!type->enumerators)
		type->enumerators = list_enumerators(type);
	*ret = type->enumerators;
	return 0;
}
