// SPDX-License-Identifier: GPL-2.0-or-later
/* Built-ins that report, fail, or hold output back. */
#include "runtime/builtins/core.h"
#include "runtime/exec/output.h"
#include "runtime/exec/run.h"

#define SETTLE_COST 25

struct tc_speculation {
	struct tc_speculation *next;
	s64 id;
	u32 length;
	char text[];
};

void tc_builtin_error(struct tc_context *context, const char *message)
{
	tc_raise(context, "%s", message);
}

void tc_builtin_abort(struct tc_context *context)
{
	tc_lane_of(context)->failure = TC_FAILURE_ABORT;
}

void tc_builtin_warn(struct tc_context *context, const char *message)
{
	tc_output_message(context, TC_RECORD_WARNING, 0, message);
}

void tc_builtin_system(struct tc_context *context, const char *command)
{
	tc_output_message(context, TC_RECORD_SYSTEM, 0, command);
}

void tc_builtin_switch_file(struct tc_context *context)
{
	tc_output_reserve(context, TC_RECORD_SWITCH_FILE, 0, sizeof(struct tc_record));
}

void tc_builtin_flight_recorder_dump(struct tc_context *context)
{
	tc_output_reserve(context, TC_RECORD_RELEASE, 0, sizeof(struct tc_record));
}

void tc_builtin_speculate(struct tc_context *context, s64 id, const char *text)
{
	struct tc_program *program = context->program;
	u32 length = strlen(text);
	struct tc_speculation *held = tc_pool_take(context, sizeof(*held) + length);

	if (!held)
		return;
	held->id = id;
	held->length = length;
	memcpy(held->text, text, length);
	*(program->speculations ? &program->last_speculation->next : &program->speculations) = held;
	program->last_speculation = held;
}

static void settle(struct tc_context *context, s64 id, bool print)
{
	struct tc_speculation **at = &context->program->speculations, *held;
	struct tc_speculation *previous = NULL;

	while ((held = *at) && tc_spend(tc_lane_of(context), SETTLE_COST)) {
		if (held->id != id) {
			previous = held;
			at = &held->next;
			continue;
		}
		if (print)
			tc_output_text(context, held->text, held->length);
		tc_charge(tc_lane_of(context), 8 * SETTLE_COST + held->length);
		*at = held->next;
		if (!held->next)
			context->program->last_speculation = previous;
		tc_pool_free(context, held, sizeof(*held) + held->length);
	}
}

void tc_builtin_commit(struct tc_context *context, s64 id)
{
	settle(context, id, true);
}

void tc_builtin_discard(struct tc_context *context, s64 id)
{
	settle(context, id, false);
}
