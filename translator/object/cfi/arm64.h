/* SPDX-License-Identifier: GPL-2.0-or-later */
/* On arm64 the PLT, the vDSO and the return from a signal handler have no CFI, but are plain. */
#pragma once

#include "translator/object/elf_file.h"

/* Adds a span of priority 0 for each stretch of such code. */
void arm64_decode(struct elf_file *file, struct spans *stretches);
/* The rule for a span with that value. */
struct tc_rule arm64_rule(u32 value);
