/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Registers and instructions of x86-64, and of the i386 programs that it runs. See kmod/arch.h. */
#pragma once

#include <linux/clocksource.h>
#include <linux/uaccess.h>
#include <asm/ibt.h>
#include <asm/ptrace.h>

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

/* The other things that ftrace puts there are a call, and a breakpoint on the way to one. */
static inline bool ftrace_site_is_nop(unsigned long site)
{
	return READ_ONCE(*(const u8 *)site) == 0x0f;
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
