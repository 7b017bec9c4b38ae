// SPDX-License-Identifier: GPL-2.0-or-later
/* The names of functions in DWARF. gcc gives no linkage name to one that only its unit can see. */
#include "translator/object/elf/demangle.h"
#include "translator/probes/debuginfo/functions.h"
#include "translator/probes/debuginfo/name_patterns.h"
#include "translator/probes/types/die.h"

#define MAX_SCOPES 16

const char *source_linkage_name(Dwarf_Die *die)
{
	return die_text(die, DW_AT_linkage_name) ?: die_text(die, DW_AT_MIPS_linkage_name);
}

static bool is_scope(int tag)
{
	return tag == DW_TAG_namespace || tag == DW_TAG_class_type ||
	       tag == DW_TAG_structure_type || tag == DW_TAG_union_type || tag == DW_TAG_subprogram;
}

static void note_scopes(struct binary *binary, Dwarf_Die *block, Dwarf_Die *scope, u32 depth)
{
	Dwarf_Die *kept = NULL;

	DIE_FOR_EACH_CHILD(child, block) {
		int tag = depth < MAX_DIE_DEPTH ? dwarf_tag(&child) : 0;

		if (tag == DW_TAG_lexical_block)
			note_scopes(binary, &child, scope, depth + 1);
		if (!is_scope(tag))
			continue;
		if (scope) {
			kept = kept ?: arena_memdup(&binary->probes->arena, scope, sizeof(*scope));
			table_put(&binary->scopes, (void *)&child.addr, sizeof(void *), kept);
		}
		note_scopes(binary, &child, &child, depth + 1);
	}
}

/* A DIE does not know its parent, so each unit is walked once. */
static Dwarf_Die *scope_of(struct binary *binary, Dwarf_Die *die)
{
	Dwarf_Die unit;

	if (dwarf_diecu(die, &unit, NULL, NULL) &&
	    !table_put(&binary->scopes, (void *)&unit.addr, sizeof(void *), binary))
		note_scopes(binary, &unit, NULL, 0);
	return table_get(&binary->scopes, (void *)&die->addr, sizeof(void *));
}

static void add_name(struct binary *binary, Dwarf_Die *die, bool has_inline, u32 depth,
		     struct buffer *to)
{
	Dwarf_Die declaration = source_declaration(die);
	Dwarf_Die *scope = depth < MAX_SCOPES ? scope_of(binary, &declaration) : NULL;
	const char *name = dwarf_diename(die);
	bool is_namespace = dwarf_tag(die) == DW_TAG_namespace;

	if (scope)
		add_name(binary, scope, has_inline, depth + 1, to);
	if (is_namespace && name && !has_inline && dwarf_hasattr(die, DW_AT_export_symbols))
		return;
	buffer_printf(to, "%s%s", to->size ? "::" : "",
		      name		   ?:
			      is_namespace ? "(anonymous namespace)" :
					     "{lambda}");
}

static bool has_scopes(struct binary *binary, Dwarf_Die *die)
{
	int language = binary_is_user(binary) ? die_language(die) : DW_LANG_C;

	return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
	       language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14;
}

const char *source_name_of(struct binary *binary, Dwarf_Die *die)
{
	const char *mangled = source_linkage_name(die);
	AUTO(freep) char *readable = mangled ? demangle_bare(mangled) : NULL;
	AUTO(buffer_release) struct buffer name = { 0 };

	if (readable)
		return arena_strdup(&binary->probes->arena, readable);
	if (!dwarf_diename(die) || !has_scopes(binary, die))
		return dwarf_diename(die) ?: "?";
	add_name(binary, die, true, 0, &name);
	return arena_strdup(&binary->probes->arena, name.data);
}

bool source_scopes_match(struct binary *binary, const char *pattern, Dwarf_Die *die,
			 const char *mangled)
{
	for (int has_inline = 0; has_inline < 2 && dwarf_diename(die) && has_scopes(binary, die);
	     has_inline++) {
		AUTO(buffer_release) struct buffer name = { 0 };

		add_name(binary, die, has_inline, 0, &name);
		if (mangled_name_matches_as(pattern, mangled, name.data))
			return true;
	}
	return false;
}

bool source_name_matches(struct binary *binary, const char *pattern, Dwarf_Die *die)
{
	const char *name = dwarf_diename(die);

	if (name && glob_matches(pattern, name))
		return true;
	if (!binary_is_user(binary))
		return false;

	const char *mangled = source_linkage_name(die);
	if (mangled && (glob_matches(pattern, mangled) || mangled_name_matches(pattern, mangled)))
		return true;
	if (!name || !name_may_match(pattern, name))
		return false;
	if (strstr(pattern, "::"))
		return source_scopes_match(binary, pattern, die, mangled);
	return go_name_matches(pattern, name) ||
	       (!mangled && strchr(name, '<') && readable_name_matches(pattern, name));
}
