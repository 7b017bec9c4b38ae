// SPDX-License-Identifier: GPL-2.0-or-later
/* The kernel's own unwinder takes each step once. After that the step cache repeats it. */
#include <linux/sched/task_stack.h>

#include "kmod/unwind/step_cache.h"
#include "kmod/unwind/x86/kernel_walk.h"
#include "kmod/unwind/x86/orc_steps.h"

/* Adds the frame at which the native unwinder stands. Returns false if the stack ends before it. */
static bool add_native_frame(struct kernel_walk *self, enum tc_stack_end *ret)
{
	struct unwind_state *native = &self->native;
	struct tc_walk *walk = &self->walk;
	struct tc_frame frame;

	pass_graph_tracer(native);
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

enum tc_stack_end walk_natively(struct kernel_walk *self)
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

/* The native unwinder has just stepped from the last frame. */
static void learn_step(struct kernel_walk *self)
{
	const struct tc_frame *frame = &self->walk.frames[self->walk.depth - 1];

	if (unwind_error(&self->native) || frame->kind != TC_FRAME_KERNEL ||
	    tc_step_cache_find(self->walk.steps, frame->key))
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

/* As walk_natively(), after a step from the last frame. */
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
	walk->frames[walk->depth++] =
		ranges_frame(self->ranges, walk->pc, is_return, walk->found_by);
	if (!regs || is_return)
		regs = make_up_registers(self, walk->pc - is_return, walk->sp, self->fp);
	start_native(self, regs);
	return has_diverted_returns() ? walk_natively(self) : walk_natively_with_cache(self);
}

enum tc_stack_end walk_by_orc(struct kernel_walk *self, const struct origin *at,
			      struct pt_regs *regs)
{
	const void *stack = task_stack_page(current);

	self->walk.steps = cached_steps();
	self->fp = at->fp;
	stand_at(&self->walk, at, true, TC_FOUND_BY_REGISTERS);
	if (likely(!has_diverted_returns()) && walk_cached(self, stack, stack + THREAD_SIZE))
		return TC_END_COMPLETE;
	return finish_natively(self, regs);
}
