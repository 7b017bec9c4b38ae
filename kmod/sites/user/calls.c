// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Nothing says when a call is left by an exception, longjmp or its thread's end. Its frame is
 * dropped when the next call uses the same stack address, or when the sweep finds it dead; and all
 * of a process's frames when it has died or called exec.
 *
 * A child returns from its parent's calls. Copying them may take long, so fork only notes the
 * child, and the first of the two to reach a return site makes the copy.
 */
#include "kmod/sites/user/calls.h"

#include <linux/hashtable.h>
#include <linux/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/tracepoint.h>

#include "kmod/arch/arch.h"
#include "kmod/arch/user_branch.h"
#include "kmod/base/atomic_alloc.h"
#include "kmod/base/workqueues.h"
#include "kmod/compat/rbtree.h"
#include "kmod/compat/slab.h"
#include "kmod/compat/vmas.h"
#include "kmod/hooks/tracepoint.h"
#include "kmod/sites/user/uprobe.h"
#include "kmod/slot/hit.h"

#define PROCESS_BITS 9
#define REAP_PERIOD HZ
/* A process with fewer frames is not swept. Each new frame then pays for looking at two. */
#define FRAMES_BEFORE_SWEEP 64
#define FRAMES_PER_SWEEP 2

/* Freed only once no thread runs its program any more, so its own handlers need no reference. */
struct user_process {
	const struct tracees *tracees;
	struct pid *tgid;
	u64 exec_id;
	struct hlist_node table_node;
	struct rcu_head rcu;

	struct mutex lock;
	struct rb_root frames;
	struct list_head sweep_order;
	u32 frame_count;
	struct user_call latest_call; /* for its site */

	/* Under the table's lock. Until parent is NULL, only its owner may touch the frames. */
	struct user_process *parent;
	struct list_head children, child_node;
	pid_t forking_thread;
};

static_assert(sizeof(struct user_process) <= ATOMIC_ALLOC_MAX);

struct user_calls {
	struct slot *slot;
	struct tracepoint_hook fork;
	struct delayed_work reaper;
	struct mutex reap_lock; /* keeps a parent from being freed; before any process's lock */
	raw_spinlock_t lock;	/* fork takes it with preemption off */
	DECLARE_HASHTABLE(processes, PROCESS_BITS); /* by tgid; read under RCU */
};

static struct user_frame *frame_of(const struct rb_node *node)
{
	return rb_entry_safe(node, struct user_frame, tree_node);
}

static int compare_id(const void *key, const struct rb_node *node)
{
	const struct frame_id *id = key, *other = &frame_of(node)->id;

	if (id->goroutine != other->goroutine)
		return id->goroutine < other->goroutine ? -1 : 1;
	return (id->sp > other->sp) - (id->sp < other->sp);
}

static int compare_frames(struct rb_node *node, const struct rb_node *other)
{
	return compare_id(&frame_of(node)->id, other);
}

static void unlink_frame(struct user_process *process, struct user_frame *frame)
{
	rb_erase(&frame->tree_node, &process->frames);
	list_del(&frame->sweep_node);
	WRITE_ONCE(process->frame_count, process->frame_count - 1);
}

static void link_frame(struct slot *slot, struct user_process *process, struct user_frame *frame)
{
	/* Only if two threads run on one stack. */
	if (rb_find_add(&frame->tree_node, &process->frames, compare_frames))
		return user_frame_miss(slot, frame);
	list_add_tail(&frame->sweep_node, &process->sweep_order);
	WRITE_ONCE(process->frame_count, process->frame_count + 1);
	process->latest_call = *frame->calls;
}

static void inherit_frame(struct slot *slot, struct user_process *child,
			  const struct user_frame *original)
{
	struct user_frame *frame = user_frame_copy(slot, original);

	if (!frame)
		return;
	if (frame->thread == child->forking_thread)
		frame->thread = pid_nr(child->tgid);
	link_frame(slot, child, frame);
}

static bool has_ended(const struct user_process *process)
{
	struct task_struct *leader;
	bool has_ended;

	rcu_read_lock();
	leader = pid_task(process->tgid, PIDTYPE_TGID);
	has_ended = !leader || !atomic_read(&leader->signal->live) ||
		    READ_ONCE(leader->self_exec_id) != process->exec_id;
	rcu_read_unlock();
	return has_ended;
}

/* Before the parent's frames change. */
static void copy_to_children(struct user_calls *calls, struct user_process *parent)
{
	lockdep_assert_held(&parent->lock);
	while (!list_empty_careful(&parent->children)) {
		struct user_process *child;
		struct user_frame *frame;

		raw_spin_lock(&calls->lock);
		child = list_first_entry(&parent->children, struct user_process, child_node);
		raw_spin_unlock(&calls->lock);

		if (!has_ended(child))
			list_for_each_entry(frame, &parent->sweep_order, sweep_node)
				inherit_frame(calls->slot, child, frame);

		raw_spin_lock(&calls->lock);
		list_del(&child->child_node);
		smp_store_release(&child->parent, NULL);
		raw_spin_unlock(&calls->lock);
	}
}

static void settle(struct user_calls *calls, struct user_process *process)
{
	struct user_process *parent = smp_load_acquire(&process->parent);

	lockdep_assert_held(&calls->reap_lock);
	if (parent) {
		mutex_lock(&parent->lock);
		copy_to_children(calls, parent);
		mutex_unlock(&parent->lock);
	}
}

static void lock_process(struct user_calls *calls, struct user_process *process)
{
	if (unlikely(smp_load_acquire(&process->parent))) {
		mutex_lock(&calls->reap_lock);
		settle(calls, process);
		mutex_unlock(&calls->reap_lock);
	}
	mutex_lock(&process->lock);
	copy_to_children(calls, process);
}

static struct user_process *new_process(struct slot *slot, const struct tracees *tracees,
					struct task_struct *task, gfp_t flags)
{
	struct user_process *process = charged_alloc(slot, sizeof(*process), flags);

	if (process) {
		process->tracees = tracees;
		process->tgid = get_pid(task_tgid(task));
		process->exec_id = task->self_exec_id;
		mutex_init(&process->lock);
		INIT_LIST_HEAD(&process->sweep_order);
		INIT_LIST_HEAD(&process->children);
	}
	return process;
}

/* It has no frames, and is not in the table. */
static void free_process(struct slot *slot, struct user_process *process)
{
	put_pid(process->tgid);
	kfree_rcu(process, rcu);
	slot_uncharge_memory(slot, kmalloc_size_roundup(sizeof(*process)));
}

static void enter_process(struct user_calls *calls, struct user_process *process)
{
	lockdep_assert_held(&calls->lock);
	hash_add_rcu(calls->processes, &process->table_node, pid_nr(process->tgid));
	queue_delayed_work(tracectl_workqueue, &calls->reaper, REAP_PERIOD);
}

static bool is_of(const struct user_process *process, struct task_struct *task)
{
	return process->tgid == task_tgid(task) && process->exec_id == task->self_exec_id;
}

static struct user_process *find_current(struct user_calls *calls, const struct tracees *tracees)
{
	struct user_process *process;

	rcu_read_lock();
	hash_for_each_possible_rcu(calls->processes, process, table_node, current->tgid)
		if (process->tracees == tracees && is_of(process, current))
			break;
	rcu_read_unlock();
	return process;
}

static struct user_process *add_current(struct user_calls *calls, const struct tracees *tracees)
{
	struct user_process *process = new_process(calls->slot, tracees, current, GFP_CALLS);
	struct user_process *earlier;

	if (!process)
		return NULL;
	raw_spin_lock(&calls->lock);
	earlier = find_current(calls, tracees);
	if (!earlier)
		enter_process(calls, process);
	raw_spin_unlock(&calls->lock);
	if (earlier)
		free_process(calls->slot, process);
	return earlier ?: process;
}

static void note_child(struct user_calls *calls, struct user_process *parent,
		       struct task_struct *task)
{
	struct user_process *child = new_process(calls->slot, parent->tracees, task, GFP_ATOMIC);

	if (!child)
		return user_call_miss(calls->slot, &parent->latest_call);
	raw_spin_lock(&calls->lock);
	child->parent = parent->parent ?: parent;
	child->forking_thread = parent->parent ? parent->forking_thread : current->pid;
	list_add_tail(&child->child_node, &child->parent->children);
	enter_process(calls, child);
	raw_spin_unlock(&calls->lock);
}

/* The child has not run yet. */
static void forked(void *data, struct task_struct *parent, struct task_struct *child)
{
	struct user_calls *calls = data;
	struct user_process *process;

	if (same_thread_group(parent, child))
		return;
	rcu_read_lock();
	hash_for_each_possible_rcu(calls->processes, process, table_node, parent->tgid)
		if (is_of(process, parent) &&
		    (smp_load_acquire(&process->parent) || READ_ONCE(process->frame_count)))
			note_child(calls, process, child);
	rcu_read_unlock();
}

static bool thread_has_ended(pid_t thread)
{
	struct task_struct *task;
	bool has_ended;

	rcu_read_lock();
	task = pid_task(find_pid_ns(thread, &init_pid_ns), PIDTYPE_PID);
	has_ended = !task || !same_thread_group(task, current);
	rcu_read_unlock();
	return has_ended;
}

/* Not on a fiber's, which may outlive it. A thread's control block lies just above its stack. */
static bool was_on_own_stack(const struct user_frame *frame)
{
	struct vm_area_struct *vma;
	bool is_own;

	if (!mmap_read_trylock(current->mm))
		return false;
	vma = vma_lookup(current->mm, frame->id.sp);
	is_own = !vma ||
		 (frame->id.sp < frame->thread_pointer && frame->thread_pointer < vma->vm_end);
	mmap_read_unlock(current->mm);
	return is_own;
}

/* A frame below the stack pointer may be a fiber's, so that alone is no proof. */
static bool is_dead(const struct user_frame *frame)
{
	struct pt_regs *regs = current_pt_regs();

	if (frame->id.goroutine)
		return false;
	if (frame->thread != current->pid)
		return thread_has_ended(frame->thread) && was_on_own_stack(frame);
	return frame->id.sp < user_stack_pointer(regs) &&
	       return_address_is_overwritten(regs, frame->id.sp, frame->return_address);
}

static void sweep(struct slot *slot, struct user_process *process)
{
	for (u32 i = 0; i < FRAMES_PER_SWEEP && process->frame_count > FRAMES_BEFORE_SWEEP; i++) {
		struct user_frame *frame =
			list_first_entry(&process->sweep_order, struct user_frame, sweep_node);

		if (is_dead(frame)) {
			unlink_frame(process, frame);
			user_frame_abandon(slot, frame);
		} else {
			list_rotate_left(&process->sweep_order);
		}
	}
}

struct user_frame *user_frame_take(const struct tracees *tracees, struct frame_id id)
{
	struct user_calls *calls = tracees->slot->user_calls;
	struct user_process *process = find_current(calls, tracees);
	struct user_frame *frame;

	if (!process)
		return NULL;
	lock_process(calls, process);
	frame = frame_of(rb_find(&id, &process->frames, compare_id));
	if (frame)
		unlink_frame(process, frame);
	mutex_unlock(&process->lock);
	return frame;
}

void user_frame_put(const struct tracees *tracees, struct user_frame *frame)
{
	struct user_calls *calls = tracees->slot->user_calls;
	struct user_process *process;

	if (!frame->calls)
		return user_frame_free(calls->slot, frame);
	process = find_current(calls, tracees) ?: add_current(calls, tracees);
	if (!process)
		return user_frame_miss(calls->slot, frame);
	lock_process(calls, process);
	sweep(calls->slot, process);
	link_frame(calls->slot, process, frame);
	mutex_unlock(&process->lock);
}

static void reap(struct user_calls *calls, struct user_process *process)
{
	struct user_frame *frame, *next;

	lockdep_assert_held(&calls->reap_lock);
	settle(calls, process);
	mutex_lock(&process->lock);
	copy_to_children(calls, process);
	list_for_each_entry_safe(frame, next, &process->sweep_order, sweep_node)
		user_frame_abandon(calls->slot, frame);
	mutex_unlock(&process->lock);

	raw_spin_lock(&calls->lock);
	hash_del_rcu(&process->table_node);
	raw_spin_unlock(&calls->lock);
	free_process(calls->slot, process);
}

static struct user_process *process_after(struct hlist_node *const *link)
{
	return hlist_entry_safe(smp_load_acquire(link), struct user_process, table_node);
}

/* Others only add, and at the heads. Returns whether any process is left. */
static bool reap_table(struct user_calls *calls, bool reaps_all)
{
	bool has_living = false;

	mutex_lock(&calls->reap_lock);
	for (u32 i = 0; i < HASH_SIZE(calls->processes); i++) {
		struct user_process *next = process_after(&calls->processes[i].first), *process;

		while ((process = next)) {
			next = process_after(&process->table_node.next);
			if (reaps_all || has_ended(process))
				reap(calls, process);
			else
				has_living = true;
			cond_resched();
		}
	}
	mutex_unlock(&calls->reap_lock);
	return has_living;
}

static void reap_ended(struct work_struct *work)
{
	struct user_calls *calls = container_of(work, struct user_calls, reaper.work);

	if (reap_table(calls, false))
		queue_delayed_work(tracectl_workqueue, &calls->reaper, REAP_PERIOD);
}

int user_calls_alloc(struct slot *slot, struct reason *why)
{
	struct user_calls *calls;
	int err;

	lockdep_assert_held(&slot->sites_lock);
	if (slot->user_calls)
		return 0;
	calls = charged_alloc(slot, sizeof(*calls), GFP_KERNEL);
	if (!calls)
		return refuse(why, -ENOMEM,
			      "there is no memory within the limits to follow user calls");
	calls->slot = slot;
	INIT_DELAYED_WORK(&calls->reaper, reap_ended);
	mutex_init(&calls->reap_lock);
	raw_spin_lock_init(&calls->lock);

	calls->fork = (struct tracepoint_hook){ "sched_process_fork", forked, calls };
	err = tracepoint_hook_get(&calls->fork, why);
	if (err) {
		charged_free(slot, calls, sizeof(*calls));
		return refuse(why, err, "user calls cannot be followed across fork (error %d)",
			      err);
	}
	slot->user_calls = calls;
	return 0;
}

void user_calls_free(struct slot *slot)
{
	struct user_calls *calls = slot->user_calls;

	lockdep_assert_held(&slot->sites_lock);
	if (!calls)
		return;
	tracepoint_hook_put(&calls->fork);
	tracepoint_synchronize_unregister();
	cancel_delayed_work_sync(&calls->reaper);
	reap_table(calls, true);
	charged_free(slot, calls, sizeof(*calls));
	slot->user_calls = NULL;
}
