// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Entry code, ftrace's trampolines and the switch to an interrupt stack have no DWARF CFI, and only
 * the native unwinder crosses them. That is also always there, so `auto` uses it alone. `dwarf`
 * uses the tables wherever they lead on, and the native unwinder for the steps between.
 */
#include "kmod/unwind/kernel_stack.h"

#include <linux/sched/task_stack.h>

#include "kmod/arch/arch.h"
#include "kmod/maps/kernel_code.h"
#include "kmod/unwind/stacks.h"
#include "kmod/unwind/x86/kernel_walk.h"

static struct kernel_walk *kernel_walk_of(struct tc_walk *walk)
{
	return container_of(walk, struct kernel_walk, walk);
}

static bool read_stack(struct tc_walk *walk, u64 address, u64 *ret)
{
	const u64 stack = (u64)task_stack_page(current), first_sp = kernel_walk_of(walk)->sp;

	if (address - stack <= THREAD_SIZE - sizeof(u64)) {
		*ret = READ_ONCE_NOCHECK(*(const u64 *)address);
		return true;
	}
	/* The other stacks end in a guard page. A saved register may lie below the last frame. */
	return first_sp - stack >= THREAD_SIZE && address - first_sp < THREAD_SIZE &&
	       !get_kernel_nofault(*ret, (const u64 *)address);
}

static bool locate(struct tc_walk *walk, u64 address, struct tc_code *ret)
{
	return ranges_locate(kernel_walk_of(walk)->ranges, address, ret);
}

static bool read_register(struct tc_walk *walk, u32 number, u64 *ret)
{
	struct kernel_walk *self = kernel_walk_of(walk);

	if (self->regs)
		return read_dwarf_register(self->regs, TC_MACHINE_X86_64, number, ret);
	*ret = self->fp;
	return number == walk->registers.fp;
}

static u64 recover_address(struct tc_walk *walk, u64 slot, u64 address)
{
	return true_return(current, slot, address);
}

static const struct tc_walk_ops kernel_walk_ops = {
	.read = read_stack,
	.locate = locate,
	.read_register = read_register,
	.recover_address = recover_address,
};

/*
 * Adds a frame and all that the tables find from it. Unless there is no more room, it leaves the
 * native unwinder at the next. is_native: that stands at the frame now.
 */
static bool follow_tables(struct kernel_walk *self, const struct native_frame *frame,
			  bool is_native)
{
	const struct tc_walk_start start = { .machine = TC_MACHINE_X86_64,
					     .pc = frame->at.pc,
					     .sp = frame->at.sp,
					     .is_return = frame->is_return,
					     .found_by = frame->found_by };
	struct tc_walk *walk = &self->walk;
	const u32 depth = walk->depth;
	u64 fp = 0;

	self->regs = frame->regs;
	self->sp = frame->at.sp;
	self->fp = frame->at.fp;
	walk->ops = &kernel_walk_ops;
	walk->is_diverted = has_diverted_returns(current);
	if (tc_walk(walk, &start) == TC_END_DEPTH)
		return false;
	if (walk->depth > depth + 1) {
		tc_walk_frame_pointer(walk, &fp);
		native_start_above(self, &(struct native_frame){ .at = { walk->pc, walk->sp, fp },
								 .is_return = true });
	} else if (is_native) {
		native_step(self);
	} else {
		native_start_above(self, frame);
	}
	return true;
}

/* The native unwinder stands at a frame that has not been added yet. */
static enum tc_stack_end walk_by_both(struct kernel_walk *self)
{
	struct native_frame frame;
	enum tc_stack_end end;

	while (native_get_frame(self, &frame, &end))
		if (!follow_tables(self, &frame, true))
			return TC_END_DEPTH;
	return end;
}

static __always_inline enum tc_stack_end
walk_from(struct kernel_walk *self, const struct origin *at, struct pt_regs *regs, bool use_tables)
{
	if (!use_tables)
		return native_walk_from(self, at, regs);
	if (!follow_tables(self, &(struct native_frame){ .at = *at, .regs = regs }, false))
		return TC_END_DEPTH;
	return walk_by_both(self);
}

static enum tc_stack_end walk_from_callback(struct kernel_walk *self, const struct origin *at,
					    bool use_tables)
{
	if (!use_tables)
		return native_walk_above_callback(self, at);
	native_start_above_callback(self, at);
	return walk_by_both(self);
}

/*
 * For a context switch or a migration, perf makes up registers: a function's return address, and
 * the address of its frame as the stack pointer.
 */
static bool are_made_up_by_perf(const struct site *site, const struct pt_regs *regs)
{
	return site->kind == TC_SITE_PERF && !(regs->flags & X86_EFLAGS_FIXED);
}

static noinline enum tc_stack_end walk_from_caller_of(struct kernel_walk *self, u64 frame,
						      bool use_tables)
{
	native_start_above_address(self, frame);
	return use_tables ? walk_by_both(self) : native_walk_on(self);
}

static __always_inline void begin(struct kernel_walk *self, struct tc_frame *frames, u32 max_depth)
{
	self->walk.frames = frames;
	self->walk.depth = 0;
	self->walk.max_depth = max_depth;
	self->ranges = kernel_ranges();
}

void kernel_stack_of_hit(struct tc_walk_result *result, struct tc_frame *frames, u32 max_depth,
			 const struct tc_context *context)
{
	bool use_tables = slot_of_context(context)->config.kernel_unwinder == TC_UNWINDER_DWARF;
	const struct site *site = site_of(context);
	const struct hit *hit = hit_of(context);
	struct kernel_walk self NOT_CLEARED;
	struct pt_regs *regs = hit->regs;
	enum tc_stack_end end = TC_END_NO_KERNEL;

	begin(&self, frames, max_depth);
	if (hit->is_entry && site->code) {
		const struct origin at = { site->address, regs->sp, regs->bp };

		end = walk_from(&self, &at, NULL, use_tables);
	} else if (regs && are_made_up_by_perf(site, regs)) {
		end = walk_from_caller_of(&self, regs->sp, use_tables);
	} else if (regs && !user_mode(regs)) {
		struct origin at = { regs->ip, regs->sp, regs->bp };

		if (site->kind == TC_SITE_KERNEL_RETURN && graph_tracer_has_calls_of(current)) {
			at.pc = graph_tracer_returned_to(regs);
			regs = NULL;
		}
		end = walk_from(&self, &at, regs, use_tables);
	} else if (!regs && hit->origin) {
		end = walk_from_callback(&self, hit->origin, use_tables);
	}
	*result = (struct tc_walk_result){ .frames = self.walk.frames,
					   .depth = self.walk.depth,
					   .end = end };
}

enum tc_stack_end kernel_stack_of_sleeper(struct task_struct *task, struct tc_frame *frames,
					  u32 max_depth, u32 *ret_depth)
{
	struct kernel_walk self;
	enum tc_stack_end end;

	begin(&self, frames, max_depth);
	native_start_at_sleeper(&self, task);
	end = native_walk_on(&self);
	*ret_depth = self.walk.depth;
	return end;
}
