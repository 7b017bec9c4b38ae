/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * All that the module knows about the architecture. Code outside the architectures' folders
 * includes this header, and names no register: the kernel's instruction_pointer(),
 * user_stack_pointer() and regs_return_value() serve for those.
 */
#pragma once

#include <linux/ptrace.h>

#include "kmod/compat/ftrace.h"
#include "runtime/tables/unwind.h"

#if defined(CONFIG_X86_64)
#include "kmod/arch/x86/registers.h"
#elif defined(CONFIG_ARM64)
#include "kmod/arch/arm64/registers.h"
#else
#error "tracectl supports x86-64 and arm64"
#endif

/* Whether entry_view_open() has this one. */
bool entry_register_is_saved(u64 dwarf_number);

/* In pt_regs, of one that entry_register_is_saved(). */
u32 kernel_register_offset(u64 dwarf_number);

/* Returns false if the machine has no such register. */
bool read_dwarf_register(const struct pt_regs *regs, enum tc_machine machine, u64 number, u64 *ret);
/* The same; nor does it change the stack pointer or the program counter. */
bool write_dwarf_register(struct pt_regs *regs, enum tc_machine machine, u64 number, u64 value);

/*
 * For register() and print_regs(). The numbers are the kernel's DWARF numbers, even in a 32-bit
 * program, and then the architecture's own. Returns false for one that is unknown, or that is not
 * kept at a function's entry. Interrupts are off.
 */
bool read_named_register(const struct pt_regs *regs, bool is_entry, u64 number, u64 *ret);

/* Whether the current task's user registers had all been saved when an NMI came, with these. */
bool user_registers_are_saved(const struct pt_regs *nmi_regs);

/* The low 128 bits. */
struct vector_register {
	u64 words[2];
};

/*
 * Of the current task, whose user code has just been stopped; false if there is none of that
 * number. They are in the CPU unless the kernel has put them aside. Interrupts are off, so that
 * stays so.
 */
bool read_user_vector_register(u64 number, struct vector_register *ret);
