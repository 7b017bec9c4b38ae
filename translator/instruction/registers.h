/* SPDX-License-Identifier: GPL-2.0-or-later */
/* General registers go by their DWARF numbers. Vector registers follow, in their order. */
#pragma once

#include "runtime/tables/unwind.h"

#define REGISTER_COUNT 32 /* general ones */
#define FIRST_VECTOR REGISTER_COUNT
#define ALL_REGISTER_COUNT 64
#define VECTOR_SIZE 16

enum x86_64_register {
	DWARF_RAX,
	DWARF_RDX,
	DWARF_RCX,
	DWARF_RBX,
	DWARF_RSI,
	DWARF_RDI,
	DWARF_RBP,
	DWARF_RSP,
	DWARF_R8,
	DWARF_R9,
	DWARF_R10,
	DWARF_R11,
	DWARF_R12,
	DWARF_R13,
	DWARF_R14,
	DWARF_RIP = 16,
};

enum i386_register {
	DWARF_EAX,
	DWARF_ECX,
	DWARF_EDX,
	DWARF_EBX,
	DWARF_ESP,
	DWARF_EBP,
	DWARF_ESI,
	DWARF_EDI,
	DWARF_EIP,
};

/* Those that linkers' stubs may overwrite. runtime/stack/arm64.h has the others. */
enum { ARM64_IP0 = 16, ARM64_IP1 };

static inline u64 register_bit(u32 number)
{
	return number < ALL_REGISTER_COUNT ? 1ULL << number : 0;
}
