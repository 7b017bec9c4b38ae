/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Small conveniences over libdw. Attributes are also taken from a DIE's origin or specification. */
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "translator/object/elf/split_dwarf.h"

/* Deeper nesting than this is taken for a damaged file. */
#define MAX_DIE_DEPTH 128

/* Declares `child`, a Dwarf_Die. */
#define DIE_FOR_EACH_CHILD(child, parent)                                                    \
	for (Dwarf_Die child, *child##_at = dwarf_child(parent, &(child)) ? NULL : &(child); \
	     child##_at; child##_at = dwarf_siblingof(&(child), &(child)) ? NULL : &(child))

/* Steps through the units that one file holds. *cursor starts as NULL. */
static inline bool die_next_own_unit(Dwarf *dwarf, Dwarf_CU **cursor, Dwarf_Die *ret)
{
	while (!dwarf_get_units(dwarf, *cursor, cursor, NULL, NULL, ret, NULL)) {
		if (ret->addr)
			return true;
	}
	return false;
}

/* The same, with split units in place of their skeletons. */
static inline bool die_next_unit(const struct elf_dwarf *dwarf, Dwarf_CU **cursor, Dwarf_Die *ret)
{
	if (!die_next_own_unit(dwarf->dwarf, cursor, ret))
		return false;
	split_dwarf_resolve(dwarf, ret);
	return true;
}

static inline u64 die_number(Dwarf_Die *die, unsigned int name, u64 otherwise)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number) ? otherwise :
										       number;
}

static inline bool die_flag(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;
	bool flag = false;

	dwarf_formflag(dwarf_attr_integrate(die, name, &attribute), &flag);
	return flag;
}

/* Go writes DWARF 4's expressions in an old form that libdw refuses. A short one is the same. */
static inline Dwarf_Attribute *as_expression(Dwarf_Attribute *attribute)
{
	Dwarf_Block block;

	if (attribute && attribute->form == DW_FORM_block1 && !dwarf_formblock(attribute, &block) &&
	    block.length < 0x80)
		attribute->form = DW_FORM_exprloc;
	return attribute;
}

/* The first operation of an expression that is in no list; or NULL. */
static inline const Dwarf_Op *die_single_expression(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Block block;
	Dwarf_Op *ops;
	size_t count;

	if (dwarf_formblock(as_expression(dwarf_attr(die, name, &attribute)), &block) ||
	    dwarf_getlocation(&attribute, &ops, &count) || !count)
		return NULL;
	return ops;
}

static inline const char *die_text(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static inline bool die_follow(Dwarf_Die *die, unsigned int name, Dwarf_Die *ret)
{
	Dwarf_Attribute attribute;

	return dwarf_formref_die(dwarf_attr_integrate(die, name, &attribute), ret);
}

static inline bool die_has_code(Dwarf_Die *die)
{
	return dwarf_hasattr(die, DW_AT_low_pc) || dwarf_hasattr(die, DW_AT_ranges);
}

static inline int die_language(Dwarf_Die *die)
{
	Dwarf_Die origin, unit;

	/* With link-time optimisation, only the origin's unit is the source's own. */
	if (die_follow(die, DW_AT_abstract_origin, &origin) &&
	    dwarf_diecu(&origin, &unit, NULL, NULL) && dwarf_srclang(&unit) > 0)
		return dwarf_srclang(&unit);
	return dwarf_diecu(die, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;
}

/* As the line table spells it. libdw's own function takes DWARF 5's file 0 for none. */
static inline const char *die_declared_file(Dwarf_Die *die, Dwarf_Die *ret_unit)
{
	Dwarf_Attribute attribute;
	Dwarf_Files *files;
	Dwarf_Word index;
	size_t count;

	if (dwarf_formudata(dwarf_attr_integrate(die, DW_AT_decl_file, &attribute), &index) ||
	    !dwarf_cu_die(attribute.cu, ret_unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
	    dwarf_getsrcfiles(ret_unit, &files, &count))
		return NULL;
	return dwarf_filesrc(files, index, NULL, NULL);
}
