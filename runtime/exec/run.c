// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtime/exec/run.h"

#include "runtime/exec/output.h"
#include "runtime/exec/string.h"

#define CREDIT_PER_ELEMENT 16
#define MAX_CREDIT 100000
#define MAX_CREDIT_INTERRUPTIBLE 50000000

#define RAISE_COST 1500 /* with the page fault that may be its cause */

enum tc_result tc_run_from(struct tc_lane *lane, u32 next)
{
	const struct tc_program *program = lane->context.program;

	do {
		u32 piece = program->piece_of[TC_CONTINUATION_INSN(next)];

		lane->continuation = next;
		next = tc_handler_run(&program->pieces[piece], &lane->context);
	} while (TC_IS_CONTINUATION(next));
	return next;
}

unsigned int tc_run_pieces(const void *context, const void *argument)
{
	const struct tc_routine *routine = argument;

	return tc_run_from((struct tc_lane *)context, routine->first_continuation);
}

static u32 action_limit(const struct tc_context *context)
{
	const struct tc_limits *limits = &context->program->limits;

	return context->is_control ? limits->max_action_interruptible : limits->max_action;
}

void tc_start_budget(struct tc_lane *lane, u64 cost)
{
	const struct tc_context *context = &lane->context;

	lane->fuel = TC_FUEL - cost;
	lane->work = 0;
	lane->actions_left = action_limit(context);
	lane->credit_left = context->lane < tc_report_lane(context->program) ?
				    MAX_CREDIT :
				    MAX_CREDIT_INTERRUPTIBLE;
}

void tc_extend_budget(struct tc_lane *lane)
{
	const struct tc_limits *limits = &lane->context.program->limits;

	if (limits->max_action_interruptible > limits->max_action)
		lane->actions_left += limits->max_action_interruptible - limits->max_action;
}

void tc_credit_elements(struct tc_lane *lane, u64 count)
{
	u64 credit = min_t(u64, count * CREDIT_PER_ELEMENT, lane->credit_left);

	if (!lane->context.program->default_actions)
		return;
	lane->credit_left -= credit;
	lane->actions_left += credit;
}

void tc_pause(struct tc_context *context)
{
	lockdep_assert(context->may_sleep);
	tc_host_preempt_enable(context);
	tc_yield();
	tc_host_preempt_disable(context);
}

void tc_pause_if_due(struct tc_lane *lane)
{
	if (lane->fuel >= 0 || !lane->context.may_sleep)
		return;
	lane->fuel = TC_FUEL;
	tc_pause(&lane->context);
}

static bool must_suspend(const struct tc_lane *lane)
{
	return lane->work > TC_MAX_ATOMIC_WORK ||
	       READ_ONCE(lane->context.program->report_is_awaited);
}

u64 tc_refuel(struct tc_lane *lane)
{
	struct tc_context *context = &lane->context;

	if (lane->failure)
		return false;
	lane->work += TC_FUEL - lane->fuel;
	lane->fuel = TC_FUEL;

	if (context->may_sleep) {
		tc_pause(context);
		if (tc_host_is_cancelled(context))
			tc_fail(lane, TC_FAILURE_ABORT);
	} else if (lane->can_suspend) {
		if (must_suspend(lane))
			tc_fail(lane, TC_FAILURE_SUSPEND);
	} else if (lane->work > TC_MAX_ATOMIC_WORK && !context->program->has_no_work_limit) {
		tc_raise(
			context,
			"too much work with interrupts off; do it in a timer, procfs or end probe");
		lane->failure = TC_FAILURE_FATAL;
	}
	if (lane->failure)
		lane->fuel = -1;
	return !lane->failure;
}

void tc_charge_string(struct tc_lane *lane, const char *string, u64 cost_per_byte)
{
	tc_charge(lane, tc_string_words(string) * (TC_MEASURE_COST + sizeof(u64) * cost_per_byte));
}

void tc_clear_slots(char *first, u64 count, u64 stride)
{
	for (; count--; first += stride)
		*(u64 *)first = 0;
}

void tc_raise(struct tc_context *context, const char *format, ...)
{
	struct tc_lane *lane = tc_lane_of(context);
	va_list arguments;
	int length;

	if (lane->failure)
		return;
	lane->failure = TC_FAILURE_ERROR;
	lane->failure_position = TC_MAX_POSITION;
	lane->is_starved = false;
	va_start(arguments, format);
	length = vsnprintf(lane->message, max_t(u32, context->string_size, TC_MESSAGE_SIZE), format,
			   arguments);
	va_end(arguments);
	tc_charge(lane, RAISE_COST + 12 * length);
}

void tc_fail_actions(struct tc_lane *lane)
{
	tc_raise(&lane->context, "MAXACTION exceeded: too much work for a limit of %u actions",
		 action_limit(&lane->context));
	lane->failure = TC_FAILURE_FATAL;
}

void tc_fail_division(struct tc_lane *lane)
{
	tc_raise(&lane->context, "division by 0");
}

void tc_fail_nesting(struct tc_lane *lane)
{
	tc_raise(&lane->context, "MAXNESTING exceeded: calls are nested more than %u deep",
		 lane->context.program->limits.max_nesting);
}

void tc_fail_declined(struct tc_lane *lane)
{
	tc_raise(&lane->context, "all functions exhausted: each overload ran 'next'");
}

void tc_fail_wrong_lane(struct tc_lane *lane)
{
	tc_raise(&lane->context, "this handler is only for begin, end and error probes");
}

u64 tc_catch(struct tc_lane *lane)
{
	if (lane->failure != TC_FAILURE_ERROR)
		return false;
	lane->failure = TC_FAILURE_NONE;
	return true;
}

void tc_caught(struct tc_lane *lane, char *to)
{
	struct tc_sink sink = TC_SINK(to, lane->context.string_size);

	tc_sink_add(&sink, lane->message, strlen(lane->message));
	tc_sink_end(&sink);
}

void tc_note_position(struct tc_lane *lane, u64 position)
{
	if (lane->failure_position == TC_MAX_POSITION)
		lane->failure_position = position;
}

u64 tc_report_failure(struct tc_lane *lane)
{
	enum tc_failure failure = lane->failure;
	enum tc_result result = lane->is_starved ? TC_RESULT_STARVED : TC_RESULT_ERROR;

	lane->failure = TC_FAILURE_NONE;
	if (failure == TC_FAILURE_ABORT)
		return TC_RESULT_DONE;
	if (failure == TC_FAILURE_TIMEOUT)
		return TC_RESULT_CUT_SHORT;
	/* Such as reading through a pointer that was dropped. */
	if (failure == TC_FAILURE_ERROR && lane->is_unpaired && !lane->is_starved &&
	    lane->context.lane < tc_report_lane(lane->context.program)) {
		tc_output_withdraw(lane);
		return TC_RESULT_DONE;
	}
	if (!tc_host_reports_error(&lane->context, result))
		return result;
	/* The message need not be lost along with what the hit printed. */
	if (lane->context.is_losing_output)
		tc_output_finish(&lane->context);
	tc_output_message(&lane->context, TC_RECORD_ERROR, lane->failure_position, lane->message);
	return result;
}
