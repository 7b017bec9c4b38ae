// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/maps/mapped_object.h"

#include <linux/hash.h>
#include <linux/jiffies.h>
#include <linux/slab.h>
#include <linux/xarray.h>

#include "kmod/base/events.h"
#include "kmod/base/lane.h"
#include "kmod/base/workqueues.h"
#include "kmod/maps/ranges.h"

#define MAX_MAPPED_OBJECTS 65536
/*
 * Unused mapped objects are kept, so that the next run of a program finds its tables, up to this
 * many.
 */
#define MAX_MAPPED_OBJECTS_KEPT 4096
#define MAX_MAPPED_OBJECTS_PER_OWNER (MAX_MAPPED_OBJECTS / 4)
#define OWNER_HASH_BITS 8
#define PRUNE_DELAY (10 * HZ)

static DEFINE_XARRAY_ALLOC1(mapped_objects);
static u32 next_id = TC_MAPPED_OBJECT_KERNEL;
static atomic_t count;
/* Users whose ids hash alike share a count. */
static atomic_t count_by_owner[1 << OWNER_HASH_BITS];

static void prune(struct work_struct *work);
static DECLARE_DELAYED_WORK(prune_work, prune);

/* Returns whether the counts are now within their limits. */
static bool count_mapped_object(const struct mapped_object *mapped, int change)
{
	atomic_t *owned = &count_by_owner[hash_32(mapped->owner, OWNER_HASH_BITS)];
	bool is_fair =
		!mapped->owner || atomic_add_return(change, owned) <= MAX_MAPPED_OBJECTS_PER_OWNER;

	return atomic_add_return(change, &count) <= MAX_MAPPED_OBJECTS && is_fair;
}

int mapped_object_register(struct mapped_object *mapped, gfp_t gfp)
{
	int err = -ENOSPC;

	atomic_set(&mapped->references, 1);
	if (count_mapped_object(mapped, 1))
		err = xa_alloc_cyclic(&mapped_objects, &mapped->id, mapped,
				      XA_LIMIT(TC_MAPPED_OBJECT_KERNEL, TC_MAPPED_OBJECT_MAX),
				      &next_id, gfp);
	mapped_objects_prune_soon();
	if (err < 0) {
		count_mapped_object(mapped, -1);
		return err;
	}
	/* The ids have wrapped around. */
	if (err)
		maps_next_generation();
	return 0;
}

struct mapped_object *mapped_object_peek(u32 id)
{
	assert_in_rcu();
	return xa_load(&mapped_objects, id);
}

struct mapped_object *mapped_object_find(u32 id)
{
	struct mapped_object *mapped;

	rcu_read_lock();
	mapped = mapped_object_peek(id);
	if (mapped && !mapped_object_try_get(mapped))
		mapped = NULL;
	rcu_read_unlock();
	return mapped;
}

static bool starts_run(const struct tc_frame *frames, u32 i)
{
	u32 id = tc_frame_mapped_object(&frames[i]);

	return id != TC_MAPPED_OBJECT_NONE && (!i || id != tc_frame_mapped_object(&frames[i - 1]));
}

void mapped_objects_get_frames(const struct tc_frame *frames, u32 depth)
{
	for (u32 i = 0; i < depth; i++)
		if (starts_run(frames, i))
			mapped_object_find(frames[i].id);
}

/* One that gave no reference above is being freed, so it is skipped here too. */
void mapped_objects_put_frames(const struct tc_frame *frames, u32 depth)
{
	for (u32 i = 0; i < depth; i++) {
		struct mapped_object *mapped =
			starts_run(frames, i) ? mapped_object_find(frames[i].id) : NULL;

		if (mapped) {
			mapped_object_put(mapped);
			mapped_object_put(mapped);
		}
	}
}

void mapped_object_announce(const struct mapped_object *mapped)
{
	if (!READ_ONCE(mapped->is_unannounced))
		event_post(TC_EVENT_MAPPED_OBJECT, mapped->id);
}

void mapped_object_set_flags(struct mapped_object *mapped, u32 set, u32 clear)
{
	u32 before = atomic_fetch_or(set, &mapped->flags);

	assert_in_task();
	atomic_andnot(clear, &mapped->flags);
	if (~before & set)
		mapped_object_announce(mapped);
}

static void binding_retire(struct binding *binding)
{
	if (!binding)
		return;
	if (binding->object)
		object_put(binding->object);
	kfree_rcu(binding, rcu);
}

static struct binding *swap_binding(struct mapped_object *mapped, struct binding *binding)
{
	return unrcu_pointer(xchg(&mapped->binding, RCU_INITIALIZER(binding)));
}

int mapped_object_bind(struct mapped_object *mapped, const struct object_key *key,
		       const void *segments, u32 count)
{
	struct binding *binding = kzalloc(struct_size(binding, segments, count), GFP_KERNEL);

	might_sleep();
	if (!binding)
		return -ENOMEM;
	binding->object = key ? object_get(key) : NULL;
	if (key && !binding->object) {
		kfree(binding);
		return -ENOMEM;
	}
	if (key && mapped->owner && !object_charge(binding->object, mapped->owner)) {
		binding_retire(binding);
		return -EDQUOT;
	}
	binding->segment_count = count;
	if (count)
		memcpy(binding->segments, segments, count * sizeof(binding->segments[0]));

	binding = swap_binding(mapped, binding);
	if (binding)
		maps_next_generation();
	binding_retire(binding);
	mapped_object_set_flags(mapped, 0, TC_MAPPED_OBJECT_WANTED);
	return 0;
}

/* One without tables may hold a file open, or have failed for a reason that has passed. */
static bool has_lasting_use(const struct mapped_object *mapped)
{
	const struct binding *binding;
	bool has_object;

	rcu_read_lock();
	binding = mapped_object_binding(mapped);
	has_object = binding && binding->object;
	rcu_read_unlock();
	return has_object && !(atomic_read(&mapped->flags) & TC_MAPPED_OBJECT_UNLOADED);
}

/* Returns whether any that it kept may have to go later. */
static bool forget_unused(bool keep_useful)
{
	static DEFINE_MUTEX(forget_lock);
	struct mapped_object *mapped, *next;
	bool look_again = false;
	unsigned long id;
	LIST_HEAD(dead);

	mutex_lock(&forget_lock);
	xa_for_each(&mapped_objects, id, mapped) {
		bool is_worthless =
			!has_lasting_use(mapped) || atomic_read(&count) > MAX_MAPPED_OBJECTS_KEPT;

		cond_resched();
		if (keep_useful && !is_worthless)
			continue;
		if ((keep_useful && time_is_after_jiffies64(READ_ONCE(mapped->kept_until))) ||
		    atomic_cmpxchg(&mapped->references, 0, INT_MIN) != 0) {
			look_again |= !atomic_read(&mapped->references) ||
				      !mapped_object_is_kernel_code(mapped);
			continue;
		}
		if (mapped->ops->retire)
			mapped->ops->retire(mapped);
		xa_erase(&mapped_objects, id);
		count_mapped_object(mapped, -1);
		binding_retire(swap_binding(mapped, NULL));
		event_post(TC_EVENT_MAPPED_OBJECT_GONE, id);
		list_add(&mapped->dead_node, &dead);
	}
	mutex_unlock(&forget_lock);

	if (!list_empty(&dead))
		synchronize_rcu();
	list_for_each_entry_safe(mapped, next, &dead, dead_node)
		mapped->ops->free(mapped);
	return look_again;
}

void mapped_objects_forget_unused(void)
{
	forget_unused(false);
}

static void prune(struct work_struct *work)
{
	/* Mappings that have gone put their mapped objects from RCU callbacks. */
	ranges_barrier();
	if (forget_unused(true))
		mapped_objects_prune_soon();
	objects_trim();
}

void mapped_objects_prune_soon(void)
{
	assert_off_lane();
	queue_delayed_work(tracectl_workqueue, &prune_work, PRUNE_DELAY);
}

void mapped_objects_prune_now(void)
{
	assert_off_lane();
	mod_delayed_work(tracectl_workqueue, &prune_work, 0);
}

void mapped_objects_announce_all(void)
{
	struct mapped_object *mapped;
	unsigned long id;

	rcu_read_lock();
	xa_for_each(&mapped_objects, id, mapped)
		mapped_object_announce(mapped);
	rcu_read_unlock();
}

u32 mapped_objects_count(void)
{
	return atomic_read(&count);
}

void mapped_objects_exit(void)
{
	cancel_delayed_work_sync(&prune_work);
	ranges_barrier();
	mapped_objects_forget_unused();
	WARN_ON(!xa_empty(&mapped_objects));
}
