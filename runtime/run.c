// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtime/run.h"

#include "runtime/output.h"

#define ACTIONS_BETWEEN_YIELDS 4096
#define CREDIT_PER_ELEMENT 16
#define MAX_STEPS (16U << 20)
#define MAX_CREDIT 100000
#define MAX_CREDIT_EXTENDED 1000000
#define MAX_CREDIT_INTERRUPTIBLE 50000000

unsigned int tc_run_pieces(const void *context, const void *argument)
{
	const struct tc_routine *routine = argument;
	struct tc_lane *lane = (struct tc_lane *)context;
	const struct tc_program *program = lane->context.program;
	u32 next = routine->first_continuation;

	do {
		u32 piece = program->piece_of[TC_CONTINUATION_INSN(next)];

		lane->continuation = next;
		next = tc_handler_run(&program->pieces[piece], &lane->context);
	} while (TC_IS_CONTINUATION(next));
	return next;
}

static u32 action_limit(const struct tc_context *context)
{
	const struct tc_limits *limits = &context->program->limits;

	return context->may_sleep ? limits->max_action_interruptible : limits->max_action;
}

static void draw_fuel(struct tc_lane *lane)
{
	u64 drawn = min_t(u64, lane->actions_left, ACTIONS_BETWEEN_YIELDS);

	lane->actions_left -= drawn;
	lane->fuel += drawn;
}

void tc_start_budget(struct tc_lane *lane)
{
	lane->fuel = 0;
	lane->steps = 0;
	lane->actions_left = action_limit(&lane->context);
	lane->credit_left = lane->context.may_sleep ? MAX_CREDIT_INTERRUPTIBLE : MAX_CREDIT;
	draw_fuel(lane);
}

void tc_extend_budget(struct tc_lane *lane)
{
	const struct tc_limits *limits = &lane->context.program->limits;

	if (limits->max_action_interruptible > limits->max_action)
		lane->actions_left += limits->max_action_interruptible - limits->max_action;
	lane->credit_left = MAX_CREDIT_EXTENDED;
}

void tc_credit_elements(struct tc_lane *lane, u64 count)
{
	u64 credit = min_t(u64, count * CREDIT_PER_ELEMENT, lane->credit_left);

	if (!lane->context.program->default_actions)
		return;
	lane->credit_left -= credit;
	lane->actions_left += credit;
}

/* A loop of few turns can still keep interrupts off for minutes, if each sorts a large array. */
void tc_note_long_work(struct tc_lane *lane)
{
	if (lane->context.may_sleep) {
		tc_yield();
	} else if (lane->steps >= MAX_STEPS && lane->context.program->default_actions) {
		lane->fuel = 0;
		lane->actions_left = 0;
		lane->credit_left = 0;
	}
}

void tc_refuel(struct tc_lane *lane)
{
	if (!lane->actions_left) {
		tc_raise(&lane->context,
			 "MAXACTION exceeded: too much work for a limit of %u actions",
			 action_limit(&lane->context));
		lane->failure = TC_FAILURE_FATAL;
		return;
	}
	draw_fuel(lane);
	if (lane->context.may_sleep)
		tc_yield();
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

	if (lane->failure)
		return;
	lane->failure = TC_FAILURE_ERROR;
	lane->failure_position = TC_MAX_POSITION;
	va_start(arguments, format);
	vsnprintf(lane->message, max_t(u32, context->string_size, TC_MESSAGE_SIZE), format,
		  arguments);
	va_end(arguments);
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
	bool is_error = lane->failure != TC_FAILURE_ABORT;

	lane->failure = TC_FAILURE_NONE;
	if (!is_error)
		return TC_RESULT_DONE;
	if (!tc_host_tells_error(&lane->context))
		return TC_RESULT_ERROR;
	/* The message need not be lost along with what the hit printed. */
	if (lane->context.is_losing_output)
		tc_output_finish(&lane->context);
	tc_output_message(&lane->context, TC_RECORD_ERROR, lane->failure_position, lane->message);
	return TC_RESULT_ERROR;
}
