// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtime/globals/in_flight.h"

#include "runtime/exec/run.h"
#include "runtime/globals/aggregate.h"
#include "runtime/globals/array.h"
#include "runtime/globals/garbage.h"
#include "runtime/globals/overlay.h"

/*
 * Arrays are dropped whole where sparing some of their elements would take longer than a handler.
 */
#define MOST_SIFTED 2048

#define for_each_use(use, in_flight)                              \
	for (const struct tc_use *use = (in_flight)->locks->uses; \
	     use < (in_flight)->locks->uses + (in_flight)->locks->use_count; use++)

static bool is_in_flight(const struct tc_variable *variable)
{
	return variable->global->flags & TC_GLOBAL_IN_FLIGHT && variable->changes;
}

static bool is_by_thread(const struct tc_variable *variable)
{
	return variable->global->flags & TC_GLOBAL_BY_THREAD && !strcmp(variable->keys, "l");
}

int tc_in_flight_init(struct tc_program *program)
{
	struct tc_in_flight *in_flight;
	struct tc_lock_set *set;
	bool compares = false;
	u32 count = 0;

	might_sleep();
	for (u32 i = 0; i < program->variable_count; i++) {
		count += is_in_flight(&program->variables[i]);
		compares |= program->variables[i].global->flags & TC_GLOBAL_COMPARED;
	}
	if (!count && !compares)
		return 0;
	in_flight = program->in_flight = tc_program_alloc(
		program, sizeof(*in_flight) + (size_t)count * program->string_stride);
	set = in_flight ? in_flight->locks = tc_lock_set_new(program, count) : NULL;
	if (!set)
		return program->alloc_error;

	in_flight->is_by_thread = !compares;
	for (u32 i = 0; i < program->variable_count; i++) {
		struct tc_variable *variable = &program->variables[i];

		if (!is_in_flight(variable))
			continue;
		set->uses[set->use_count++] = (struct tc_use){ variable, TC_WRITES };
		in_flight->is_by_thread &= is_by_thread(variable);
	}
	tc_lock_set_finish(set, true);
	return 0;
}

void tc_in_flight_release(struct tc_program *program)
{
	if (program->in_flight)
		tc_free(program->in_flight->locks);
	tc_free(program->in_flight);
}

bool tc_handler_writes_in_flight(const struct tc_program *program, u32 number)
{
	const struct tc_routine *routine = &program->routines[number];
	const struct tc_lock_set *set = routine->locks ?: routine->report_locks;

	for (u32 i = 0; program->in_flight && i < set->use_count; i++)
		if (set->uses[i].access & (TC_ADDS | TC_WRITES) &&
		    is_in_flight(set->uses[i].variable))
			return true;
	return false;
}

/* A long, a string, or an array's clock. */
static void *begun_of(const struct tc_program *program, const struct tc_use *use)
{
	struct tc_in_flight *in_flight = program->in_flight;

	return in_flight->begun + (use - in_flight->locks->uses) * program->string_stride;
}

void tc_in_flight_note_begun(struct tc_program *program)
{
	for_each_use(use, program->in_flight)
	{
		const struct tc_variable *variable = use->variable;
		tc_word *begun = begun_of(program, use);

		if (!(variable->global->flags & TC_GLOBAL_KEEPS_BEGIN) || variable->shard)
			continue;
		if (variable->key_count)
			*begun = variable->clock;
		else if (variable->global->type == 'l')
			*begun = variable->value.number;
		else if (variable->global->type == 's')
			tc_string_put((char *)begun, variable->value.string);
	}
}

void tc_in_flight_invalidate(struct tc_program *program)
{
	WRITE_ONCE(program->in_flight->has_gaps, true);
	smp_store_release(&program->in_flight->is_stale, true);
}

/* These two return whether there was anything to drop. */
static bool drop_scalar(struct tc_lane *lane, struct tc_variable *scalar, const tc_word *begun)
{
	bool differs = true;

	if (scalar->shard) {
		tc_scalar_reset(lane, scalar);
	} else if (scalar->global->type == 'k') {
		differs = scalar->value.stack;
		tc_stack_assign(&scalar->value.stack, NULL);
	} else if (scalar->global->type == 's') {
		differs = tc_string_compare(scalar->value.string, (const char *)begun);
		tc_string_put(scalar->value.string, (const char *)begun);
	} else {
		differs = scalar->value.number != (s64)*begun;
		scalar->value.number = *begun;
	}
	scalar->overlay.is_opaque = true;
	return differs;
}

struct sieve {
	bool (*keeps_thread)(void *arg, s64 tid); /* or NULL */
	void *arg;
	u32 elements_left;
};

static bool drop_array(struct tc_lane *lane, struct tc_variable *array, u64 begun_clock,
		       struct sieve *sieve)
{
	u32 count = array->table.count;
	struct tc_element *element, *newer;

	if ((!begun_clock && !sieve->keeps_thread) || array->shard ||
	    count > sieve->elements_left) {
		if (count)
			tc_array_discard(lane, array);
		if (array->lower)
			tc_overlay_delete_all(lane, array);
		return count || array->lower;
	}
	sieve->elements_left -= count;
	for (element = array->oldest; element; element = newer) {
		newer = element->newer;
		if (element->written > begun_clock &&
		    !(sieve->keeps_thread && sieve->keeps_thread(sieve->arg, element->key[0])))
			tc_array_remove(lane, array, element);
	}
	return array->table.count != count;
}

/* Under the locks. An array cannot be filtered while a report has its elements. */
static bool drop(struct tc_lane *lane, struct sieve sieve)
{
	struct tc_program *program = lane->context.program;
	bool has_dropped = false;

	for_each_use(use,
		     program->in_flight) if (use->variable->key_count && use->variable->lower &&
					     (sieve.keeps_thread ||
					      *(tc_word *)begun_of(program, use))) return false;
	/* A miss that comes after this is concurrent with whatever waits for the locks. */
	if (!sieve.keeps_thread && !xchg(&program->in_flight->is_stale, false))
		return true;

	sieve.elements_left = MOST_SIFTED;
	for_each_use(use, program->in_flight)
	{
		const tc_word *begun = begun_of(program, use);

		has_dropped |= use->variable->key_count ?
				       drop_array(lane, use->variable, *begun, &sieve) :
				       drop_scalar(lane, use->variable, begun);
	}
	WRITE_ONCE(program->in_flight->drops, program->in_flight->drops + has_dropped);
	return true;
}

static bool lock(struct tc_lane *lane)
{
	struct tc_in_flight *in_flight = lane->context.program->in_flight;

	if (!READ_ONCE(in_flight->has_gaps))
		WRITE_ONCE(in_flight->has_gaps, true);
	return tc_lock_rest(lane, in_flight->locks, 0) == TC_RESULT_DONE;
}

static bool lock_and_drop(struct tc_lane *lane, struct sieve sieve)
{
	bool is_done;

	if (!lock(lane))
		return false;
	is_done = drop(lane, sieve);
	tc_unlock_all(lane, lane->context.program->in_flight->locks);
	return is_done;
}

bool tc_in_flight_settle(struct tc_context *context)
{
	return likely(!smp_load_acquire(&context->program->in_flight->is_stale)) ||
	       lock_and_drop(tc_lane_of(context), (struct sieve){});
}

bool tc_in_flight_drop_threads(struct tc_context *context, bool (*keeps)(void *arg, s64 tid),
			       void *arg)
{
	return lock_and_drop(tc_lane_of(context),
			     (struct sieve){ .keeps_thread = keeps, .arg = arg });
}

bool tc_in_flight_drop_thread(struct tc_context *context, s64 tid)
{
	struct tc_in_flight *in_flight = context->program->in_flight;
	struct tc_lane *lane = tc_lane_of(context);
	bool is_done;

	if (!lock(lane))
		return false;
	lane->values[0].number = tid;
	for_each_use(use, in_flight) tc_array_delete(lane, use->variable, 0);
	tc_unlock_all(lane, in_flight->locks);
	/* Beside a dump, deleting takes memory. */
	is_done = !lane->failure;
	lane->failure = TC_FAILURE_NONE;
	return is_done;
}

static bool is_present(struct tc_lane *lane, struct tc_variable *variable)
{
	if (variable->key_count)
		return tc_array_has(lane, variable, 0);
	return variable->global->type == 's' ? *variable->value.string :
					       variable->value.number != 0;
}

void tc_expect_element(struct tc_lane *lane, struct tc_variable *variable)
{
	if (lane->is_unpaired || is_present(lane, variable))
		return;
	lane->is_unpaired = true;
	tc_atomic_add(&lane->context.program->in_flight->unpaired, 1);
}

s64 tc_gauge_increase(struct tc_lane *lane, struct tc_variable *gauge, s64 amount)
{
	/* What a report leaves of it is not known until that has ended. */
	if (amount < 0 && (!gauge->lower || gauge->overlay.is_readable)) {
		s64 level = gauge->key_count ? tc_array_get(lane, gauge) : gauge->value.number;

		if (level <= 0)
			return level;
		amount = max_t(s64, amount, -level);
	}
	if (gauge->key_count)
		return tc_array_increase(lane, gauge, amount);
	return gauge->value.number = (u64)gauge->value.number + amount;
}
