// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/sites/user/tracees.h"

#include <linux/fs.h>
#include <linux/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "kmod/base/assert.h"
#include "kmod/compat/tasks.h"
#include "kmod/compat/vmas.h"
#include "kmod/slot/slot.h"
#include "kmod/task/target_set.h"

static DEFINE_MUTEX(tracees_lock);
static LIST_HEAD(all_tracees);

static bool tracees_are_all(const struct tracees *tracees)
{
	return !tracees->process && !tracees->with_descendants;
}

static struct tracees *find_or_make(struct slot *slot, struct pid *process, bool with_descendants)
{
	struct tracees *tracees;

	list_for_each_entry(tracees, &all_tracees, node)
		if (tracees->slot == slot && tracees->process == process &&
		    tracees->with_descendants == with_descendants)
			return tracees;

	tracees = kzalloc(sizeof(*tracees), GFP_KERNEL);
	if (!tracees)
		return NULL;
	tracees->slot = slot;
	tracees->process = get_pid(process);
	tracees->with_descendants = with_descendants;
	xa_init(&tracees->origins);
	list_add(&tracees->node, &all_tracees);
	return tracees;
}

struct tracees *tracees_get(struct slot *slot, pid_t pid, bool with_descendants)
{
	struct pid *process = pid && !with_descendants ? find_get_pid(pid) : NULL;
	struct tracees *tracees;

	might_sleep();
	if (pid && !with_descendants && !process)
		return ERR_PTR(-ESRCH);
	mutex_lock(&tracees_lock);
	tracees = find_or_make(slot, process, pid && with_descendants);
	if (tracees)
		tracees->users++;
	mutex_unlock(&tracees_lock);
	put_pid(process);
	return tracees ?: ERR_PTR(-ENOMEM);
}

void tracees_put(struct tracees *tracees)
{
	mutex_lock(&tracees_lock);
	if (!--tracees->users) {
		list_del(&tracees->node);
		xa_destroy(&tracees->origins);
		put_pid(tracees->process);
		kfree(tracees);
	}
	mutex_unlock(&tracees_lock);
}

static unsigned long origin_index(const struct inode *inode)
{
	return (unsigned long)inode / sizeof(*inode);
}

int tracees_add_origin(struct tracees *tracees, const struct inode *inode)
{
	might_sleep();
	return xa_err(xa_store(&tracees->origins, origin_index(inode), xa_mk_value(1), GFP_KERNEL));
}

static bool include(const struct tracees *tracees, struct task_struct *task)
{
	if (tracees->with_descendants)
		return target_set_has(tracees->slot->target_set, task->tgid);
	return !tracees->process || task_tgid(task) == tracees->process;
}

bool tracees_include_current(const struct tracees *tracees)
{
	return include(tracees, current);
}

/* NULL if it is not known. A child that is being forked is in no target set yet. */
static struct task_struct *owner_of(struct mm_struct *mm)
{
	assert_in_rcu();
#ifdef CONFIG_MEMCG
	struct task_struct *owner = rcu_dereference(mm->owner);

	if (owner && smp_load_acquire(&TASK_STATE(owner)) != TASK_NEW && task_tgid(owner))
		return owner;
#endif
	return NULL;
}

bool tracees_include_mm(const struct tracees *tracees, struct mm_struct *mm)
{
	struct task_struct *owner;
	bool is_included;

	if (tracees_are_all(tracees) || mm == current->mm)
		return tracees_include_current(tracees);
	rcu_read_lock();
	owner = owner_of(mm);
	is_included = !owner || include(tracees, owner);
	rcu_read_unlock();
	return is_included;
}

bool tracees_may_follow_into(struct tracees *tracees, struct mm_struct *mm,
			     const struct inode *inode)
{
	VMA_ITERATOR(iterator, mm, 0);
	struct vm_area_struct *vma;

	/* A process that is named is likely to load the origin, if it has not yet. */
	if (!tracees_are_all(tracees) || xa_load(&tracees->origins, origin_index(inode)))
		return true;
	/* Since Linux 6.12, a handler that lets go of a breakpoint has all others asked too. */
	if (!rwsem_is_locked(&mm->mmap_lock))
		return true;
	for_each_vma(iterator, vma)
		if (vma->vm_file && vma->vm_flags & VM_EXEC &&
		    xa_load(&tracees->origins, origin_index(file_inode(vma->vm_file))))
			return true;
	return false;
}
