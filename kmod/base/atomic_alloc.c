// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/base/atomic_alloc.h"

#include <linux/slab.h>

#include "kmod/base/lane.h"
#include "kmod/base/threaded_irq_work.h"

#define RESERVE_COUNT (IS_ENABLED(CONFIG_PREEMPT_RT) ? 256 : 0)
/* Blocks are taken from the front, and this many are refilled at once. */
#define REFILL_BATCH 16

static void *reserve[RESERVE_COUNT];
static struct threaded_irq_work refilling;

/* Only one caller at a time. */
static void refill(gfp_t gfp)
{
	for (int i = 0; i < RESERVE_COUNT; i++)
		if (!READ_ONCE(reserve[i]))
			smp_store_release(&reserve[i], kzalloc(ATOMIC_ALLOC_MAX, gfp));
}

static void refill_in_thread(struct threaded_irq_work *work)
{
	refill(GFP_ATOMIC | __GFP_NOWARN);
}

void *atomic_alloc(size_t size)
{
	void *block = NULL;
	int i;

	assert_off_lane();
	if (may_spin_lock())
		return kzalloc(size, GFP_ATOMIC | __GFP_NOWARN);
	if (WARN_ON_ONCE(size > ATOMIC_ALLOC_MAX))
		return NULL;
	for (i = 0; i < RESERVE_COUNT && !block; i++)
		block = READ_ONCE(reserve[i]) ? xchg(&reserve[i], NULL) : NULL;
	if (i >= REFILL_BATCH)
		threaded_irq_work_queue(&refilling);
	return block;
}

int atomic_alloc_init(void)
{
	threaded_irq_work_init(&refilling, refill_in_thread);
	refill(GFP_KERNEL);
	return 0;
}

void atomic_alloc_exit(void)
{
	threaded_irq_work_sync(&refilling);
	for (int i = 0; i < RESERVE_COUNT; i++)
		kfree(reserve[i]);
}
