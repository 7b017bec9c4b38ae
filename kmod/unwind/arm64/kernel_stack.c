// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The kernel's own method is the chain of frame records, which also crosses entry code and the
 * switch to an interrupt stack. Its unwinder cannot start from given registers and loses the caller
 * of an interrupted leaf, so the chain is followed here. `dwarf` uses the tables wherever they lead
 * on, and the records for the steps between.
 */
#include "kmod/unwind/kernel_stack.h"

#include <linux/kallsyms.h>
#include <linux/sched/task_stack.h>

#include "kmod/arch/arch.h"
#include "kmod/compat/frame_records.h"
#include "kmod/hooks/kretprobe/trampoline.h"
#include "kmod/maps/kernel_code.h"
#include "kmod/unwind/graph_tracer.h"
#include "runtime/stack/arm64.h"

struct record {
	u64 fp, pc;
};

/* The frame that is to be added next. */
struct position {
	u64 pc, fp;
	u64 sp;			    /* 0 if it is not known */
	const struct pt_regs *regs; /* where the code was interrupted; or NULL */
	bool is_entry, is_return;
	enum tc_found_by found_by;
};

struct kernel_walk {
	struct tc_walk walk;
	const struct ranges *ranges;
	struct task_struct *task;
	struct position at;
};

static struct kernel_walk *kernel_walk_of(struct tc_walk *walk)
{
	return container_of(walk, struct kernel_walk, walk);
}

static bool is_on_task_stack(const struct kernel_walk *self, u64 address)
{
	return address - (u64)task_stack_page(self->task) <= THREAD_SIZE - sizeof(u64);
}

/* The only other stack that a chain leads through is the one in use, which ends in a guard page. */
static bool read_stack(struct tc_walk *walk, u64 address, u64 *ret)
{
	if (!is_on_task_stack(kernel_walk_of(walk), address))
		return address - current_stack_pointer < THREAD_SIZE &&
		       !get_kernel_nofault(*ret, (const u64 *)address);
	*ret = READ_ONCE_NOCHECK(*(const u64 *)address);
	return true;
}

static bool read_record(struct kernel_walk *self, u64 address, struct record *ret)
{
	return IS_ALIGNED(address, sizeof(u64)) && read_stack(&self->walk, address, &ret->fp) &&
	       read_stack(&self->walk, address + sizeof(u64), &ret->pc);
}

/* Where a call from the frame at caller_fp returns to, given what it has for a return address. */
static u64 true_return(const struct kernel_walk *self, u64 caller_fp, u64 address)
{
	address =
		kretprobe_true_return(self->task, caller_fp, tc_arm64_strip(address, ADDRESS_BITS));
	return graph_tracer_true_return(self->task, caller_fp,
					tc_arm64_strip(address, ADDRESS_BITS));
}

static bool locate(struct tc_walk *walk, u64 address, struct tc_code *ret)
{
	return ranges_locate(kernel_walk_of(walk)->ranges, address, ret);
}

static const struct tc_rule *rule_at(struct kernel_walk *self, u64 address)
{
	struct tc_code code;

	if (!locate(&self->walk, address, &code) || !code.table)
		return NULL;
	return tc_unwind_find(code.table, address - code.table_bias);
}

static bool read_register(struct tc_walk *walk, u32 number, u64 *ret)
{
	const struct position *at = &kernel_walk_of(walk)->at;

	if (at->regs)
		return read_named_register(at->regs, at->is_entry, number, ret);
	*ret = at->fp;
	return number == TC_ARM64_FP;
}

/* The walk still stands in the frame that returns to address. */
static u64 recover_address(struct tc_walk *walk, u64 cfa, u64 address)
{
	struct kernel_walk *self = kernel_walk_of(walk);
	const struct tc_rule *rule = rule_at(self, walk->pc - !walk->is_interrupted);
	u64 fp;

	if (!rule || address == walk->pc)
		return address;
	if (rule->fp_kind == TC_SAVE_AT_CFA ? !read_stack(walk, cfa + rule->fp_offset, &fp) :
					      !tc_walk_frame_pointer(walk, &fp))
		return address;
	return true_return(self, fp, address);
}

static const struct tc_walk_ops kernel_walk_ops = {
	.read = read_stack,
	.locate = locate,
	.read_register = read_register,
	.recover_address = recover_address,
};

/* Also true if pc has no symbol. */
static noinline bool may_share_function(u64 pc, u64 other)
{
	char text[KSYM_SYMBOL_LEN];
	const char *numbers;
	u64 offset, size;

	sprint_symbol(text, pc);
	numbers = strchr(text, '+');
	return !numbers || sscanf(numbers, "+%llx/%llx", &offset, &size) != 2 ||
	       other - 1 - (pc - offset) < size;
}

/*
 * A function that was interrupted may have no record: it is a leaf, or in its prologue or epilogue.
 * Then the link register has its caller. Once it has made a call, that points into itself.
 */
static bool step_by_link_register(struct kernel_walk *self)
{
	struct position *at = &self->at;
	u64 link = true_return(self, at->fp, at->regs->regs[TC_ARM64_LR]);
	struct record record;
	struct tc_code code;
	u32 instruction;

	if (!at->is_entry &&
	    (!read_record(self, at->fp, &record) || !locate(&self->walk, link - 1, &code) ||
	     link == tc_arm64_strip(record.pc, ADDRESS_BITS) ||
	     link == true_return(self, record.fp, record.pc) ||
	     get_kernel_nofault(instruction, (const u32 *)link - 1) ||
	     !tc_arm64_is_call(instruction) || may_share_function(at->pc, link)))
		return false;
	*at = (struct position){
		.pc = link, .fp = at->fp, .is_return = true, .found_by = TC_FOUND_BY_KERNEL
	};
	return true;
}

static struct position interrupted_at(const struct pt_regs *regs, enum tc_found_by found_by)
{
	return (struct position){ .pc = regs->pc,
				  .fp = regs->regs[TC_ARM64_FP],
				  .sp = regs->sp,
				  .regs = regs,
				  .found_by = found_by };
}

/* Entry code puts a record into the registers that it saves. Returns those, or NULL. */
static const struct pt_regs *registers_around(struct kernel_walk *self, u64 address)
{
	const struct pt_regs *regs = container_of((void *)address, struct pt_regs, stackframe);
	u64 word;

	if (read_stack(&self->walk, (u64)&regs->sp, &word) && word == (u64)(regs + 1) &&
	    read_stack(&self->walk, (u64)regs, &word) &&
	    read_stack(&self->walk, (u64)(regs + 1) - sizeof(word), &word) &&
	    has_exception_record(regs))
		return regs;
	return NULL;
}

/* A chain leads up its stack, or from the interrupt stack to the task's. */
static bool leads_on(const struct kernel_walk *self, u64 fp, u64 next)
{
	return next > fp || (!is_on_task_stack(self, fp) && is_on_task_stack(self, next));
}

static bool step_by_record(struct kernel_walk *self)
{
	u64 fp = self->at.fp;
	const struct pt_regs *regs;
	struct record record;

	if (!read_record(self, fp, &record))
		return false;
	regs = registers_around(self, fp);
	if (!leads_on(self, fp, regs ? regs->regs[TC_ARM64_FP] : record.fp))
		return false;
	if (regs)
		self->at = interrupted_at(regs, TC_FOUND_BY_KERNEL);
	else
		self->at = (struct position){ .pc = true_return(self, record.fp, record.pc),
					      .fp = record.fp,
					      .is_return = true,
					      .found_by = TC_FOUND_BY_KERNEL };
	return true;
}

/* Adds the frame at hand and all that the tables find from it. Returns false if they find none. */
static bool follow_tables(struct kernel_walk *self)
{
	struct position *at = &self->at;
	struct tc_walk *walk = &self->walk;
	const struct tc_rule *rule = rule_at(self, at->pc - at->is_return);
	struct tc_walk_start start = { .machine = TC_MACHINE_ARM64,
				       .pc = at->pc,
				       .sp = at->sp,
				       .address_bits = ADDRESS_BITS,
				       .is_return = at->is_return,
				       .found_by = at->found_by };
	u32 depth = walk->depth;
	u64 fp = 0;

	if (!rule || (!start.sp && !tc_arm64_recover_sp(rule, at->fp, &start.sp)))
		return false;
	walk->ops = &kernel_walk_ops;
	walk->is_diverted =
		kretprobes_may_have_calls_of(self->task) || graph_tracer_has_calls_of(self->task);
	tc_walk(walk, &start);
	if (walk->depth <= depth + 1) {
		walk->depth = depth;
		return false;
	}
	tc_walk_frame_pointer(walk, &fp);
	*at = (struct position){ .fp = fp };
	return true;
}

static enum tc_stack_end walk_chain(struct kernel_walk *self, bool use_tables)
{
	u64 last_record = (u64)&task_pt_regs(self->task)->stackframe;
	struct tc_walk *walk = &self->walk;
	struct position *at = &self->at;

	while (walk->depth < walk->max_depth) {
		if (!use_tables || !follow_tables(self))
			walk->frames[walk->depth++] =
				ranges_frame(self->ranges, at->pc, at->is_return, at->found_by);
		if (at->regs && step_by_link_register(self))
			continue;
		if (at->fp == last_record)
			return TC_END_COMPLETE;
		if (!step_by_record(self))
			return walk->depth < walk->max_depth ? TC_END_KERNEL_UNWINDER :
							       TC_END_DEPTH;
	}
	return TC_END_DEPTH;
}

/* The kernel is built without tail calls, so more than one frame may be our own. */
static bool start_at_origin(struct kernel_walk *self, const struct origin *origin)
{
	self->at.fp = origin->fp;
	do {
		if (!step_by_record(self))
			return false;
	} while (within_module_core(self->at.pc, THIS_MODULE));
	return true;
}

/* Returns false if the hit has no kernel stack. */
static bool start_at_hit(struct kernel_walk *self, const struct site *site, const struct hit *hit)
{
	if (!hit->regs)
		return hit->origin && start_at_origin(self, hit->origin);

	self->at = interrupted_at(hit->regs, TC_FOUND_BY_REGISTERS);
	if (hit->is_entry && site->code) {
		self->at.pc = site->address;
		self->at.is_entry = true;
		return true;
	}
	/* After a return, the link register has the trampoline. */
	if (site->kind == TC_SITE_KERNEL_RETURN) {
		self->at.pc = graph_tracer_returned_to(hit->regs);
		self->at.regs = NULL;
	}
	if (user_mode(hit->regs))
		return false;
	/* For a context switch, perf makes up registers from a function's frame record. */
	if (site->kind == TC_SITE_PERF && !has_exception_record(hit->regs))
		return step_by_record(self);
	return true;
}

void kernel_stack_of_hit(struct tc_walk_result *result, struct tc_frame *frames, u32 max_depth,
			 const struct tc_context *context)
{
	bool use_tables = slot_of_context(context)->config.kernel_unwinder == TC_UNWINDER_DWARF;
	struct kernel_walk self = { .walk = { .frames = frames, .max_depth = max_depth },
				    .ranges = kernel_ranges(),
				    .task = current };
	enum tc_stack_end end = TC_END_NO_KERNEL;

	if (start_at_hit(&self, site_of(context), hit_of(context)))
		end = walk_chain(&self, use_tables);
	*result = (struct tc_walk_result){ .frames = frames, .depth = self.walk.depth, .end = end };
}

enum tc_stack_end kernel_stack_of_sleeper(struct task_struct *task, struct tc_frame *frames,
					  u32 max_depth, u32 *ret_depth)
{
	struct kernel_walk self = { .walk = { .frames = frames, .max_depth = max_depth },
				    .ranges = kernel_ranges(),
				    .task = task,
				    .at = { .pc = thread_saved_pc(task),
					    .fp = thread_saved_fp(task),
					    .is_return = true,
					    .found_by = TC_FOUND_BY_KERNEL } };
	enum tc_stack_end end = walk_chain(&self, false);

	*ret_depth = self.walk.depth;
	return end;
}
