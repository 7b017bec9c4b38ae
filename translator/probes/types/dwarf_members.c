// SPDX-License-Identifier: GPL-2.0-or-later
/* The members and bases of a structure, union or class in DWARF, and how it is passed. */
#include "translator/probes/types/die.h"
#include "translator/probes/types/type.h"

/* Compilers find a virtual base by: dup, deref, a constant, minus, deref, plus. */
static s32 vtable_slot_of(const Dwarf_Op *ops, size_t count)
{
	if (count != 6 || ops[0].atom != DW_OP_dup || ops[1].atom != DW_OP_deref ||
	    ops[3].atom != DW_OP_minus || ops[4].atom != DW_OP_deref || ops[5].atom != DW_OP_plus)
		return 0;
	if (ops[2].atom >= DW_OP_lit0 && ops[2].atom <= DW_OP_lit31)
		return DW_OP_lit0 - ops[2].atom;
	return ops[2].atom >= DW_OP_const1u && ops[2].atom <= DW_OP_consts ?
		       -(s32)(ops[2].number & INT_MAX) :
		       0;
}

/* False if its offset is given in some other way. */
static bool locate_member(Dwarf_Die *die, struct type_member *member)
{
	Dwarf_Attribute attribute;
	Dwarf_Die unit;
	Dwarf_Op *ops;
	size_t count;

	if (!dwarf_attr(die, DW_AT_data_member_location, &attribute))
		return true;
	if (dwarf_getlocation(&attribute, &ops, &count))
		return false;
	if (count == 1 && ops->atom == DW_OP_plus_uconst) {
		member->bit_offset = 8 * ops->number;
		return true;
	}
	member->vtable_slot = vtable_slot_of(ops, count);
	return member->vtable_slot && dwarf_diecu(die, &unit, &member->slot_size, NULL) &&
	       (member->slot_size == sizeof(u32) || member->slot_size == sizeof(u64));
}

static void add_member(struct probe_type *type, Dwarf_Die *die)
{
	struct type_member member = { .name = dwarf_diename(die),
				      .type = type_of_die(type->source, die),
				      .bit_size = die_number(die, DW_AT_bit_size, 0),
				      .is_base = dwarf_tag(die) == DW_TAG_inheritance,
				      .is_static = dwarf_hasattr(die, DW_AT_declaration) };

	if (!locate_member(die, &member))
		return;
	member.bit_offset = die_number(die, DW_AT_data_bit_offset, member.bit_offset);
	/* Before DWARF 5, bit fields count from the most significant bit of their storage. */
	if (dwarf_hasattr(die, DW_AT_bit_offset))
		member.bit_offset += 8 * die_number(die, DW_AT_byte_size, member.type->size) -
				     die_number(die, DW_AT_bit_offset, 0) - member.bit_size;
	if (!member.is_static)
		type->alignment = max_t(u64, type->alignment, die_number(die, DW_AT_alignment, 0));
	VEC_PUSH_IN(&type->source->probes->arena, &type->members, member);
}

/* Whether a constructor takes just a reference to its own class. */
static bool copies_or_moves(const struct probe_type *class, Dwarf_Die *constructor)
{
	u32 count = 0, references = 0;

	DIE_FOR_EACH_CHILD(child, constructor) {
		Dwarf_Die type;

		if (dwarf_tag(&child) != DW_TAG_formal_parameter ||
		    die_flag(&child, DW_AT_artificial))
			continue;
		count++;
		if (!die_follow(&child, DW_AT_type, &type) || dwarf_peel_type(&type, &type) ||
		    (dwarf_tag(&type) != DW_TAG_reference_type &&
		     dwarf_tag(&type) != DW_TAG_rvalue_reference_type))
			continue;

		const char *name = type_strip(type_of_die(class->source, &type))->name;
		references += name && !strcmp(name, class->name);
	}
	return count == 1 && references;
}

/*
 * gcc does not say, so this is the rule of the Itanium C++ ABI. It also holds for a class with a
 * base or a member for which it holds.
 */
static bool is_passed_by_reference(struct probe_type *class)
{
	size_t length = strcspn(class->name ?: "", "<");
	bool has_deleted = false, has_trivial = false;

	DIE_FOR_EACH_CHILD(child, &class->die) {
		if (die_number(&child, DW_AT_virtuality, DW_VIRTUALITY_none) != DW_VIRTUALITY_none)
			return true;
		if (dwarf_tag(&child) != DW_TAG_subprogram || die_flag(&child, DW_AT_artificial))
			continue;

		const char *name = dwarf_diename(&child) ?: "";
		bool is_constructor =
			length && !strncmp(name, class->name, length) && !name[length];
		if (name[0] != '~' && !(is_constructor && copies_or_moves(class, &child)))
			continue;
		if (die_flag(&child, DW_AT_deleted))
			has_deleted |= is_constructor;
		else if (die_number(&child, DW_AT_defaulted, 0) == DW_DEFAULTED_in_class)
			has_trivial |= is_constructor;
		else
			return true;
	}
	return has_deleted && !has_trivial;
}

void dwarf_load_members(struct probe_type *type)
{
	DIE_FOR_EACH_CHILD(child, &type->die) {
		int tag = dwarf_tag(&child);

		if (tag == DW_TAG_member || tag == DW_TAG_inheritance || tag == DW_TAG_variable)
			add_member(type, &child);
	}
	type->is_passed_by_reference = dwarf_hasattr(&type->die, DW_AT_calling_convention) ?
					       die_number(&type->die, DW_AT_calling_convention,
							  0) == DW_CC_pass_by_reference :
					       is_passed_by_reference(type);
}
