// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Entry code, ftrace's trampolines and the switch to an interrupt stack have no DWARF CFI, and only
 * ORC crosses them. ORC is also always there, so `auto` uses it alone. `dwarf` uses the tables
 * wherever they lead on, and ORC for the steps between.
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
	u64 stack = (u64)task_stack_page(current);

	/* The other stacks end in a guard page. */
	if (walk->sp - stack >= THREAD_SIZE)
		return address - walk->sp < THREAD_SIZE &&
		       !get_kernel_nofault(*ret, (const u64 *)address);
	if (address - stack > THREAD_SIZE - sizeof(u64))
		return false;
	*ret = READ_ONCE_NOCHECK(*(const u64 *)address);
	return true;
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
	return graph_tracer_true_return(current, slot,
					kretprobe_true_return(current, slot, address));
}

static const struct tc_walk_ops kernel_walk_ops = {
	.read = read_stack,
	.locate = locate,
	.read_register = read_register,
	.recover_address = recover_address,
};

/* Adds the frame that start and self->regs describe, and all that the tables find from it. */
static enum tc_stack_end follow_tables(struct kernel_walk *self, const struct tc_walk_start *start)
{
	self->walk.ops = &kernel_walk_ops;
	self->walk.is_diverted = has_diverted_returns();
	return tc_walk(&self->walk, start);
}

/* Has the native unwinder step on from the last frame that the tables found. */
static void hand_over_to_native(struct kernel_walk *self)
{
	struct tc_walk *walk = &self->walk;
	u64 fp = 0;

	tc_walk_frame_pointer(walk, &fp);
	/* With registers ORC looks up the address itself, and a call may end its function. */
	start_native(self, make_up_registers(self, walk->pc - 1, walk->sp, fp));
}

/* The native unwinder stands at a frame that has not been added yet. */
static enum tc_stack_end walk_by_both(struct kernel_walk *self)
{
	struct unwind_state *native = &self->native;
	enum tc_stack_end end;

	while (!native_is_at_end(native, &end)) {
		pass_graph_tracer(native);

		const struct tc_walk_start start = {
			.machine = TC_MACHINE_X86_64,
			.pc = native->ip,
			.sp = native->sp,
			.is_return = !native->signal,
			.found_by = native_found_by(native),
		};
		u32 depth = self->walk.depth;

		if (!unwind_get_return_address(native))
			return TC_END_KERNEL_UNWINDER;
		self->regs = native->full_regs ? native->regs : NULL;
		self->fp = self->regs ? self->regs->bp : native->bp;
		end = follow_tables(self, &start);
		if (end == TC_END_DEPTH)
			break;
		if (self->walk.depth == depth + 1)
			unwind_next_frame(native);
		else
			hand_over_to_native(self);
	}
	return end;
}

static enum tc_stack_end walk_from_registers(struct kernel_walk *self, struct pt_regs *regs)
{
	struct tc_walk *walk = &self->walk;

	self->regs = regs == &self->made_up ? NULL : regs;
	self->fp = regs->bp;
	if (follow_tables(self, &(struct tc_walk_start){ .machine = TC_MACHINE_X86_64,
							 .pc = regs->ip,
							 .sp = regs->sp }) == TC_END_DEPTH)
		return TC_END_DEPTH;
	if (walk->depth == 1)
		start_native(self, regs);
	else
		hand_over_to_native(self);
	return walk_by_both(self);
}

/* The callback's own frame is left out. */
static enum tc_stack_end walk_from_callback(struct kernel_walk *self, const struct origin *at,
					    bool use_tables)
{
	enum tc_stack_end end;

	if (use_tables) {
		start_native(self, make_up_registers(self, at->pc, at->sp, at->fp));
		return walk_by_both(self);
	}
	self->walk.max_depth += SPARE_FRAMES;
	end = walk_by_orc(self, at, NULL);
	self->walk.frames++;
	self->walk.depth--;
	return end;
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
	unwind_start(&self->native, current, NULL, (unsigned long *)frame);
	return use_tables ? walk_by_both(self) : walk_natively(self);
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

		end = use_tables ? walk_from_registers(
					   &self, make_up_registers(&self, at.pc, at.sp, at.fp)) :
				   walk_by_orc(&self, &at, NULL);
	} else if (regs && are_made_up_by_perf(site, regs)) {
		end = walk_from_caller_of(&self, regs->sp, use_tables);
	} else if (regs && !user_mode(regs)) {
		struct origin at = { regs->ip, regs->sp, regs->bp };

		if (site->kind == TC_SITE_KERNEL_RETURN && graph_tracer_has_calls_of(current)) {
			at.pc = graph_tracer_returned_to(regs);
			regs = make_up_registers(&self, at.pc, at.sp, at.fp);
		}
		end = use_tables ? walk_from_registers(&self, regs) : walk_by_orc(&self, &at, regs);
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
	unwind_start(&self.native, task, NULL, NULL);
	end = walk_natively(&self);
	*ret_depth = self.walk.depth;
	return end;
}
