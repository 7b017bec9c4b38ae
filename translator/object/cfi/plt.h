/* SPDX-License-Identifier: GPL-2.0-or-later */
/* lld and mold write no CFI for the PLT, but its few instructions say exactly what it would. */
#pragma once

#include "translator/object/elf/file.h"

/*
 * Adds a span of priority 0 for each instruction of an x86-64 file's PLTs, whose value is the
 * distance from the stack pointer to the CFA. Stops in each section at the first instruction that
 * it does not know.
 */
void plt_decode(struct elf_file *file, struct spans *instructions);
