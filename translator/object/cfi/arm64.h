/* SPDX-License-Identifier: GPL-2.0-or-later */
/* On arm64 the PLT, the vDSO and the return from a signal handler have no CFI, but are plain. */
#pragma once

#include "translator/object/elf/file.h"

/* The priority of a span that overrides CFI which is known to be wrong. */
#define ARM64_CORRECTION U32_MAX

/* To the spans of the FDEs, adds one for each range of such code; of priority 0, or the above. */
void arm64_find_frames(struct elf_file *file, struct spans *ranges);
/* The rule for a span with that value. */
struct tc_rule arm64_rule(u32 value);
/* Corrects the CFI of glibc's lazy resolver, whose CFA lies below its return address. */
void arm64_correct_rule(struct tc_rule *rule);
