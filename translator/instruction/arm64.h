/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Private to the decoder: arm64's instructions, each of which is one word. */
#pragma once

#include "runtime/stack/arm64.h"
#include "translator/instruction/semantics.h"

static inline u32 field(u32 word, u32 low, u32 width)
{
	return word >> low & ((1U << width) - 1);
}

static inline s32 signed_field(u32 word, u32 low, u32 width)
{
	return (s32)(word << (32 - low - width)) >> (32 - width);
}

/* False if there is no whole word. semantics may be NULL. */
bool arm64_decode(const struct machine_code *code, struct instruction *instruction,
		  struct semantics *semantics);
void arm64_describe_semantics(u32 word, struct semantics *semantics);
u32 arm64_opposite_condition(u32 condition);
