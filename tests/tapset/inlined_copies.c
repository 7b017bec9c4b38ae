// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * inlined-copies FILE: prints a line for each inlined copy in a file's DWARF: its function, a tab,
 * and the function whose code holds it. It uses libdw alone, and nothing of the translator's.
 */
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <err.h>
#include <stdio.h>

static void walk(Dwarf_Die *parent, const char *host)
{
	Dwarf_Die die;

	for (int end = dwarf_child(parent, &die); !end; end = dwarf_siblingof(&die, &die)) {
		switch (dwarf_tag(&die)) {
		case DW_TAG_subprogram:
			walk(&die, dwarf_diename(&die) ?: "?");
			break;
		case DW_TAG_inlined_subroutine:
			printf("%s\t%s\n", dwarf_diename(&die) ?: "?", host);
			walk(&die, host);
			break;
		case DW_TAG_lexical_block:
			walk(&die, host);
			break;
		default:
			break;
		}
	}
}

int main(int argc, char **argv)
{
	static const Dwfl_Callbacks callbacks = {
		.find_debuginfo = dwfl_standard_find_debuginfo,
		.section_address = dwfl_offline_section_address,
	};
	Dwfl *dwfl = dwfl_begin(&callbacks);
	Dwarf_Addr bias;

	if (argc != 2)
		errx(2, "usage: inlined-copies FILE");

	Dwfl_Module *module = dwfl_report_offline(dwfl, "", argv[1], -1);
	if (!module || dwfl_report_end(dwfl, NULL, NULL) || !dwfl_module_getdwarf(module, &bias))
		errx(1, "%s: %s", argv[1], dwfl_errmsg(-1));
	for (Dwarf_Die *unit = NULL; (unit = dwfl_module_nextcu(module, unit, &bias));)
		walk(unit, "?");
	dwfl_end(dwfl);
	return 0;
}
