/* SPDX-License-Identifier: GPL-2.0-or-later */
/* arm64's side of what depends on the machine. */
#pragma once

#include "runtime/stack/arm64.h"
#include "translator/probes/abi/convention.h"
#include "translator/probes/code/code.h"

/* arm64_convention.c: as convention_next() and convention_result(). */

const char *arm64_next(struct convention *convention, const struct probe_type *type,
		       struct location *ret);
const char *arm64_result(struct binary *binary, const struct probe_type *type, struct location *ret,
			 bool *ret_is_in_memory);

/* arm64_instruction.c: as in instruction.h. */

bool arm64_takes_probe(struct binary *binary, struct object_address address);
address_list arm64_addresses_taken(struct binary *binary, struct object_address start, u32 size);
/* What adr or adrp at that link-time address computes. */
u64 arm64_address_computed(u32 instruction, u64 address);
/* The slot of the GOT that a PLT stub at that link-time address jumps through; or 0. */
u64 arm64_slot_of_stub(const u8 *code, size_t size, u64 address);
