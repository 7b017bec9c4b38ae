/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Registers and instructions of arm64. See kmod/arch/arch.h. */
#pragma once

#include <linux/clocksource.h>
#include <linux/uaccess.h>
#include <asm/memory.h>
#include <asm/ptrace.h>
#include <asm/sysreg.h>
#include <asm/unistd.h>

#define KERNEL_MACHINE TC_MACHINE_ARM64

#define KERNEL_IMAGE_START KIMAGE_VADDR
#define KERNEL_IMAGE_END VMALLOC_END

/* A call leaves its return address in a register. */
#define RETURN_ADDRESS_SIZE 0

/* A pointer authentication code lies in the bits above these. */
#define ADDRESS_BITS ((u8)vabits_actual)

#define INSTRUCTION_BTI_C 0xd503245f
#define INSTRUCTION_NOP 0xd503201f

/* The address that ftrace reports for the function that starts at address: `mov x9, lr; bl`. */
static inline unsigned long ftrace_site_of(unsigned long address)
{
	u32 instruction;

	if (!get_kernel_nofault(instruction, (const u32 *)address) &&
	    instruction == INSTRUCTION_BTI_C)
		address += sizeof(instruction);
	return address + sizeof(instruction);
}

static inline bool ftrace_site_is_nop(unsigned long site)
{
	return READ_ONCE(*(const u32 *)site) == INSTRUCTION_NOP;
}

/* No table is made for 32-bit Arm code, so its stacks end at their first frame. */
static inline enum tc_machine machine_of(struct pt_regs *regs)
{
	return TC_MACHINE_ARM64;
}

/* regs are a task's user registers. */
static inline bool is_32bit(struct pt_regs *regs)
{
	return compat_user_mode(regs);
}

static inline bool is_in_system_call(const struct pt_regs *regs)
{
	return in_syscall(regs);
}

/* Of the current task. A thread's control block lies just above its stack. */
static inline u64 user_thread_pointer(void)
{
	return read_sysreg(tpidr_el0);
}

/* The counter has errata that only the kernel's own reader knows. */
static inline bool clock_source_counts_cycles(const struct clocksource *source)
{
	return false;
}

static __always_inline u64 ordered_cycles(void)
{
	return 0;
}

/* Where the calling function is now. Its frame record is all that a walk needs. */
static __always_inline void note_origin(unsigned long *pc, unsigned long *sp, unsigned long *fp)
{
	*fp = (unsigned long)__builtin_frame_address(0);
}

/* How the names of the system calls' functions begin. */
#define SYSCALL_PREFIXES "__arm64_sys_", "__arm64_compat_sys_"

/* regs are the current task's. */
static inline bool is_compat_call(struct pt_regs *regs)
{
	return is_32bit(regs);
}

#define AARCH32_EXECVE 11
#define AARCH32_EXECVEAT 387

/*
 * An exec of a program of the other width leaves the number in the old width's table. It shows by
 * the register that held the number, which has been cleared.
 */
static inline int syscall_number_of(struct pt_regs *regs)
{
	int number = regs->syscallno;

	if (is_32bit(regs) && !regs->regs[7])
		return number == __NR_execve   ? AARCH32_EXECVE :
		       number == __NR_execveat ? AARCH32_EXECVEAT :
						 number;
	if (!is_32bit(regs) && !regs->regs[8])
		return number == AARCH32_EXECVE	  ? __NR_execve :
		       number == AARCH32_EXECVEAT ? __NR_execveat :
						    number;
	return number;
}

/* The register of a system call's argument, from 0. has_result: the result has been stored. */
static __always_inline u64 syscall_register(struct pt_regs *regs, bool is_compat, u32 index,
					    bool has_result)
{
	return has_result && !index ? regs->orig_x0 : regs->regs[index];
}

static inline void set_syscall_register(struct pt_regs *regs, bool is_compat, u32 index, u64 value)
{
	regs->regs[index] = value;
}
