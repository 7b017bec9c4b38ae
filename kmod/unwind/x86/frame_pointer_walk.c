// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The native unwinder of a kernel with frame pointers. A function that has made a call has a frame
 * record, and entry code points to the registers that it has saved by setting the lowest bit. The
 * kernel's own unwinder takes an interrupted function to have a record too, so it loses callers,
 * and it warns when it gets lost. So the chain is followed here.
 */
#include <linux/sched/task_stack.h>
#include <asm/switch_to.h>

#include "kmod/unwind/return_address.h"
#include "kmod/unwind/step_cache.h"
#include "kmod/unwind/x86/frame_pointer_steps.h"
#include "kmod/unwind/x86/kernel_walk.h"

#define GOES_ON TC_END_COUNT
#define ENCODED_REGS 1UL
/* An idle task's first code may leave a few words between its call and the task's pt_regs. */
#define MAX_ENTRY_FRAME 64

static bool is_on_stack(const struct frame_chain *chain, u64 address, u64 size)
{
	return address >= chain->low && address <= chain->high - size;
}

static void use_task_stack(struct frame_chain *chain)
{
	chain->low = (u64)task_stack_page(chain->task);
	chain->high = chain->low + THREAD_SIZE;
}

/*
 * Only the kernel's unwinder tells where a CPU's other stacks lie. Started at a record, it takes no
 * step. Those stacks are aligned, so the record is all on one.
 */
static noinline bool use_stack_around(struct frame_chain *chain, u64 address, u64 size)
{
	struct pt_regs regs = { .ip = _THIS_IP_, .cs = __KERNEL_CS };
	struct unwind_state state;

	use_task_stack(chain);
	if (is_on_stack(chain, address, size))
		return true;
	if (chain->task != current)
		return false;
	regs.sp = regs.bp = round_down(address, sizeof(struct stack_frame));
	if (!regs.sp)
		return false;
	__unwind_start(&state, current, &regs, (unsigned long *)regs.bp);
	if (unwind_done(&state))
		return false;
	chain->low = (u64)state.stack_info.begin;
	chain->high = (u64)state.stack_info.end;
	return is_on_stack(chain, address, size);
}

static __always_inline bool may_read(struct frame_chain *chain, u64 address, u64 size)
{
	return likely(is_on_stack(chain, address, size)) || use_stack_around(chain, address, size);
}

static __always_inline u64 word_at(u64 address)
{
	return READ_ONCE_NOCHECK(*(const u64 *)address);
}

static bool read_word(struct frame_chain *chain, u64 address, unsigned long *ret)
{
	if (!may_read(chain, address, sizeof(u64)))
		return false;
	*ret = word_at(address);
	return true;
}

static __always_inline u64 undivert(const struct frame_chain *chain, u64 slot, u64 address)
{
	return unlikely(chain->is_diverted) ? true_return(chain->task, slot, address) : address;
}

/* Generated code lies among the modules, and has frame records too. */
static __always_inline bool may_be_code(u64 address)
{
	return address - KERNEL_IMAGE_START < MODULES_END - KERNEL_IMAGE_START;
}

static bool is_code(const struct kernel_walk *self, u64 address)
{
	const struct code_range *range = ranges_find(self->ranges, address);

	return range ? range->kind == RANGE_CODE : may_be_code(address);
}

static __always_inline void stand_at_caller(struct frame_chain *chain, struct origin at,
					    enum tc_found_by found_by)
{
	chain->frame = (struct native_frame){ .at = at, .is_return = true, .found_by = found_by };
	chain->may_lack_record = false;
}

/*
 * The trampolines of rethook and of optimized kprobes leave it to their callback to fill in the
 * registers. Until then, only a hooked return address just above them tells where the code was.
 */
static enum tc_stack_end step_past_unfilled_registers(struct frame_chain *chain,
						      struct pt_regs *regs)
{
	const u64 slot = (u64)(regs + 1);
	struct origin caller = { .sp = slot + RETURN_ADDRESS_SIZE, .fp = word_at((u64)&regs->bp) };
	unsigned long trampoline;

	if (!read_word(chain, slot, &trampoline))
		return TC_END_KERNEL_UNWINDER;
	caller.pc = undivert(chain, slot, trampoline);
	if (caller.pc == trampoline)
		return TC_END_KERNEL_UNWINDER;
	stand_at_caller(chain, caller, TC_FOUND_BY_KERNEL);
	return GOES_ON;
}

static noinline enum tc_stack_end step_to_registers(struct frame_chain *chain, u64 address,
						    enum tc_found_by found_by)
{
	struct pt_regs *regs = (struct pt_regs *)address;
	struct origin at;
	unsigned long pushed;

	if (regs == task_pt_regs(chain->task))
		return TC_END_COMPLETE;
	if (!may_read(chain, address, sizeof(*regs)))
		return TC_END_KERNEL_UNWINDER;
	if (IS_ENABLED(CONFIG_KRETPROBE_ON_RETHOOK) && word_at((u64)&regs->sp) == (u64)&regs->ss)
		return step_past_unfilled_registers(chain, regs);
	/* On the task's stack, those are of a probe's trampoline that has not yet filled them. */
	if (word_at((u64)&regs->cs) & SEGMENT_RPL_MASK)
		return chain->low == (u64)task_stack_page(chain->task) ? TC_END_KERNEL_UNWINDER :
									 TC_END_COMPLETE;
	at = (struct origin){ word_at((u64)&regs->ip), word_at((u64)&regs->sp),
			      word_at((u64)&regs->bp) };
	/* A call may just have returned to a trampoline. */
	at.pc = undivert(chain, at.sp - RETURN_ADDRESS_SIZE, at.pc);
	/* For a kprobe, ftrace's registers point into its call, as if after a breakpoint. */
	if (read_word(chain, at.sp - RETURN_ADDRESS_SIZE, &pushed) &&
	    pushed == at.pc - 1 + MCOUNT_INSN_SIZE)
		at.pc = pushed;
	if (!may_be_code(at.pc))
		return TC_END_KERNEL_UNWINDER;
	chain->frame = (struct native_frame){ .at = at, .regs = regs, .found_by = found_by };
	return GOES_ON;
}

static noinline enum tc_stack_end end_of_chain(const struct frame_chain *chain)
{
	return (u64)task_pt_regs(chain->task) - chain->frame.at.sp <= MAX_ENTRY_FRAME ?
		       TC_END_COMPLETE :
		       TC_END_KERNEL_UNWINDER;
}

static __always_inline enum tc_stack_end step_by_record(struct frame_chain *chain,
							enum tc_found_by found_by)
{
	const u64 fp = chain->frame.at.fp, sp = chain->frame.at.sp;
	const u64 slot = fp + offsetof(struct stack_frame, return_address);
	u64 pc;

	if (unlikely(fp & ENCODED_REGS))
		return step_to_registers(chain, fp - ENCODED_REGS, found_by);
	if (unlikely(!may_read(chain, fp, sizeof(struct stack_frame))))
		return end_of_chain(chain);
	/* On one stack, every step goes up. */
	if (unlikely(fp < sp) && sp <= chain->high)
		return end_of_chain(chain);
	pc = undivert(chain, slot, word_at(slot));
	if (unlikely(!may_be_code(pc)))
		return end_of_chain(chain);
	stand_at_caller(chain, (struct origin){ pc, slot + RETURN_ADDRESS_SIZE, word_at(fp) },
			found_by);
	return GOES_ON;
}

static bool step_from_sp(struct kernel_walk *self, struct tc_step step, bool is_guess)
{
	struct frame_chain *chain = &self->chain;
	const struct origin *at = &chain->frame.at;
	struct origin caller = { .sp = at->sp + step.cfa_offset, .fp = at->fp };
	const u64 slot = caller.sp - RETURN_ADDRESS_SIZE;

	if (!read_word(chain, slot, &caller.pc) ||
	    (step.fp_offset && !read_word(chain, caller.sp + step.fp_offset, &caller.fp)))
		return false;
	caller.pc = undivert(chain, slot, caller.pc);
	if (!is_code(self, caller.pc - 1) || (is_guess && !follows_kernel_call(caller.pc)))
		return false;
	/* ftrace's trampoline makes two records, and may have made the first. */
	if (caller.fp - at->sp < step.cfa_offset && !read_word(chain, caller.fp, &caller.fp))
		return false;
	stand_at_caller(chain, caller, TC_FOUND_BY_KERNEL);
	chain->may_lack_record = true;
	return true;
}

/* Where the instructions do not tell, the frame pointer is followed, and the caller says so. */
static enum tc_stack_end take_step(struct kernel_walk *self, struct tc_step step, bool is_guess)
{
	if (step.kind == TC_STEP_FROM_SP && step_from_sp(self, step, is_guess))
		return GOES_ON;
	return step_by_record(&self->chain, step.kind == TC_STEP_FROM_FP ?
						    TC_FOUND_BY_KERNEL :
						    TC_FOUND_BY_FRAME_POINTER);
}

/* frame is the one at which the walk stands, or NULL if its step is not to be cached. */
static noinline enum tc_stack_end step_by_code(struct kernel_walk *self,
					       const struct tc_frame *frame)
{
	const struct native_frame *at = &self->chain.frame;
	const bool is_cached = frame && self->walk.steps && frame->kind == TC_FRAME_KERNEL;
	const struct tc_step *cached =
		is_cached ? tc_step_cache_find(self->walk.steps, frame->key) : NULL;
	struct tc_step step = TC_STEP_BY_FRAME_POINTER;
	bool is_guess = false;

	if (cached)
		return take_step(self, *cached, false);
	/* What follows a call that never returns says nothing about its caller. */
	if (!at->is_return || may_return_to_no_frame(at->at.pc))
		step = frame_pointer_step_at(at->at.pc, &is_guess);
	if (is_cached && !is_guess)
		tc_step_cache_add(self->walk.steps, frame, step);
	return take_step(self, step, is_guess);
}

static __always_inline enum tc_stack_end step(struct kernel_walk *self,
					      const struct tc_frame *frame)
{
	struct frame_chain *chain = &self->chain;

	if (likely(chain->frame.is_return && !chain->may_lack_record))
		return step_by_record(chain, TC_FOUND_BY_KERNEL);
	return step_by_code(self, frame);
}

void native_step(struct kernel_walk *self)
{
	self->chain.end = step(self, NULL);
}

bool native_get_frame(struct kernel_walk *self, struct native_frame *ret,
		      enum tc_stack_end *ret_end)
{
	*ret = self->chain.frame;
	*ret_end = self->chain.end;
	return self->chain.end == GOES_ON;
}

enum tc_stack_end native_walk_on(struct kernel_walk *self)
{
	const struct tc_cached_walk_host host = { .mappings = self->ranges,
						  .kind = TC_FRAME_KERNEL };
	const struct native_frame *at = &self->chain.frame;
	enum tc_stack_end end = self->chain.end;
	struct tc_walk *walk = &self->walk;
	struct tc_code_span span = {};

	while (end == GOES_ON) {
		struct tc_frame *frame = &walk->frames[walk->depth];
		const u64 pc = at->at.pc, address = pc - at->is_return;

		if (walk->depth == walk->max_depth)
			return TC_END_DEPTH;
		if (likely(address - span.start < span.size) ||
		    ranges_find_span(&host, address, &span)) {
			frame->pc = pc;
			frame->key = pc + span.key_bias +
				     tc_key_bits(&host, at->found_by, at->is_return);
		} else if (is_code(self, address)) {
			*frame = ranges_frame(self->ranges, pc, at->is_return, at->found_by);
		} else {
			return TC_END_KERNEL_UNWINDER;
		}
		walk->depth++;
		end = step(self, frame);
	}
	return end;
}

static void start_at(struct kernel_walk *self, struct task_struct *task,
		     const struct native_frame *frame)
{
	self->chain = (struct frame_chain){ .task = task,
					    .frame = *frame,
					    .end = GOES_ON,
					    .is_diverted = has_diverted_returns(task) };
	use_task_stack(&self->chain);
	self->walk.steps = NULL;
}

void native_start_above(struct kernel_walk *self, const struct native_frame *frame)
{
	start_at(self, current, frame);
	native_step(self);
}

/* The kernel is built without tail calls, so more than one frame may be our own. */
static void leave_callback(struct kernel_walk *self)
{
	const struct native_frame *at = &self->chain.frame;

	do {
		const struct tc_frame frame =
			ranges_frame(self->ranges, at->at.pc, at->is_return, at->found_by);

		self->chain.end = step(self, &frame);
	} while (self->chain.end == GOES_ON && within_module_core(at->at.pc, THIS_MODULE));
}

void native_start_above_callback(struct kernel_walk *self, const struct origin *at)
{
	start_at(self, current, &(struct native_frame){ .at = *at });
	leave_callback(self);
}

void native_start_above_address(struct kernel_walk *self, u64 frame_address)
{
	native_start_above(
		self, &(struct native_frame){ .at = { .sp = frame_address, .fp = frame_address },
					      .is_return = true });
}

void native_start_at_sleeper(struct kernel_walk *self, struct task_struct *task)
{
	const u64 sp = READ_ONCE(task->thread.sp);
	const struct inactive_task_frame *saved = (void *)sp;
	struct native_frame *frame = &self->chain.frame;

	start_at(self, task, &(struct native_frame){ .found_by = TC_FOUND_BY_KERNEL });
	if (!may_read(&self->chain, sp, sizeof(*saved))) {
		self->chain.end = TC_END_KERNEL_UNWINDER;
		return;
	}
	frame->at = (struct origin){ word_at((u64)&saved->ret_addr), (u64)(saved + 1),
				     word_at((u64)&saved->bp) };
	/* A task that has never run has made no call. */
	frame->is_return = frame->at.sp != (u64)task_pt_regs(task);
}

enum tc_stack_end native_walk_from(struct kernel_walk *self, const struct origin *at,
				   struct pt_regs *regs)
{
	struct frame_chain *chain = &self->chain;

	start_at(self, current, &(struct native_frame){ .at = *at });
	self->walk.steps = cached_steps();
	chain->frame.at.pc = undivert(chain, at->sp - RETURN_ADDRESS_SIZE, at->pc);
	return native_walk_on(self);
}

enum tc_stack_end native_walk_above_callback(struct kernel_walk *self, const struct origin *at)
{
	start_at(self, current, &(struct native_frame){ .at = *at });
	self->walk.steps = cached_steps();
	leave_callback(self);
	return native_walk_on(self);
}
