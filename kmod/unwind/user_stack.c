// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/unwind/user_stack.h"

#include <linux/nospec.h>
#include <linux/sched/task_stack.h>
#include <linux/uaccess.h>
#include <linux/uprobes.h>
#include <linux/vmalloc.h>

#include "kmod/arch/arch.h"
#include "kmod/arch/vdso.h"
#include "kmod/base/shared_resource.h"
#include "kmod/compat/preempt.h"
#include "kmod/compat/user_pages.h"
#include "kmod/hooks/online_cpus.h"
#include "kmod/maps/mapped_file.h"
#include "kmod/maps/process_maps.h"
#include "kmod/slot/hit.h"
#include "kmod/slot/report_lane.h"
#include "kmod/task/user_memory.h"
#include "kmod/unwind/signal_frame.h"
#include "kmod/unwind/stacks.h"
#include "kmod/unwind/step_cache.h"

struct user_walk {
	struct tc_walk walk;
	const struct ranges *ranges;
	const struct pt_regs *regs;
};

static DEFINE_PER_CPU(struct tc_snapshot *, scratch_snapshot);

static struct user_walk *user_walk_of(struct tc_walk *walk)
{
	return container_of(walk, struct user_walk, walk);
}

/* These two run with page faults off, after may_read_user() has agreed. */
static bool read_64(struct tc_walk *walk, u64 address, u64 *ret)
{
	const u64 __user *word = u64_to_user_ptr(address);

	return __access_ok(word, sizeof(*word)) && !__get_user(*ret, word);
}

static bool read_32(struct tc_walk *walk, u64 address, u64 *ret)
{
	const u32 __user *word = u64_to_user_ptr(address);

	return __access_ok(word, sizeof(*word)) && !__get_user(*ret, word);
}

static bool read_nothing(struct tc_walk *walk, u64 address, u64 *ret)
{
	return false;
}

/* In the middle of a context switch, the memory that is mapped may be another task's. */
static bool may_read_user(void)
{
	char nothing;

	return read_user_nofault(&nothing, 0, 0) == 0;
}

static bool locate(struct tc_walk *walk, u64 address, struct tc_code *ret)
{
	return ranges_locate(user_walk_of(walk)->ranges, address, ret);
}

static bool read_register(struct tc_walk *walk, u32 number, u64 *ret)
{
	return read_dwarf_register(user_walk_of(walk)->regs, walk->machine, number, ret);
}

/* Code that is not resident gets the benefit of the doubt: a child starts with none mapped. */
static bool follows_call(struct tc_walk *walk, u64 address)
{
	u64 bytes;

	static_assert(sizeof(bytes) == TC_CALL_MAX_SIZE);
	return !read_64(walk, address - sizeof(bytes), &bytes) ||
	       tc_ends_in_call(walk->machine, (const u8 *)&bytes);
}

/* A probed instruction is single-stepped in a copy. */
static u64 recover_address(struct tc_walk *walk, u64 slot, u64 address)
{
	const struct uprobe_task *utask = current->utask;

	if (address - utask->xol_vaddr < UPROBE_XOL_SLOT_BYTES)
		return utask->vaddr + address - utask->xol_vaddr;
	return address;
}

/* An address in the kernel becomes 0, without a branch that speculation could pass. */
static __always_inline bool read_in_window(const struct tc_cached_walk_host *host, u64 address,
					   u64 *ret)
{
	u64 size = host->size;

	/* With four page-table levels it is a constant, and too wide for x86's cmp. */
	OPTIMIZER_HIDE_VAR(size);
	address &= array_index_mask_nospec(address, size);
	unsafe_get_user(*ret, (const u64 __user *)address, fault);
	return true;
fault:
	return false;
}

static const struct tc_step *walk_cached(struct tc_walk *walk)
{
	const struct tc_cached_walk_host host = { .mappings = user_walk_of(walk)->ranges,
						  .size = TASK_SIZE_MAX - sizeof(u64),
						  .kind = TC_FRAME_USER,
						  .found_by = TC_FOUND_BY_TABLE };
	const struct tc_step *step;

	if (!user_access_begin(NULL, TASK_SIZE_MAX - 1))
		return NULL;
	step = tc_walk_cached(walk, &host, read_in_window, ranges_find_span);
	user_access_end();
	return step;
}

#define USER_WALK_OPS(reader, call_check, cached_walker)                            \
	{                                                                           \
		.read = (reader), .locate = locate, .read_register = read_register, \
		.follows_call = (call_check), .recover_address = recover_address,   \
		.walk_cached = (cached_walker)                                      \
	}

static const struct tc_walk_ops ops_64 = USER_WALK_OPS(read_64, follows_call, walk_cached);
static const struct tc_walk_ops ops_32 = USER_WALK_OPS(read_32, follows_call, NULL);
static const struct tc_walk_ops ops_unreadable = USER_WALK_OPS(read_nothing, NULL, NULL);

/* Threads that the kernel has made within a process, as for io_uring and vhost. */
#ifdef PF_USER_WORKER
#define WORKER_FLAGS (PF_IO_WORKER | PF_USER_WORKER)
#else
#define WORKER_FLAGS PF_IO_WORKER
#endif

static noinline bool nmi_came_within_entry_code(void)
{
	const struct tc_context *context = raw_cpu_read(lane_owner);

	return site_of(context)->kind == TC_SITE_PERF &&
	       !user_registers_are_saved(hit_of(context)->regs);
}

struct pt_regs *user_registers(void)
{
	const struct mm_struct *mm = current->mm;
	struct pt_regs *regs = task_pt_regs(current);

	if (unlikely(interrupted()))
		return interrupted()->has_user_regs ? &interrupted()->user_regs : NULL;
	if (!mm || current->flags & (PF_KTHREAD | WORKER_FLAGS))
		return NULL;
	if (unlikely(in_nmi()) && nmi_came_within_entry_code())
		return NULL;
	/*
	 * During exec the new memory comes first; its code's end is set just before the registers.
	 */
	if (current->in_execve && !mm->end_code)
		return NULL;
	return user_mode(regs) ? regs : NULL;
}

/* The main stack ends at its first stack pointer, and a thread's below its own control block. */
static struct tc_stack_span span_from(u64 sp)
{
	const u64 candidates[] = { current->mm->start_stack + sizeof(u64), user_thread_pointer() };
	struct tc_stack_span span = { .sp = sp, .top = U64_MAX };

	for (u32 i = 0; i < ARRAY_SIZE(candidates); i++)
		if (candidates[i] > sp)
			span.top = min(span.top, candidates[i]);
	return span;
}

static noinline const struct tc_snapshot *take_snapshot(struct user_walk *self,
							struct tc_walk_start *start)
{
	struct tc_snapshot *snapshot = raw_cpu_read(scratch_snapshot);
	struct tc_stack_span spans[2] = { span_from(start->sp) };
	u32 span_count = 1;
	u64 sp;

	assert_on_lane();
	if (__on_sig_stack(start->sp)) {
		spans[0].top = current->sas_ss_sp + current->sas_ss_size;
		if (find_interrupted_sp(&self->walk, spans[0], &sp))
			spans[span_count++] = span_from(sp);
	}
	start->is_sample = !start->in_system_call && (in_hardirq() || interrupted());
	tc_snapshot_take(snapshot, &self->walk, start, spans, span_count);
	snapshot->mappings = (void *)self->ranges;
	vdso_note_image(current->mm);
	return snapshot;
}

void user_stack_walk(struct tc_walk_result *result, struct tc_frame *frames, u32 max_depth)
{
	struct pt_regs *regs = user_registers();
	const struct uprobe_task *utask = current->utask;
	struct tc_walk_start start;
	struct user_walk self NOT_CLEARED;

	*result = (struct tc_walk_result){ .frames = frames,
					   .end = TC_END_NO_USER,
					   .flags = TC_STACK_USER };
	if (!regs)
		return;

	start = (struct tc_walk_start){
		.machine = machine_of(regs),
		.pc = instruction_pointer(regs),
		.sp = user_stack_pointer(regs),
		.stack_base = current->mm->start_stack,
		.address_bits = ADDRESS_BITS,
		.in_system_call = is_in_system_call(regs),
	};
	self.ranges = process_maps_ranges(current->mm);
	self.regs = regs;
	self.walk.ops = !may_read_user()		 ? &ops_unreadable :
			start.machine == TC_MACHINE_I386 ? &ops_32 :
							   &ops_64;
	self.walk.is_diverted = utask && utask->xol_vaddr;
	self.walk.steps = cached_steps();
	self.walk.frames = frames;
	self.walk.depth = 0;
	self.walk.max_depth = max_depth;

	pagefault_disable();
	result->end = tc_walk(&self.walk, &start);
	if (unlikely(result->end == TC_END_PENDING)) {
		if (self.walk.ops == &ops_unreadable)
			result->end = TC_END_UNREADABLE;
		else
			result->snapshot = take_snapshot(&self, &start);
	}
	pagefault_enable();

	result->depth = self.walk.depth;
	if (unlikely(!self.ranges))
		result->end = TC_END_NO_MAPPINGS;
}

static struct cpu_buffers scratch = CPU_BUFFERS_INIT(scratch_snapshot, TC_SNAPSHOT_MAX_SIZE);

static int start_walking(struct reason *why)
{
	int err = cpu_buffers_alloc(&scratch) ?: process_maps_start(why);

	if (err == -ENOMEM)
		refuse(why, err, "there is no memory for user stacks");
	if (err)
		cpu_buffers_free(&scratch);
	return err;
}

static void stop_walking(void)
{
	process_maps_stop();
	cpu_buffers_free(&scratch);
}

static DEFINE_SHARED(walking, start_walking, stop_walking);

int user_stacks_acquire(struct reason *why)
{
	might_sleep();
	return shared_acquire(&walking, why);
}

void user_stacks_release(void)
{
	shared_release(&walking);
}
