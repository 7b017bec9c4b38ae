/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The plain facts about each machine. Registers go by their DWARF numbers. */
#pragma once

#include "translator/instruction/registers.h"
#include "translator/probes/binary/binary.h"

struct abi {
	enum tc_machine machine;
	u8 word_size;
	u8 sp, result;
	u8 pc;			/* the last that is no floating-point register */
	u8 return_address_size; /* from sp to the CFA, at a function's first instruction */

	/* For a kernel. */
	u64 ftrace_registers; /* a bit for each that is kept at a function's entry */
	u8 ftrace_padding;    /* from a function's symbol to where gcc's debug info begins it */
	const char *ftrace_section;			    /* where a module lists its sites */
	const char *syscall_prefix, *compat_syscall_prefix; /* before "sys_" or "compat_sys_" */
};

const struct abi *kernel_abi(struct probes *probes);
const struct abi *binary_abi(const struct binary *binary);
