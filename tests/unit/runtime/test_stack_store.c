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
	struct tc_frame frames[] = { { .pc = pc, .id = mapped, .kind = TC_FRAME_USER },
				     { .pc = 1 } };
	const struct tc_walk_result trace = { .frames = frames, .depth = ARRAY_SIZE(frames) };

	return tc_stack_store_intern(&store, tc_program_context(program, lane), &trace, is_new);
}

static void one_address_in_two_objects_is_two_stacks(void **state)
{
	bool is_new;
	struct tc_stack *first = intern(0, 100, 2, &is_new);

	assert_true(is_new);
	assert_ptr_equal(intern(1, 100, 2, &is_new), first);
	assert_false(is_new);
	assert_ptr_not_equal(intern(0, 100, 3, &is_new), first);
	assert_ptr_equal(tc_stack_store_find_serial(&store, first->data.serial), first);
}

/* A call in compiled code that is loaded at base, from generated code. */
static struct tc_stack *intern_loaded_at(u64 base, u32 offset, u32 generation, u32 flags)
{
	struct tc_frame frames[] = {
		{ .pc = base + offset, .offset = offset, .id = 2, .kind = TC_FRAME_USER },
		{ .pc = 0x7f0000001000,
		  .offset = 0x1000,
		  .id = generation,
		  .kind = TC_FRAME_GENERATED },
		{ .pc = base + 8, .offset = 8, .id = 2, .kind = TC_FRAME_USER },
	};
	const struct tc_walk_result found = { .frames = frames,
					      .depth = ARRAY_SIZE(frames),
					      .flags = flags };
	bool is_new;
	struct tc_stack *stack =
		tc_stack_store_intern(&store, tc_program_context(program, 0), &found, &is_new);

	if (flags & TC_STACK_NORMALIZED)
		assert_ptr_equal(tc_stack_store_find_normalized(&store, &found), stack);
	return stack;
}

static void assert_written_addresses(struct tc_stack *stack, u64 innermost, u64 outermost)
{
	struct tc_stack_data *data = test_malloc(tc_stack_data_size(stack));

	tc_stack_write(stack, data);
	assert_int_equal(data->frames[0].pc, innermost);
	assert_int_equal(data->frames[1].pc, 0x7f0000001000);
	assert_int_equal(data->frames[2].pc, outermost);
	test_free(data);
}

static void a_normalized_stack_is_one_at_any_address(void **state)
{
	const u32 flags = TC_STACK_USER | TC_STACK_NORMALIZED;
	struct tc_stack *stack = intern_loaded_at(0x5000, 0x10, 1, flags);

	assert_ptr_equal(intern_loaded_at(0x5000, 0x10, 1, flags), stack);
	assert_ptr_not_equal(intern_loaded_at(0x6000, 0x11, 1, flags), stack);
	assert_ptr_not_equal(intern_loaded_at(0x6000, 0x10, 2, flags), stack);
	assert_written_addresses(stack, 0x5010, 0x5008);

	for (u64 base = 0x6000; base < 0x1000000; base += 0x1000)
		assert_ptr_equal(intern_loaded_at(base, 0x10, 1, flags), stack);
	assert_int_equal(atomic_read(&store.count), 3);
	assert_true(stack->data.is_relative);
	assert_written_addresses(stack, 0x10, 0x8);
}

static void other_stacks_keep_their_addresses(void **state)
{
	struct tc_stack *normalized =
		intern_loaded_at(0x5000, 0x10, 1, TC_STACK_USER | TC_STACK_NORMALIZED);

	assert_written_addresses(intern_loaded_at(0x6000, 0x10, 1, TC_STACK_USER), 0x6010, 0x6008);
	assert_written_addresses(intern_loaded_at(0x7000, 0x10, 1, TC_STACK_USER), 0x7010, 0x7008);
	assert_false(normalized->data.is_relative);
}

static struct tc_stack *seen[THREADS][STACKS];

static void *intern_all(void *arg)
{
	struct tc_stack *(*row)[STACKS] = arg;
	bool is_new;

	/* Unlike a handler, a thread may be preempted with the pool's lock, and others time out. */
	for (u32 i = 0; i < STACKS; i++) {
		while (!((*row)[i] = intern(row - seen, i, 2, &is_new)))
			sched_yield();
	}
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
		cmocka_unit_test_setup_teardown(one_address_in_two_objects_is_two_stacks, setup,
						teardown),
		cmocka_unit_test_setup_teardown(a_normalized_stack_is_one_at_any_address, setup,
						teardown),
		cmocka_unit_test_setup_teardown(other_stacks_keep_their_addresses, setup, teardown),
		cmocka_unit_test_setup_teardown(lanes_that_race_agree, setup, teardown),
		cmocka_unit_test_setup_teardown(only_what_stayed_idle_is_reclaimed, setup,
						teardown),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
