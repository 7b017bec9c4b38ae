/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Unwind rules for x86 code that has no CFI, such as musl's, worked out from its instructions. What
 * the code does not prove gets no rule.
 */
#pragma once

#include "translator/object/cfi/writer.h"
#include "translator/object/elf/file.h"

/*
 * covered is ascending and disjoint. For the rest of the file's code, this adds spans in the same
 * order, each with the number that writer gives its rule.
 */
void infer_rules(struct elf_file *file, const struct spans *covered, struct unwind_writer *writer,
		 struct spans *ret);
