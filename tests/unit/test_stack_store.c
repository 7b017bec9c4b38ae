// SPDX-License-Identifier: GPL-2.0-or-later
/* Interning and reclaiming stacks. */
#include <pthread.h>
#include <setjmp.h>

#include "tests/unit/support/machine.h"

#include <cmocka.h>

#include "runtime/globals/stack_store.h"
#include "runtime/load/program.h"

enum { STACKS = 3000, THREADS = 4 };

static struct tc_stack_store store;
static struct tc_program *program;

static int setup(void **state)
{
	machine_setup(state);

	struct machine *m = *state;
	machine_function(m, "", 'v', TC_FUNCTION_HANDLER);
	machine_load(m);
	program = m->program;
	/* The control lane fills the pool as it goes, and leaves a reserve. */
	tc_pool_alloc(tc_program_context(program, MACHINE_CONTROL_LANE), 64);
	tc_pool_refill(tc_program_context(program, 0)->pool);
	return tc_stack_store_init(&store, 0, 1);
}

static int teardown(void **state)
{
	tc_stack_store_release(&store);
	return machine_teardown(state);
}

static struct tc_stack *intern(u32 lane, u64 pc, u32 mapped, bool *is_new)
{
	const struct tc_frame frames[] = { { .pc = pc, .id = mapped, .kind = TC_FRAME_USER },
					   { .pc = 1 } };
	const struct tc_walk_result trace = { .frames = frames, .depth = ARRAY_SIZE(frames) };

	return tc_stack_store_intern(&store, tc_program_context(program, lane), &trace, is_new);
}

static void one_address_in_two_places_is_two_stacks(void **state)
{
	bool is_new;
	struct tc_stack *first = intern(0, 100, 2, &is_new);

	assert_true(is_new);
	assert_ptr_equal(intern(1, 100, 2, &is_new), first);
	assert_false(is_new);
	assert_ptr_not_equal(intern(0, 100, 3, &is_new), first);
	assert_ptr_equal(tc_stack_store_find_serial(&store, first->data.serial), first);
}

static struct tc_stack *seen[THREADS][STACKS];

static void *intern_all(void *arg)
{
	struct tc_stack *(*row)[STACKS] = arg;
	bool is_new;

	for (u32 i = 0; i < STACKS; i++)
		(*row)[i] = intern(row - seen, i, 2, &is_new);
	return NULL;
}

static void lanes_that_race_agree(void **state)
{
	pthread_t threads[THREADS];

	for (u32 i = 0; i < THREADS; i++)
		assert_int_equal(pthread_create(&threads[i], NULL, intern_all, &seen[i]), 0);
	for (u32 i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);

	assert_int_equal(atomic_read(&store.count), STACKS);
	for (u32 i = 1; i < THREADS; i++)
		assert_memory_equal(seen[i], seen[0], sizeof(seen[0]));
}

static void age(struct tc_stack *stack, void *arg)
{
	tc_stack_age(stack);
}

static void only_what_stayed_idle_is_reclaimed(void **state)
{
	enum { KEPT, WALKED_AGAIN, STORED_AND_DELETED, IDLE, KINDS };
	u32 freed = 0;
	bool is_new;

	intern_all(&seen[0]);
	for (u32 i = KEPT; i < STACKS; i += KINDS)
		tc_stack_get(seen[0][i]);
	tc_stack_store_for_each(&store, age, NULL);
	for (u32 i = 0; i < STACKS; i += KINDS) {
		intern(0, i + WALKED_AGAIN, 2, &is_new);
		tc_stack_get(seen[0][i + STORED_AND_DELETED]);
		tc_stack_put(seen[0][i + STORED_AND_DELETED]);
	}

	for (struct tc_stack *dead = tc_stack_store_unlink_idle(&store), *next; dead; dead = next) {
		next = dead->next_listed;
		assert_int_equal(dead->data.frames[0].pc % KINDS, IDLE);
		tc_stack_free(tc_program_context(program, 0), dead);
		freed++;
	}
	assert_int_equal(freed, STACKS / KINDS);
	for (u32 i = 0; i < STACKS; i++) {
		assert_non_null(intern(0, i, 2, &is_new));
		assert_int_equal(is_new, i % KINDS == IDLE);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(one_address_in_two_places_is_two_stacks, setup,
						teardown),
		cmocka_unit_test_setup_teardown(lanes_that_race_agree, setup, teardown),
		cmocka_unit_test_setup_teardown(only_what_stayed_idle_is_reclaimed, setup,
						teardown),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
