// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/arch/arch.h"

#include <linux/sched/task_stack.h>
#include <asm/cpu_entry_area.h>
#include <asm/special_insns.h>

#include "kmod/compat/msr.h"

#define AT(name) offsetof(struct pt_regs, name)

/* By DWARF number. The last of each is the instruction pointer. */
static const u8 x86_64_offsets[] = { AT(ax),  AT(dx),  AT(cx),	AT(bx),	 AT(si),  AT(di),
				     AT(bp),  AT(sp),  AT(r8),	AT(r9),	 AT(r10), AT(r11),
				     AT(r12), AT(r13), AT(r14), AT(r15), AT(ip) };
static const u8 i386_offsets[] = { AT(ax), AT(cx), AT(dx), AT(bx), AT(sp),
				   AT(bp), AT(si), AT(di), AT(ip) };

bool read_dwarf_register(const struct pt_regs *regs, enum tc_machine machine, u64 number, u64 *ret)
{
	const char *base = (const char *)regs;

	if (machine == TC_MACHINE_I386) {
		if (number >= ARRAY_SIZE(i386_offsets))
			return false;
		*ret = *(const u32 *)(base + i386_offsets[number]);
		return true;
	}
	if (number >= ARRAY_SIZE(x86_64_offsets))
		return false;
	*ret = *(const u64 *)(base + x86_64_offsets[number]);
	return true;
}

/* As in translator/tapset/kernel/x86_64/machine.stp. Those from NAMED_DS on are in no pt_regs. */
enum named_register {
	NAMED_FLAGS = ARRAY_SIZE(x86_64_offsets),
	NAMED_CS,
	NAMED_SS,
	NAMED_ORIG_AX,
	NAMED_DS,
	NAMED_ES,
	NAMED_FS,
	NAMED_GS,
	NAMED_FS_BASE,
	NAMED_GS_BASE,
	NAMED_KERNEL_GS_BASE,
	NAMED_CR0,
	NAMED_CR2,
	NAMED_CR3,
	NAMED_CR4,
	NAMED_HANDLER_CS,
	NAMED_COUNT
};

#define SELECTOR(name)                       \
	({                                   \
		u16 selector;                \
		savesegment(name, selector); \
		selector;                    \
	})

static u64 msr_value(u32 msr)
{
	u64 value;

	rdmsrq(msr, value);
	return value;
}

static u64 special_register(const struct pt_regs *regs, enum named_register which)
{
	switch (which) {
	case NAMED_FLAGS:
		return regs->flags;
	case NAMED_CS:
		return (u16)regs->cs;
	case NAMED_SS:
		return (u16)regs->ss;
	case NAMED_ORIG_AX:
		return regs->orig_ax;
	case NAMED_DS:
		return SELECTOR(ds);
	case NAMED_ES:
		return SELECTOR(es);
	case NAMED_FS:
		return SELECTOR(fs);
	case NAMED_GS:
		return SELECTOR(gs);
	case NAMED_FS_BASE:
		return msr_value(MSR_FS_BASE);
	case NAMED_GS_BASE:
		return msr_value(MSR_GS_BASE);
	case NAMED_KERNEL_GS_BASE:
		return msr_value(MSR_KERNEL_GS_BASE);
	case NAMED_CR0:
		return read_cr0();
	case NAMED_CR2:
		return read_cr2();
	case NAMED_CR3:
		return __read_cr3();
	case NAMED_CR4:
		return __read_cr4();
	default:
		return SELECTOR(cs);
	}
}

bool read_named_register(const struct pt_regs *regs, bool is_entry, u64 number, u64 *ret)
{
	if (number >= NAMED_COUNT ||
	    (is_entry && number < NAMED_DS && !entry_register_is_saved(number)))
		return false;
	if (number < NAMED_FLAGS)
		return read_dwarf_register(regs, KERNEL_MACHINE, number, ret);
	*ret = special_register(regs, number);
	return true;
}

bool write_dwarf_register(struct pt_regs *regs, enum tc_machine machine, u64 number, u64 value)
{
	bool is_narrow = machine == TC_MACHINE_I386;
	u32 offset;

	if (number >= (is_narrow ? ARRAY_SIZE(i386_offsets) : ARRAY_SIZE(x86_64_offsets)))
		return false;
	offset = is_narrow ? i386_offsets[number] : x86_64_offsets[number];
	if (offset == AT(sp) || offset == AT(ip))
		return false;
	*(u64 *)((char *)regs + offset) = is_narrow ? (u32)value : value;
	return true;
}

u32 kernel_register_offset(u64 dwarf_number)
{
	return x86_64_offsets[dwarf_number];
}

bool entry_register_is_saved(u64 dwarf_number)
{
	/* All up to r9 but rbx, and rip. */
	return (dwarf_number <= 9 && dwarf_number != 3) || dwarf_number == 16;
}

/* Entry code is on the user's stack, then on the CPU's own, and then fills the task's pt_regs. */
bool user_registers_are_saved(const struct pt_regs *nmi_regs)
{
	unsigned long sp = nmi_regs->sp, saved = (unsigned long)task_pt_regs(current);

	if (nmi_regs->cs & SEGMENT_RPL_MASK)
		return true;
	return sp >= TASK_SIZE_MAX && sp - saved - 1 >= sizeof(struct pt_regs) &&
	       sp - (unsigned long)cpu_entry_stack(raw_smp_processor_id()) >
		       sizeof(struct entry_stack);
}
