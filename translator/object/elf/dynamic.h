/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the dynamic linker would find. It needs no section headers, which may be stripped. */
#pragma once

#include "translator/object/elf/file.h"

/* Of the first entry with that DT_* tag; 0 if there is none. */
u64 elf_dynamic_value(const struct elf_file *file, s64 tag);
/* The dynamic symbols, without their versions. False if the file has sections, or no such table. */
bool elf_dynamic_symtab(const struct elf_file *file, struct elf_symtab *ret);
