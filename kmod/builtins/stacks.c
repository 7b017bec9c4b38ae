// SPDX-License-Identifier: GPL-2.0-or-later
/* Built-ins that take, parse and print stacks. */
#include "kmod/builtins/stacks.h"

#include <linux/ctype.h>

#include "kmod/builtins/address_space.h"
#include "kmod/unwind/kernel_stack.h"
#include "kmod/unwind/stack_owner.h"
#include "kmod/unwind/stacks.h"
#include "kmod/unwind/user_stack.h"
#include "runtime/exec/host.h"
#include "runtime/exec/run.h"
#include "runtime/lower/cost.h"

static struct tc_stack *intern(struct tc_context *context, const struct tc_walk_result *result)
{
	tc_charge(tc_lane_of(context), tc_stack_cost(result->depth));
	return stacks_intern(context, result);
}

static struct tc_stack *require(struct tc_context *context, struct tc_stack *stack)
{
	if (unlikely(!stack))
		tc_raise_no_memory(context);
	return stack;
}

static struct tc_stack *require_own(struct tc_context *context, struct tc_stack *stack)
{
	return require(context, stack_taken_from(context, stack, context->task));
}

struct tc_stack *take_kernel_stack(struct tc_context *context)
{
	struct tc_walk_result result;

	kernel_stack_of_hit(&result, stacks_scratch(context),
			    stacks_of(slot_of_context(context))->max_depth, context);
	return intern(context, &result);
}

struct tc_stack *tc_builtin_kernel_stack(struct tc_context *context)
{
	return require_own(context, unlikely(interrupted()) ? interrupted()->kernel_stack :
							      take_kernel_stack(context));
}

/* A script can pass any number, so it counts only if the kernel knows a task at that address. */
static struct task_struct *checked_task(s64 address)
{
	struct task_struct *task = (struct task_struct *)address;
	pid_t pid;

	if (get_kernel_nofault(pid, &task->pid) || pid <= 0)
		return NULL;
	return pid_task(find_pid_ns(pid, &init_pid_ns), PIDTYPE_PID) == task ? task : NULL;
}

struct tc_stack *tc_builtin_task_stack(struct tc_context *context, s64 address)
{
	struct stacks *stacks = stacks_of(slot_of_context(context));
	struct tc_stack_owner owner;
	struct tc_stack *stack;
	struct task_struct *task;
	struct tc_walk_result result;

	if (address == (long)context->task)
		return tc_builtin_kernel_stack(context);

	rcu_read_lock();
	task = checked_task(address);
	if (task) {
		kernel_stack_of_task(&result, stacks_scratch(context), stacks->max_depth, task);
		owner = stack_owner_of(task);
	}
	rcu_read_unlock();

	if (task) {
		stack = require(context, intern(context, &result));
		if (stack)
			stack_add_owner(stack, &owner);
		return stack;
	}
	tc_raise(context, "there is no task at 0x%llx", address);
	return NULL;
}

static __always_inline struct tc_stack *intern_user(struct tc_context *context,
						    struct tc_walk_result *result, bool normalize)
{
	tc_charge(tc_lane_of(context), tc_stack_cost(result->depth));
	return normalize ? stacks_intern_normalized(context, result) :
			   stacks_intern(context, result);
}

static noinline struct tc_stack *intern_pending(struct tc_context *context,
						struct tc_walk_result *result, bool normalize)
{
	struct slot *slot = slot_of_context(context);

	tc_charge(tc_lane_of(context), TC_SNAPSHOT_WORD_COST * result->snapshot->count);
	/* Pending stacks leave half of the memory to the script. */
	if (atomic64_read(&stacks_of(slot)->snapshot_bytes) < slot->config.limits.memory_max / 2) {
		struct tc_stack *stack = normalize ? stacks_intern_normalized(context, result) :
						     stacks_intern(context, result);

		if (stack)
			return stack;
	}
	result->snapshot = NULL;
	result->end = TC_END_NO_MEMORY;
	return intern_user(context, result, normalize);
}

static __always_inline struct tc_stack *walk_user_stack(struct tc_context *context, bool normalize)
{
	struct slot *slot = slot_of_context(context);
	struct tc_walk_result result;

	/* The control lane is a kernel thread, which has no user stack to walk. */
	user_stack_walk(&result, stacks_scratch(context), stacks_of(slot)->max_depth);
	if (unlikely(result.snapshot))
		return intern_pending(context, &result, normalize);
	if (unlikely(result.end == TC_END_NO_MAPPINGS))
		slot_defer(slot, DEFER_REPAIR_MAPS);
	return intern_user(context, &result, normalize);
}

struct tc_stack *take_user_stack(struct tc_context *context)
{
	return walk_user_stack(context, false);
}

struct tc_stack *tc_builtin_user_stack(struct tc_context *context)
{
	return require_own(context, unlikely(interrupted()) ? interrupted()->user_stack :
							      take_user_stack(context));
}

/* snapshot is that of a pending stack. */
static noinline struct tc_stack *intern_again(struct tc_context *context, struct tc_stack *stack,
					      const struct tc_snapshot *snapshot)
{
	struct tc_walk_result result = { .frames = stacks_scratch(context),
					 .depth = stack->data.depth,
					 .end = READ_ONCE(stack->data.end),
					 .flags = stack->data.flags };
	struct tc_stack *normalized;

	memcpy(result.frames, stack->data.frames, result.depth * sizeof(*result.frames));
	if (result.end == TC_END_PENDING) {
		result.snapshot = snapshot;
		return intern_pending(context, &result, true);
	}
	normalized = intern_user(context, &result, true);
	if (normalized && !cmpxchg(&stack->normalized, NULL, normalized))
		tc_stack_get(normalized);
	return normalized;
}

struct tc_stack *tc_builtin_stack_normalize(struct tc_context *context, struct tc_stack *stack)
{
	const struct tc_snapshot *snapshot;
	struct tc_stack *normalized;

	if (!stack || stack->data.flags != TC_STACK_USER)
		return stack;
	/* A stack loses its snapshot only after it has been resolved or given up. */
	snapshot = smp_load_acquire(&stack->snapshot);
	stack = tc_stack_current(stack);
	normalized = smp_load_acquire(&stack->normalized) ?: intern_again(context, stack, snapshot);
	if (normalized && stack_is_new_owner(normalized, READ_ONCE(stack->owner.process)))
		stack_add_owner(normalized, &stack->owner);
	return require(context, normalized);
}

struct tc_stack *tc_builtin_normalized_user_stack(struct tc_context *context)
{
	if (unlikely(interrupted()))
		return tc_builtin_stack_normalize(context, tc_builtin_user_stack(context));
	return require_own(context, walk_user_stack(context, true));
}

/* Reads the next hex number, and returns the rest; or NULL if there is none. */
static const char *next_address(const char *text, u64 *ret)
{
	text = skip_spaces(text);
	if (text[0] == '0' && tolower(text[1]) == 'x')
		text += 2;
	if (!isxdigit(*text))
		return NULL;
	for (*ret = 0; isxdigit(*text); text++)
		*ret = *ret << 4 | (isdigit(*text) ? *text - '0' : tolower(*text) - 'a' + 10);
	return text;
}

static struct tc_stack *parse(struct tc_context *context, const char *text, bool is_user)
{
	struct stacks *stacks = stacks_of(slot_of_context(context));
	struct tc_frame *frames = stacks_scratch(context);
	struct tc_walk_result result = { .frames = frames,
					 .end = TC_END_FROM_TEXT,
					 .flags = is_user ? TC_STACK_USER : 0 };
	const struct ranges *ranges;
	u64 pc;

	rcu_read_lock();
	ranges = script_ranges(context, is_user);
	for (; result.depth < stacks->max_depth && (text = next_address(text, &pc)); result.depth++)
		frames[result.depth] =
			ranges_frame(ranges, pc, result.depth > 0, TC_FOUND_BY_SCRIPT);
	rcu_read_unlock();
	if (!result.depth)
		return NULL;
	/* A report's text may be of any process, and an event's is taken to be of its own. */
	if (context->lane >= tc_report_lane(context->program))
		return require(context, intern(context, &result));
	return require_own(context, intern(context, &result));
}

struct tc_stack *tc_builtin_kernel_stack_parse(struct tc_context *context, const char *text)
{
	return parse(context, text, false);
}

struct tc_stack *tc_builtin_user_stack_parse(struct tc_context *context, const char *text)
{
	return parse(context, text, true);
}

void tc_builtin_stack_print(struct tc_context *context, struct tc_stack *given, s64 style)
{
	struct tc_stack *stack = tc_stack_current(given);
	struct tc_stack_record *record = tc_output_reserve(
		context, TC_RECORD_STACK, (u64)style < TC_STYLE_COUNT ? style : TC_STYLE_FULL,
		offsetof(struct tc_stack_record, stack) + tc_stack_data_size(stack));

	if (!record)
		return;
	tc_charge(tc_lane_of(context), tc_stack_data_size(stack));
	stack_describe_owner(context, given, record);
	tc_stack_write(stack, &record->stack);
}

s64 tc_builtin_stack_address(struct tc_context *context, struct tc_stack *stack, s64 index)
{
	const struct tc_stack_data *data;

	/* The frames that a pending stack has are final. */
	data = stack && (u64)index < stack->data.depth ? &stack->data :
							 read_stack_data(context, stack);
	return (u64)index < data->depth ? data->frames[index].pc : 0;
}
