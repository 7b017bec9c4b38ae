// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/probes/abi/linkage.h"

#include "translator/probes/types/die.h"

/* LLVM's values of DW_AT_calling_convention. */
enum { CC_WIN64 = 0xc1, CC_X86_64_SYSV, CC_PRESERVE_MOST = 0xc9, CC_PRESERVE_ALL };
/* Languages that were given numbers after DWARF 5. */
enum { LANG_C_PLUS_PLUS_17 = 0x2a, LANG_C_PLUS_PLUS_20, LANG_C17 };

bool symbol_is_plain(const struct binary *binary, const struct symbol *symbol)
{
	size_t length;

	return symbol_variant(symbol_name(&binary->symbols, symbol), &length) == VARIANT_PLAIN;
}

static bool is_c_family(int language)
{
	switch (language) {
	case DW_LANG_C:
	case DW_LANG_C89:
	case DW_LANG_C99:
	case DW_LANG_C11:
	case LANG_C17:
	case DW_LANG_C_plus_plus:
	case DW_LANG_C_plus_plus_03:
	case DW_LANG_C_plus_plus_11:
	case DW_LANG_C_plus_plus_14:
	case LANG_C_PLUS_PLUS_17:
	case LANG_C_PLUS_PLUS_20:
		return true;
	default:
		return false;
	}
}

/* Only unoptimised code keeps its first scalar parameter in the frame from start to end. */
static bool has_all_parameters_in_frame(struct binary *binary, Dwarf_Die *function)
{
	bool has_scalar = false;

	DIE_FOR_EACH_CHILD(child, function) {
		const Dwarf_Op *op = die_single_expression(&child, DW_AT_location);

		if (dwarf_tag(&child) != DW_TAG_formal_parameter)
			continue;
		if (!op || (op->atom != DW_OP_fbreg &&
			    (op->atom < DW_OP_breg0 || op->atom > DW_OP_breg31)))
			return false;
		has_scalar |= type_is_scalar(type_strip(type_of_die(binary->dwarf_types, &child)));
	}
	return has_scalar && binary_abi(binary)->machine != TC_MACHINE_I386;
}

/* gcc lists its flags, unless it is told not to. The last -O counts. */
static bool says_unoptimised(const char *producer)
{
	const char *last = NULL;

	for (const char *at = producer; (at = strstr(at, " -O")); at++)
		last = at;
	return !strncmp(producer, "GNU ", strlen("GNU ")) && strstr(producer, " -g") &&
	       (!last || last[3] == '0');
}

/* In DWARF 5, clang describes the calls of all optimised functions, and of no others. */
static bool is_optimised(struct binary *binary, Dwarf_Die *function, const char *producer)
{
	bool has_calls = dwarf_hasattr(function, DW_AT_call_all_calls) ||
			 dwarf_hasattr(function, DW_AT_GNU_all_call_sites);
	Dwarf_Half version = 0;

	dwarf_cu_info(function->cu, &version, NULL, NULL, NULL, NULL, NULL, NULL);
	if (strstr(producer, "clang version") && (has_calls || version >= 5))
		return has_calls;
	return !says_unoptimised(producer) && !has_all_parameters_in_frame(binary, function);
}

static enum convention_kind declared_convention(struct binary *binary, Dwarf_Die *function)
{
	switch (die_number(function, DW_AT_calling_convention, DW_CC_normal)) {
	case DW_CC_normal:
	case DW_CC_nocall:
	case CC_X86_64_SYSV:
	case CC_PRESERVE_MOST:
	case CC_PRESERVE_ALL:
		return CONVENTION_C;
	case CC_WIN64:
		return binary_abi(binary)->machine == TC_MACHINE_X86_64 ? CONVENTION_MICROSOFT :
									  CONVENTION_UNKNOWN;
	default:
		return CONVENTION_UNKNOWN;
	}
}

struct linkage linkage_of(struct binary *binary, Dwarf_Die *function, const struct symbol *symbol)
{
	int language = die_language(function);
	Dwarf_Die unit;
	const char *producer =
		(dwarf_diecu(function, &unit, NULL, NULL) ? die_text(&unit, DW_AT_producer) : NULL) ?:
			"";

	if (language == DW_LANG_Go && strncmp(producer, "GNU ", 4) != 0)
		return (struct linkage){ COMPILER_GO, go_convention_of(binary, symbol),
					 .is_optimised = true };

	struct linkage linkage = {
		.compiler = strncmp(producer, "GNU ", 4) ? COMPILER_LLVM : COMPILER_GCC,
		.is_c_family = is_c_family(language),
		.is_optimised = is_optimised(binary, function, producer),
		.may_be_changed = !symbol || !symbol_is_plain(binary, symbol) ||
				  die_number(function, DW_AT_calling_convention, 0) == DW_CC_nocall,
	};

	if (linkage.is_c_family)
		linkage.convention = declared_convention(binary, function);
	/* gcc gives a changed function another name. LLVM does not. */
	if (linkage.compiler == COMPILER_LLVM && linkage.is_optimised && symbol)
		linkage.may_be_changed |= !(symbol->flags & SYMBOL_IS_GLOBAL);
	return linkage;
}
