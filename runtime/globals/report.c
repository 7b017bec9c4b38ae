// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Preemptible handlers. One starts like any other, with interrupts off and its locks held, and most
 * end so. One that takes long is suspended before an instruction, with its frames left in the
 * report lane. It leaves an overlay to the other handlers, and the host resumes it in a thread.
 */
#include "runtime/globals/report.h"

#include "runtime/exec/run.h"
#include "runtime/globals/overlay.h"

enum tc_result tc_report_begin(struct tc_lane *lane, const struct tc_lock_set *set)
{
	struct tc_program *program = lane->context.program;
	enum tc_result result = tc_lock_rest(lane, set, 0);

	if (result != TC_RESULT_DONE || lane->context.lane != tc_report_lane(program))
		return result;
	lane->can_suspend = true;
	WRITE_ONCE(program->report_is_awaited, false);
	WRITE_ONCE(program->report_locks, set);
	return result;
}

void tc_report_unlock(struct tc_lane *lane, const struct tc_lock_set *set)
{
	if (lane->can_suspend)
		WRITE_ONCE(lane->context.program->report_locks, NULL);
	lane->can_suspend = false;
	if (lane->failure == TC_FAILURE_SUSPEND) {
		lane->failure = TC_FAILURE_NONE;
		tc_overlay_begin(lane, set);
	}
	tc_unlock_all(lane, set);
}

unsigned int tc_run_preemptible(const void *context, const void *argument)
{
	const struct tc_routine *routine = argument;
	struct tc_lane *lane = (struct tc_lane *)context;
	enum tc_result result = tc_report_begin(lane, routine->report_locks);

	if (result != TC_RESULT_DONE)
		return result;
	result = tc_run_from(lane, routine->first_continuation);
	tc_report_unlock(lane, routine->report_locks);
	return result;
}

enum tc_result tc_handler_resume(struct tc_context *context)
{
	struct tc_lane *lane = tc_lane_of(context);
	enum tc_result result;

	lockdep_assert(context->lane == tc_report_lane(context->program));
	context->may_sleep = true;
	lane->fuel = TC_FUEL;
	result = tc_run_from(lane, lane->continuation);
	tc_overlay_end(lane);
	if (lane->failure)
		result = tc_report_failure(lane);
	context->may_sleep = false;
	return result;
}

bool tc_handler_is_preemptible(const struct tc_native *handler)
{
	return handler->entry == tc_run_preemptible;
}

u32 tc_handler_needs(const struct tc_native *handler)
{
	return ((const struct tc_routine *)handler->argument)->needs;
}
