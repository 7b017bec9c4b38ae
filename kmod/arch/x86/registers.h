/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Registers and instructions of x86-64, and of the i386 programs that it runs. See
 * kmod/arch/arch.h.
 */
#pragma once

#include <linux/clocksource.h>
#include <linux/thread_info.h>
#include <linux/uaccess.h>
#include <asm/ptrace.h>
#ifdef CONFIG_X86_KERNEL_IBT
#include <asm/ibt.h>
#endif

#define KERNEL_MACHINE TC_MACHINE_X86_64

#define KERNEL_IMAGE_START __START_KERNEL_map
#define KERNEL_IMAGE_END MODULES_VADDR

/* What a 64-bit call pushes. */
#define RETURN_ADDRESS_SIZE 8

/* Return addresses carry nothing else. */
#define ADDRESS_BITS 0

/* The address that ftrace reports for the function that starts at address. */
static inline unsigned long ftrace_site_of(unsigned long address)
{
#ifdef CONFIG_X86_KERNEL_IBT
	u32 instruction;

	if (!get_kernel_nofault(instruction, (const u32 *)address) &&
	    (instruction == gen_endbr() || instruction == gen_endbr_poison()))
		return address + ENDBR_INSN_SIZE;
#endif
	return address;
}

/* Before Linux 5.13 the NOP depends on the CPU. Else ftrace puts a call there, or a breakpoint. */
static inline bool ftrace_site_is_nop(unsigned long site)
{
	u8 opcode = READ_ONCE(*(const u8 *)site);

	return opcode == 0x0f || opcode == 0x66;
}

/* regs are whole. */
static inline enum tc_machine machine_of(struct pt_regs *regs)
{
	return user_mode(regs) && !user_64bit_mode(regs) ? TC_MACHINE_I386 : TC_MACHINE_X86_64;
}

/* regs are a task's user registers. */
static inline bool is_32bit(struct pt_regs *regs)
{
	return !user_64bit_mode(regs);
}

static inline bool is_in_system_call(const struct pt_regs *regs)
{
	return (int)regs->orig_ax != -1;
}

/* Of the current task. A thread's control block lies just above its stack. */
static inline u64 user_thread_pointer(void)
{
	return current->thread.fsbase;
}

/* Whether the clock source reads ordered_cycles(), all 64 bits of it. */
static inline bool clock_source_counts_cycles(const struct clocksource *source)
{
	return source->vdso_clock_mode == VDSO_CLOCKMODE_TSC;
}

static __always_inline u64 ordered_cycles(void)
{
	return rdtsc_ordered();
}

/* Where the calling function is now, so that its stack can be walked from there. */
static __always_inline void note_origin(unsigned long *pc, unsigned long *sp, unsigned long *fp)
{
	asm volatile("lea (%%rbp), %2\n\t"
		     "lea (%%rsp), %1\n\t"
		     "lea (%%rip), %0"
		     : "=r"(*pc), "=r"(*sp), "=r"(*fp));
}

/* How the names of the system calls' functions begin. */
#define SYSCALL_PREFIXES "__x64_sys_", "__ia32_sys_", "__ia32_compat_sys_"

/* regs are the current task's. A 64-bit program makes a 32-bit call with int 0x80. */
static inline bool is_compat_call(struct pt_regs *regs)
{
	return in_ia32_syscall() || is_32bit(regs);
}

static inline int syscall_number_of(struct pt_regs *regs)
{
	return regs->orig_ax;
}

static __always_inline unsigned long *syscall_register_at(struct pt_regs *regs, bool is_compat,
							  u32 index)
{
#define AT(name) offsetof(struct pt_regs, name)
	static const u8 offsets[2][6] = { { AT(di), AT(si), AT(dx), AT(r10), AT(r8), AT(r9) },
					  { AT(bx), AT(cx), AT(dx), AT(si), AT(di), AT(bp) } };
#undef AT

	return (void *)regs + offsets[is_compat][index];
}

/* The register of a system call's argument, from 0. has_result: the result has been stored. */
static __always_inline u64 syscall_register(struct pt_regs *regs, bool is_compat, u32 index,
					    bool has_result)
{
	return *syscall_register_at(regs, is_compat, index);
}

static inline void set_syscall_register(struct pt_regs *regs, bool is_compat, u32 index, u64 value)
{
	*syscall_register_at(regs, is_compat, index) = value;
}
