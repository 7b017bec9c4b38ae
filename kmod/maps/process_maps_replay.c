// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Changing a copy allocates memory and takes spin locks. With PREEMPT_RT those sleep, which a hook
 * must not once its function has another tracer, since ftrace then turns preemption off. So the
 * hook only notes the addresses, and the task looks at them before it returns to user space.
 */
#include <linux/hash.h>
#include <linux/module.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "kmod/base/atomic_alloc.h"
#include "kmod/compat/task_work.h"
#include "kmod/maps/process_maps.h"

#define COUNT_BITS 10

struct replay {
	struct callback_head head;
	struct mm_struct *mm; /* with mmgrab() */
	u64 start, end;
};

/* Of replays that are due. Address spaces that hash alike share a count. */
static atomic_t counts[1 << COUNT_BITS];
static bool was_used;

static atomic_t *count_of(const struct mm_struct *mm)
{
	return &counts[hash_ptr(mm, COUNT_BITS)];
}

/* By what is mapped now, so the order of replays does not matter. */
static void copy_range(struct mm_struct *mm, u64 start, u64 end)
{
	while (start < end) {
		struct vm_area_struct *vma = find_vma(mm, start);
		u64 from = vma ? clamp_t(u64, vma->vm_start, start, end) : end;

		if (from > start)
			process_maps_unmapped(mm, start, from);
		if (from == end)
			break;
		start = min_t(u64, vma->vm_end, end);
		process_maps_mapped(vma, from, start,
				    vma->vm_pgoff + ((from - vma->vm_start) >> PAGE_SHIFT));
	}
}

static void replay(struct callback_head *head)
{
	struct replay *self = container_of(head, struct replay, head);
	struct mm_struct *mm = self->mm;

	if (mmget_not_zero(mm)) {
		mmap_read_lock(mm);
		rcu_read_lock();
		if (process_maps_hooks_are_enabled())
			copy_range(mm, self->start, self->end);
		rcu_read_unlock();
		mmap_read_unlock(mm);
		mmput(mm);
	}
	smp_mb__before_atomic();
	atomic_dec(count_of(mm));
	mmdrop(mm);
	kfree(self);
	module_put(THIS_MODULE);
}

bool process_maps_replay_later(struct mm_struct *mm, u64 start, u64 end)
{
	struct replay *self;

	if (mm != current->mm || current->flags & (PF_KTHREAD | PF_IO_WORKER | PF_EXITING) ||
	    !try_module_get(THIS_MODULE))
		return false;
	self = atomic_alloc(sizeof(*self));
	if (!self) {
		module_put(THIS_MODULE);
		return false;
	}
	*self = (struct replay){ .mm = mm, .start = start, .end = end };
	init_task_work(&self->head, replay);
	mmgrab(mm);
	atomic_inc(count_of(mm));
	WRITE_ONCE(was_used, true);
	current_task_work_add(&self->head);
	return true;
}

bool process_maps_may_await_replay(const struct mm_struct *mm)
{
	return IS_ENABLED(CONFIG_PREEMPT_RT) && atomic_read_acquire(count_of(mm));
}

/* A task may have put the module, and not yet have left its code. */
void process_maps_replays_exit(void)
{
	if (was_used)
		synchronize_rcu_tasks();
}
