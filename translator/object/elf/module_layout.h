/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A kernel module's file has no addresses until its sections are laid out. When it is opened they
 * are put one after the other, which serves to turn a DWARF address into a symbol and an offset.
 */
#pragma once

#include "translator/object/elf/file.h"
#include "translator/object/elf/kallsyms.h"

struct module_section {
	struct link_address address;
	size_t relocations; /* the index of the section that holds them; 0 once they are applied */
};

/*
 * Puts the sections of file and its debug file where the running kernel has them, by matching
 * symbols. Those that are not loaded get no object-relative address. Call it before anything
 * reads symbols, sections or DWARF. -ESTALE if kallsyms contradicts the file.
 */
int module_layout_adopt(struct elf_file *file, const struct kallsyms *live, struct error *error);

/* For file.c: the first layout, and the relocation of one section's contents. */
void module_layout_default(struct elf_file *file);
int module_relocate(struct elf_file *file, Elf_Scn *section, Elf_Data *data, struct error *error);
