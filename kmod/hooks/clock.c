// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Every hit that prints needs the time. Where the clock source is the CPU's own counter, a copy of
 * the timekeeper's figures gives what ktime_get_mono_fast_ns() does, without its indirect call.
 * That is worth a tenth of such a hit: `tests/benchmark hits --only tracectl --only printf` counts
 * 219 instructions with the copy, and 244 with the kernel's function (Linux 6.1, x86-64).
 */
#include "kmod/hooks/clock.h"

#include <linux/irqflags.h>
#include <linux/percpu.h>
#include <linux/preempt.h>
#include <linux/pvclock_gtod.h>
#include <linux/timekeeper_internal.h>

#include "kmod/arch/arch.h"
#include "kmod/base/assert.h"
#include "kmod/base/shared_resource.h"
#include "runtime/platform.h"

/* Written under the timekeeper's lock. Readers never wait: they turn to the kernel instead. */
static struct {
	u64 version;
	u64 valid_cycles; /* from base_cycles on; 0 during an update */
	u64 base_cycles, base_ns, fraction, mult;
	u32 shift;
} ____cacheline_aligned copy;

static DEFINE_PER_CPU(u32, kernel_clock_readers);

static noinline u64 ask_kernel(void)
{
	unsigned long flags;
	u64 ns;

	local_irq_save(flags);
	this_cpu_inc(kernel_clock_readers);
	ns = ktime_get_mono_fast_ns();
	this_cpu_dec(kernel_clock_readers);
	local_irq_restore(flags);
	return ns;
}

bool clock_is_being_read(void)
{
	assert_irqs_off();
	return raw_cpu_read(kernel_clock_readers) && !in_nmi();
}

u64 tc_clock_ns(void)
{
	u64 version = smp_load_acquire(&copy.version);
	u64 valid_cycles = smp_load_acquire(&copy.valid_cycles);
	u64 cycles, ns;

	if (unlikely(!valid_cycles))
		return ask_kernel();
	cycles = ordered_cycles() - copy.base_cycles;
	ns = copy.base_ns + ((cycles * copy.mult + copy.fraction) >> (copy.shift & 63));
	smp_rmb();
	if (unlikely(cycles >= valid_cycles || version != READ_ONCE(copy.version)))
		return ask_kernel();
	return ns;
}

static void invalidate(void)
{
	WRITE_ONCE(copy.valid_cycles, 0);
	smp_store_release(&copy.version, copy.version + 1);
	smp_wmb();
}

static int timekeeper_changed(struct notifier_block *block, unsigned long was_set, void *timekeeper)
{
	const struct tk_read_base *mono = &((const struct timekeeper *)timekeeper)->tkr_mono;

	invalidate();
	if (!clock_source_counts_cycles(mono->clock))
		return NOTIFY_OK;
	copy.base_cycles = mono->cycle_last;
	copy.base_ns = mono->base;
	copy.fraction = mono->xtime_nsec;
	copy.mult = mono->mult;
	copy.shift = mono->shift;
	/* Beyond this the product could overflow, or the machine has been asleep. */
	smp_store_release(&copy.valid_cycles, S32_MAX);
	return NOTIFY_OK;
}

static struct notifier_block notifier = { .notifier_call = timekeeper_changed };

static int follow_timekeeper(struct reason *why)
{
	/* It fails only for a notifier that is registered already. */
	pvclock_gtod_register_notifier(&notifier);
	return 0;
}

static void leave_timekeeper(void)
{
	pvclock_gtod_unregister_notifier(&notifier);
	invalidate();
}

static DEFINE_SHARED(following, follow_timekeeper, leave_timekeeper);

void clock_acquire(void)
{
	shared_acquire(&following, NULL);
}

void clock_release(void)
{
	shared_release(&following);
}
