// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/maps/process_maps.h"

#include <linux/file.h>
#include <linux/hash.h>
#include <linux/mm.h>
#include <linux/pid_namespace.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "kmod/base/atomic_alloc.h"
#include "kmod/base/lane.h"
#include "kmod/base/workqueues.h"
#include "kmod/compat/tasks.h"
#include "kmod/compat/vmas.h"
#include "kmod/maps/mapped_file.h"

#define BUCKET_BITS 11
#define REPAIR_DELAY (HZ / 10)
/* Repairs that keep failing take at most this part of a CPU. */
#define REPAIR_SHARE 20
#define UNTRACKED_REPAIR_DELAY (5 * HZ)
/* A hook cannot sleep, so it leaves a process with more mappings than this to the repair. */
#define MAX_COPIED_IN_HOOK 256
#define MAX_COPIES_IN_A_ROW 8

struct process_maps {
	struct hlist_node node;
	const struct mm_struct *mm; /* only a key: the copy is freed before the mm is */
	struct ranges __rcu *ranges;
	u32 generation; /* of the code that it generates */
	struct rcu_head rcu;
};

/* The lock orders changes, which a shared mmap lock does not. Nothing is allocated under it. */
struct bucket {
	raw_spinlock_t lock;
	struct hlist_head processes;
};

/* Held to go through the processes, which is done only while is_on. */
static DEFINE_MUTEX(scan_lock);
static bool is_on;
static unsigned long repair_delay = REPAIR_DELAY;
static struct bucket *buckets;

static void repair(struct work_struct *work);
static DECLARE_DELAYED_WORK(repair_work, repair);
/* This one also copies anew the processes in which some file got no mapped object. */
static DECLARE_DELAYED_WORK(untracked_work, repair);

static struct bucket *bucket_of(const struct mm_struct *mm)
{
	return &buckets[hash_ptr(mm, BUCKET_BITS)];
}

static struct process_maps *find(const struct mm_struct *mm)
{
	struct process_maps *maps;

	hlist_for_each_entry_rcu(maps, &bucket_of(mm)->processes, node, true)
		if (maps->mm == mm)
			return maps;
	return NULL;
}

static struct ranges *ranges_of(const struct process_maps *maps)
{
	return maps ? rcu_dereference_raw(maps->ranges) : NULL;
}

struct ranges *process_maps_ranges(const struct mm_struct *mm)
{
	assert_in_rcu();
	return ranges_of(find(mm));
}

static u32 new_generation(void)
{
	static atomic_t last;

	return atomic_inc_return(&last);
}

static u32 generation_of(const struct mm_struct *mm)
{
	const struct process_maps *maps;
	u32 generation;

	rcu_read_lock();
	maps = find(mm);
	generation = maps ? maps->generation : new_generation();
	rcu_read_unlock();
	return generation;
}

static void remove_process_maps(struct process_maps *maps)
{
	hlist_del_rcu(&maps->node);
	ranges_put(ranges_of(maps));
	kfree_rcu(maps, rcu);
}

/* Takes the reference to ranges. With NULL, the process is left with no copy. */
static void set_ranges(struct process_maps *maps, struct ranges *ranges)
{
	lockdep_assert_held(&bucket_of(maps->mm)->lock);
	if (!ranges) {
		remove_process_maps(maps);
		return;
	}
	if (ranges->has_untracked)
		queue_delayed_work(tracectl_workqueue, &untracked_work, UNTRACKED_REPAIR_DELAY);
	ranges_put(rcu_replace_pointer(maps->ranges, ranges, true));
}

/* The same, also for an mm that has no copy yet. Without memory it gets none. */
static void publish(const struct mm_struct *mm, struct ranges *ranges)
{
	struct process_maps *maps, *added = ranges ? atomic_alloc(sizeof(*added)) : NULL;
	struct bucket *bucket = bucket_of(mm);

	raw_spin_lock(&bucket->lock);
	maps = find(mm);
	if (maps) {
		set_ranges(maps, ranges);
	} else if (added) {
		added->mm = mm;
		added->generation = new_generation();
		set_ranges(added, ranges);
		hlist_add_head_rcu(&added->node, &bucket->processes);
	} else {
		ranges_put(ranges);
	}
	raw_spin_unlock(&bucket->lock);
	if (maps && added)
		kfree_rcu(added, rcu);
}

/* Under RCU. Takes the reference to new. Returns false if the copy is no longer old. */
static bool publish_instead_of(const struct mm_struct *mm, const struct ranges *old,
			       struct ranges *new)
{
	struct process_maps *maps;
	bool is_current;

	raw_spin_lock(&bucket_of(mm)->lock);
	maps = find(mm);
	is_current = ranges_of(maps) == old;
	if (is_current)
		set_ranges(maps, new);
	else
		ranges_put(new);
	raw_spin_unlock(&bucket_of(mm)->lock);
	return is_current;
}

static bool maps_compiled_code(const struct vm_area_struct *vma)
{
	return vma->vm_file && S_ISREG(file_inode(vma->vm_file)->i_mode) &&
	       !file_holds_generated_code(vma->vm_file);
}

static u64 bias_of(const struct vm_area_struct *vma)
{
	return vma->vm_start - ((u64)vma->vm_pgoff << PAGE_SHIFT);
}

/* The file's mapping at address, or past the copies of code that begin there. */
static struct vm_area_struct *file_beside(struct mm_struct *mm, u64 address, bool is_above)
{
	for (u32 i = 0; i < MAX_COPIES_IN_A_ROW; i++) {
		struct vm_area_struct *vma = vma_lookup(mm, address);

		if (!vma || maps_compiled_code(vma))
			return vma;
		address = is_above ? vma->vm_end : vma->vm_start - 1;
	}
	return NULL;
}

/*
 * Programs move their text to huge pages by mapping a copy over it. So code in a gap within a
 * file's image is taken for that file's. Returns what is left of the mapping that it came from, or
 * NULL.
 */
static struct vm_area_struct *replaced_text(struct mm_struct *mm, u64 start, u64 end)
{
	struct vm_area_struct *below = file_beside(mm, start - 1, false);
	struct vm_area_struct *above = below ? file_beside(mm, end, true) : NULL;

	if (!above || above->vm_file != below->vm_file || bias_of(above) != bias_of(below) ||
	    !starts_as_elf(below->vm_file->f_mapping))
		return NULL;
	if (below->vm_flags & VM_EXEC)
		return below;
	return above->vm_flags & VM_EXEC ? above : NULL;
}

/* The caller puts the mapped object. */
static struct code_range describe(struct vm_area_struct *vma, u64 start, u64 end, u64 page_offset,
				  pid_t pid, u32 generation)
{
	struct code_range range = { .start = start, .end = end };
	const char *name =
		!vma->vm_file && vma->vm_ops && vma->vm_ops->name ? vma->vm_ops->name(vma) : NULL;
	u64 bias = start - (page_offset << PAGE_SHIFT);
	const struct vm_area_struct *text;

	lockdep_assert_held(&vma->vm_mm->mmap_lock);
	if (maps_compiled_code(vma)) {
		range.mapped = mapped_file_get(vma->vm_file, pid);
	} else if (name && strcmp(name, "[vdso]") == 0) {
		range.mapped = mapped_vdso_get(vma);
	} else if ((text = replaced_text(vma->vm_mm, start, end))) {
		range.mapped = mapped_file_get(text->vm_file, pid);
		bias = bias_of(text);
	} else {
		range.generation = generation;
		return range;
	}

	if (range.mapped)
		range.bias = bias;
	else
		range.kind = RANGE_UNTRACKED;
	return range;
}

static void copy_mappings(struct mm_struct *mm, pid_t pid, gfp_t gfp)
{
	struct ranges_builder builder = { .gfp = gfp };
	const u32 generation = generation_of(mm);
	struct vm_area_struct *vma;
	struct ranges *ranges;
	VMA_ITERATOR(counter, mm, 0);
	VMA_ITERATOR(copier, mm, 0);

	lockdep_assert_held(&mm->mmap_lock);
	if (mm->map_count > MAX_COPIED_IN_HOOK)
		builder.max_count = mm->map_count;
	else
		for_each_vma(counter, vma)
			builder.max_count += !!(vma->vm_flags & VM_EXEC);

	for_each_vma(copier, vma) {
		struct code_range range;

		if (gfpflags_allow_blocking(gfp))
			cond_resched();
		if (!(vma->vm_flags & VM_EXEC))
			continue;
		range = describe(vma, vma->vm_start, vma->vm_end, vma->vm_pgoff, pid, generation);
		ranges_append(&builder, &range);
		if (range.mapped)
			mapped_object_put(range.mapped);
		if (builder.has_failed)
			break;
	}
	ranges = ranges_finish(&builder);
	if (ranges)
		publish(mm, ranges);
}

/* Returns whether mm has a copy now. If not, it will get one in the background. */
static bool copy_in_hook(struct mm_struct *mm)
{
	if (likely(find(mm)))
		return true;
	if (mm->map_count <= MAX_COPIED_IN_HOOK)
		copy_mappings(mm, current->tgid, GFP_ATOMIC);
	if (find(mm))
		return true;
	process_maps_repair();
	return false;
}

static void change(struct mm_struct *mm, u64 start, u64 end, const struct code_range *added)
{
	struct ranges *old, *new;

	do {
		old = process_maps_ranges(mm);
		new = old ? ranges_replace(old, start, end, added, GFP_ATOMIC) : NULL;
	} while (old && !publish_instead_of(mm, old, new));
	if (!new)
		process_maps_repair();
}

static void change_later(struct mm_struct *mm, u64 start, u64 end)
{
	if (process_maps_replay_later(mm, start, end))
		return;
	publish(mm, NULL);
	process_maps_repair();
}

void process_maps_unmapped(struct mm_struct *mm, u64 start, u64 end)
{
	/* Before Linux 5.17, an address space that has no user left is not locked. */
	if (IS_ENABLED(CONFIG_LOCKDEP) && atomic_read(&mm->mm_users))
		lockdep_assert_held(&mm->mmap_lock);
	if (!ranges_overlap(process_maps_ranges(mm), start, end))
		return;
	if (may_spin_lock())
		change(mm, start, end, NULL);
	else
		change_later(mm, start, end);
}

void process_maps_mapped(struct vm_area_struct *vma, u64 start, u64 end, u64 page_offset)
{
	struct mm_struct *mm = vma->vm_mm;
	struct code_range range;

	lockdep_assert_held(&vma->vm_mm->mmap_lock);
	if (may_spin_lock() && !copy_in_hook(mm))
		return;
	if (!(vma->vm_flags & VM_EXEC)) {
		process_maps_unmapped(mm, start, end);
		return;
	}
	if (!may_spin_lock()) {
		change_later(mm, start, end);
		return;
	}
	range = describe(vma, start, end, page_offset, current->tgid, generation_of(mm));
	change(mm, start, end, &range);
	if (range.mapped)
		mapped_object_put(range.mapped);
}

void process_maps_forked(struct mm_struct *parent, struct mm_struct *child)
{
	struct ranges *ranges;

	lockdep_assert_held(&parent->mmap_lock);
	if (may_spin_lock())
		copy_in_hook(parent);
	/* The parent's mmap lock is held for writing, so its copy stays as it is. */
	ranges = process_maps_may_await_replay(parent) ? NULL : process_maps_ranges(parent);
	if (ranges)
		refcount_inc(&ranges->references);
	publish(child, ranges);
	if (!find(child))
		process_maps_repair();
}

void process_maps_forget(struct mm_struct *mm)
{
	publish(mm, NULL);
}

/* The memory of the first process whose pid is *pid or more, with a reference. NULL at the end. */
static struct mm_struct *next_process(pid_t *pid)
{
	struct mm_struct *mm = NULL;
	struct pid *found;

	rcu_read_lock();
	for (; !mm && (found = find_ge_pid(*pid, &init_pid_ns)); ++*pid) {
		/* Threads count too, since a process's first thread may have exited. */
		struct task_struct *task = pid_task(found, PIDTYPE_PID);

		*pid = pid_nr(found);
		if (task && (thread_group_leader(task) || !READ_ONCE(task->group_leader->mm)))
			mm = get_task_mm(task);
	}
	rcu_read_unlock();
	return mm;
}

static bool has_copy(const struct mm_struct *mm, bool must_track_all)
{
	const struct ranges *ranges;
	bool found;

	rcu_read_lock();
	ranges = process_maps_ranges(mm);
	found = ranges && !(must_track_all && ranges->has_untracked);
	rcu_read_unlock();
	return found;
}

/* Never waits for an mmap lock: on a sick host one may be held for good. */
static void copy_all_processes(bool must_track_all)
{
	bool missed_any = false, lacks_memory = false, has_untracked = false;
	unsigned long began = jiffies;
	struct mm_struct *mm;

	lockdep_assert_held(&scan_lock);
	for (pid_t next = 1; (mm = next_process(&next)); cond_resched()) {
		if (!has_copy(mm, must_track_all) && mmap_read_trylock(mm)) {
			copy_mappings(mm, next - 1, GFP_KERNEL);
			mmap_read_unlock(mm);
			lacks_memory |= !has_copy(mm, false);
		}
		missed_any |= !has_copy(mm, false);
		has_untracked |= must_track_all && !has_copy(mm, true);
		mmput_async(mm);
	}
	WRITE_ONCE(repair_delay,
		   REPAIR_DELAY + (lacks_memory ? REPAIR_SHARE * (jiffies - began) : 0));
	if (missed_any)
		process_maps_repair();
	if (has_untracked)
		mod_delayed_work(tracectl_workqueue, &untracked_work,
				 UNTRACKED_REPAIR_DELAY + REPAIR_SHARE * (jiffies - began));
}

static void repair(struct work_struct *work)
{
	mutex_lock(&scan_lock);
	if (is_on)
		copy_all_processes(work == &untracked_work.work);
	mutex_unlock(&scan_lock);
}

void process_maps_repair(void)
{
	assert_off_lane();
	queue_delayed_work(tracectl_workqueue, &repair_work, READ_ONCE(repair_delay));
}

static bool is_wanted_object(struct mapped_object *mapped, void *wanted)
{
	return mapped == wanted;
}

static struct file *file_mapped_by(struct mm_struct *mm, const struct mapped_object *mapped)
{
	const struct code_range *range;
	struct vm_area_struct *vma;
	struct file *file = NULL;
	struct ranges *ranges;
	u64 address;

	rcu_read_lock();
	do
		ranges = process_maps_ranges(mm);
	while (ranges && !refcount_inc_not_zero(&ranges->references));
	rcu_read_unlock();
	range = ranges_search(ranges, is_wanted_object, (void *)mapped);
	address = range ? range->start : 0;
	ranges_put(ranges);

	if (!address || !mmap_read_trylock(mm))
		return NULL;
	vma = vma_lookup(mm, address);
	if (vma && vma->vm_file)
		file = get_file(vma->vm_file);
	mmap_read_unlock(mm);
	return file;
}

struct file *process_maps_find_mapped_file(const struct mapped_object *mapped)
{
	struct file *file = NULL;
	struct mm_struct *mm;

	mutex_lock(&scan_lock);
	for (pid_t next = 1; is_on && !file && (mm = next_process(&next)); cond_resched()) {
		file = file_mapped_by(mm, mapped);
		mmput_async(mm);
	}
	mutex_unlock(&scan_lock);
	return file;
}

int process_maps_start(struct reason *why)
{
	int err;

	might_sleep();
	buckets = kvcalloc(BIT(BUCKET_BITS), sizeof(*buckets), GFP_KERNEL);
	if (!buckets)
		return -ENOMEM;
	for (u32 i = 0; i < BIT(BUCKET_BITS); i++)
		raw_spin_lock_init(&buckets[i].lock);

	/* The hooks come first, so that no change falls between the copy and them. */
	err = process_maps_hooks_enable(why);
	if (err) {
		kvfree(buckets);
		return err;
	}
	mutex_lock(&scan_lock);
	is_on = true;
	copy_all_processes(false);
	mutex_unlock(&scan_lock);
	return 0;
}

void process_maps_stop(void)
{
	struct hlist_node *next;
	struct process_maps *maps;

	mutex_lock(&scan_lock);
	is_on = false;
	mutex_unlock(&scan_lock);
	process_maps_hooks_disable();

	for (u32 i = 0; i < BIT(BUCKET_BITS); i++)
		hlist_for_each_entry_safe(maps, next, &buckets[i].processes, node)
			remove_process_maps(maps);
	kvfree(buckets);
	mapped_objects_prune_now();
}

void process_maps_exit(void)
{
	cancel_delayed_work_sync(&untracked_work);
	cancel_delayed_work_sync(&repair_work);
	process_maps_hooks_exit();
	process_maps_replays_exit();
}
