// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/unwind/x86/frame_pointer_steps.h"

#include <linux/hashtable.h>
#include <asm/text-patching.h>

#include "kmod/arch/arch.h"
#include "kmod/maps/kernel_code.h"
#include "kmod/unwind/probed_instruction.h"

/* Changed under kernel_code_lock. */
static DEFINE_HASHTABLE(probed_instructions, 10);

static void read_text(const struct tc_x86_text *text, u64 address, u8 *ret)
{
	const size_t first = min_t(size_t, TC_X86_MAX_SIZE, PAGE_SIZE - offset_in_page(address));

	if (address < KERNEL_IMAGE_START || address >= MODULES_END ||
	    copy_from_kernel_nofault(ret, (void *)address, first))
		memset(ret, INT3_INSN_OPCODE, TC_X86_MAX_SIZE);
	else if (first < TC_X86_MAX_SIZE &&
		 copy_from_kernel_nofault(ret + first, (void *)address + first,
					  TC_X86_MAX_SIZE - first))
		memset(ret + first, INT3_INSN_OPCODE, TC_X86_MAX_SIZE - first);
}

/*
 * The trampolines of ftrace and BPF are in no module. Those that are built in, which are not
 * exported, show by their start: no function begins by copying its caller's return address.
 * Without popcnt, hweight64() is a call that the compiler does not know of.
 */
static bool needs_no_frame(const struct tc_x86_text *text, u64 address)
{
	/* pushf; push %rbp; push offset(%rsp), of which only ftrace_regs_caller has the first. */
	static const u8 start[] = { 0x9c, 0x55, 0xff, 0x74, 0x24 };
	u8 bytes[TC_X86_MAX_SIZE];

	if (address == (u64)__sw_hweight32 || address == (u64)__sw_hweight64 ||
	    (address >= MODULES_VADDR && !ranges_find(kernel_ranges(), address)))
		return true;
	read_text(text, address, bytes);
	return !memcmp(bytes, start, sizeof(start)) || !memcmp(bytes, start + 1, sizeof(start) - 1);
}

static bool find_probe(const struct tc_x86_text *text, u64 address, struct tc_step *ret)
{
	const struct probed_instruction *probed;

	hash_for_each_possible_rcu_notrace(probed_instructions, probed, node, address)
	{
		if (probed->address == address) {
			*ret = probed->step;
			return true;
		}
	}
	return false;
}

static const struct tc_x86_text kernel_text = {
	.read = read_text,
	.needs_no_frame = needs_no_frame,
	.find_probe = find_probe,
};

struct tc_step frame_pointer_step_at(u64 pc, bool *ret_is_guess)
{
	return tc_x86_scan(&kernel_text, pc, ret_is_guess);
}

/* Tracing may have been turned off since, which leaves a nop. */
bool may_return_to_no_frame(u64 address)
{
	u8 bytes[TC_X86_MAX_SIZE];
	struct tc_x86_instruction insn;

	read_text(&kernel_text, address - CALL_INSN_SIZE, bytes);
	if (!tc_x86_decode(bytes, &insn) || insn.size != CALL_INSN_SIZE)
		return false;
	return insn.opcode == CALL_INSN_OPCODE ?
		       needs_no_frame(&kernel_text, address + insn.immediate) :
		       insn.opcode == TC_X86_NOP;
}

void probed_instruction_add(struct probed_instruction *self, unsigned long address)
{
	bool is_guess;

	lockdep_assert_held(&kernel_code_lock);
	self->address = address;
	rcu_read_lock();
	self->step = frame_pointer_step_at(address, &is_guess);
	rcu_read_unlock();
	if (is_guess)
		self->step.kind = TC_STEP_OTHER;
	hash_add_rcu(probed_instructions, &self->node, address);
}

void probed_instruction_remove(struct probed_instruction *self)
{
	lockdep_assert_held(&kernel_code_lock);
	hash_del_rcu(&self->node);
}
