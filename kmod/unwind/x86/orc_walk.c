// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The native unwinder of a kernel with ORC. The kernel's own takes each step once, so the format of
 * the tables does not matter. After that the step cache repeats it.
 */
#include <linux/sched/task_stack.h>

#include "kmod/unwind/return_address.h"
#include "kmod/unwind/stacks.h"
#include "kmod/unwind/step_cache.h"
#include "kmod/unwind/x86/kernel_walk.h"
#include "kmod/unwind/x86/orc_steps.h"

/* regs are those at the frame, or NULL. */
static void start_above(struct kernel_walk *self, const struct origin *at, struct pt_regs *regs,
			bool is_return)
{
	/* With registers ORC looks up the address itself, and a call may end its function. */
	if (!regs || is_return) {
		regs = &self->made_up;
		*regs = (struct pt_regs){
			.ip = at->pc - is_return, .sp = at->sp, .bp = at->fp, .cs = __KERNEL_CS
		};
	}
	__unwind_start(&self->native, current, regs, NULL);
}

void native_start_above(struct kernel_walk *self, const struct native_frame *frame)
{
	start_above(self, &frame->at, frame->regs, frame->is_return);
}

void native_start_above_callback(struct kernel_walk *self, const struct origin *at)
{
	start_above(self, at, NULL, false);
}

void native_start_above_address(struct kernel_walk *self, u64 frame_address)
{
	unwind_start(&self->native, current, NULL, (unsigned long *)frame_address);
}

void native_start_at_sleeper(struct kernel_walk *self, struct task_struct *task)
{
	unwind_start(&self->native, task, NULL, NULL);
}

void native_step(struct kernel_walk *self)
{
	unwind_next_frame(&self->native);
}

/*
 * The kernel's unwinder stops at the graph tracer's trampoline if it finds that behind a return
 * probe's, and before Linux 5.16 at any return probe's.
 */
static void pass_trampolines(struct unwind_state *native)
{
	if (has_diverted_returns(native->task) && !native->regs)
		native->ip =
			true_return(native->task, native->sp - RETURN_ADDRESS_SIZE, native->ip);
}

static bool native_is_at_end(struct unwind_state *native, enum tc_stack_end *ret)
{
	if (unwind_done(native)) {
		*ret = unwind_error(native) ? TC_END_KERNEL_UNWINDER : TC_END_COMPLETE;
		return true;
	}
	*ret = TC_END_COMPLETE;
	return native->regs && user_mode(native->regs);
}

/* After code that ORC does not know, such as a BPF program, it has gone by the frame pointer. */
static enum tc_found_by native_found_by(struct unwind_state *native)
{
	return unwind_error(native) ? TC_FOUND_BY_FRAME_POINTER : TC_FOUND_BY_KERNEL;
}

bool native_get_frame(struct kernel_walk *self, struct native_frame *ret,
		      enum tc_stack_end *ret_end)
{
	struct unwind_state *native = &self->native;
	struct pt_regs *regs = native->full_regs ? native->regs : NULL;

	if (native_is_at_end(native, ret_end))
		return false;
	pass_trampolines(native);
	*ret = (struct native_frame){ .at = { native->ip, native->sp,
					      regs ? regs->bp : native->bp },
				      .regs = regs,
				      .is_return = !native->signal,
				      .found_by = native_found_by(native) };
	*ret_end = TC_END_KERNEL_UNWINDER;
	return unwind_get_return_address(native);
}

/* Adds the frame at which the native unwinder stands. Returns false if the stack ends before it. */
static bool add_native_frame(struct kernel_walk *self, enum tc_stack_end *ret)
{
	struct unwind_state *native = &self->native;
	struct tc_walk *walk = &self->walk;
	struct tc_frame frame;

	pass_trampolines(native);
	frame = ranges_frame(self->ranges, native->ip, !native->signal, native_found_by(native));
	if ((frame.kind != TC_FRAME_KERNEL || unwind_error(native)) &&
	    !unwind_get_return_address(native)) {
		*ret = TC_END_KERNEL_UNWINDER;
		return false;
	}
	if (walk->depth == walk->max_depth) {
		*ret = TC_END_DEPTH;
		return false;
	}
	walk->frames[walk->depth++] = frame;
	return true;
}

enum tc_stack_end native_walk_on(struct kernel_walk *self)
{
	enum tc_stack_end end;

	while (!native_is_at_end(&self->native, &end) && add_native_frame(self, &end))
		unwind_next_frame(&self->native);
	return end;
}

static __always_inline bool read_within(const struct tc_cached_walk_host *host, u64 address,
					u64 *ret)
{
	if (unlikely(address - host->low > host->size - sizeof(u64)))
		return false;
	*ret = READ_ONCE_NOCHECK(*(const u64 *)address);
	return true;
}

static bool is_entry_from_user(const struct tc_walk *walk, const struct tc_step *step,
			       const struct tc_cached_walk_host *host)
{
	u64 cs;

	return step->kind == TC_STEP_ENTRY &&
	       read_within(host, walk->sp + step->cfa_offset + offsetof(struct pt_regs, cs), &cs) &&
	       cs & SEGMENT_RPL_MASK;
}

/*
 * Takes ORC's cached steps, on one stack, from a frame that has not been added. Returns true if the
 * stack is complete. Otherwise the walk stands at a frame that has not been added.
 */
static bool walk_cached(struct kernel_walk *self, const void *stack, const void *stack_end)
{
	const struct tc_cached_walk_host host = { .mappings = self->ranges,
						  .low = (u64)stack,
						  .size = stack_end - stack,
						  .kind = TC_FRAME_KERNEL,
						  .found_by = TC_FOUND_BY_KERNEL };
	struct tc_walk *walk = &self->walk;
	const struct tc_step *step = tc_walk_cached(walk, &host, read_within, ranges_find_span);
	u64 fp = 0;

	if (step && is_entry_from_user(walk, step, &host)) {
		walk->depth++;
		return true;
	}
	if (step && step->kind == TC_STEP_OUTERMOST)
		return true;
	tc_cached_walk_read_fp(walk, &host, read_within, &fp);
	self->fp = fp;
	return false;
}

static __always_inline void stand_at(struct tc_walk *walk, const struct origin *at,
				     bool is_interrupted, enum tc_found_by found_by)
{
	walk->pc = at->pc;
	walk->sp = at->sp;
	walk->fp = (struct tc_saved){ .kind = TC_SAVED_VALUE, .word = at->fp };
	walk->is_interrupted = is_interrupted;
	walk->found_by = found_by;
}

/*
 * The native unwinder has just stepped from the last frame. A trampoline gets no step, so a cached
 * walk stops at every return address that has been diverted.
 */
static void learn_step(struct kernel_walk *self)
{
	const struct tc_frame *frame = &self->walk.frames[self->walk.depth - 1];

	if (unwind_error(&self->native) || frame->kind != TC_FRAME_KERNEL ||
	    tc_step_cache_find(self->walk.steps, frame->key) ||
	    (frame->is_return && !follows_kernel_call(frame->pc)))
		return;
	tc_step_cache_add(self->walk.steps, frame,
			  unwind_done(&self->native) ?
				  (struct tc_step){ .kind = TC_STEP_OUTERMOST } :
				  orc_step_of(frame));
}

/* Moves the native unwinder over the frames whose steps are cached. True if no frame is left. */
static bool skip_cached_steps(struct kernel_walk *self)
{
	struct unwind_state *native = &self->native;
	struct tc_walk *walk = &self->walk;
	const u32 depth = walk->depth;

	stand_at(walk, &(struct origin){ native->ip, native->sp, native->bp }, native->signal,
		 TC_FOUND_BY_KERNEL);
	if (walk_cached(self, native->stack_info.begin, native->stack_info.end))
		return true;
	if (walk->depth != depth) {
		native->ip = walk->pc;
		native->sp = walk->sp;
		native->bp = self->fp;
		native->regs = native->prev_regs = NULL;
		native->signal = false;
	}
	return false;
}

/* As native_walk_on(), after a step from the last frame. */
static enum tc_stack_end walk_natively_with_cache(struct kernel_walk *self)
{
	struct unwind_state *native = &self->native;
	enum tc_stack_end end;

	for (learn_step(self); !native_is_at_end(native, &end); learn_step(self)) {
		if (!unwind_error(native) && skip_cached_steps(self))
			return TC_END_COMPLETE;
		if (!add_native_frame(self, &end))
			break;
		unwind_next_frame(native);
	}
	return end;
}

/* Adds the frame at which the walk stands, and has the native unwinder go on. regs may be NULL. */
static noinline enum tc_stack_end finish_natively(struct kernel_walk *self, struct pt_regs *regs)
{
	struct tc_walk *walk = &self->walk;
	const bool is_return = !walk->is_interrupted;

	if (walk->depth == walk->max_depth)
		return TC_END_DEPTH;
	if (is_return && has_diverted_returns(current))
		walk->pc = true_return(current, walk->sp - RETURN_ADDRESS_SIZE, walk->pc);
	if (!walk->pc)
		return TC_END_KERNEL_UNWINDER;
	walk->frames[walk->depth++] =
		ranges_frame(self->ranges, walk->pc, is_return, walk->found_by);
	start_above(self, &(struct origin){ walk->pc, walk->sp, self->fp }, regs, is_return);
	return walk_natively_with_cache(self);
}

enum tc_stack_end native_walk_from(struct kernel_walk *self, const struct origin *at,
				   struct pt_regs *regs)
{
	const void *stack = task_stack_page(current);

	self->walk.steps = cached_steps();
	self->fp = at->fp;
	stand_at(&self->walk, at, true, TC_FOUND_BY_REGISTERS);
	if (likely(walk_cached(self, stack, stack + THREAD_SIZE)))
		return TC_END_COMPLETE;
	return finish_natively(self, regs);
}

enum tc_stack_end native_walk_above_callback(struct kernel_walk *self, const struct origin *at)
{
	enum tc_stack_end end;

	self->walk.max_depth += SPARE_FRAMES;
	end = native_walk_from(self, at, NULL);
	self->walk.frames++;
	self->walk.depth--;
	return end;
}
