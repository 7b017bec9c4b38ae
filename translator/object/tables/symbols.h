/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Builds the table of runtime/tables/symbols.h. Each leaves table empty if there are no symbols. */
#pragma once

#include "translator/object/elf/file.h"
#include "translator/object/elf/kallsyms.h"

/*
 * functions, from cfi_compile(), bounds the symbols that state no size. With NULL they are taken
 * as the kernel takes its labels: each names all up to the next symbol. sources is for the user.
 */
void symbol_table_from_elf(struct elf_file *file, const struct spans *functions,
			   struct buffer *table, struct buffer *sources);
void symbol_table_from_kallsyms(const struct kallsyms *kallsyms, struct buffer *table);
