// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/maps/mapped_object.h"

#include <linux/hash.h>
#include <linux/jiffies.h>
#include <linux/slab.h>
#include <linux/xarray.h>

#include "kmod/base/events.h"
#include "kmod/base/workqueues.h"
#include "kmod/maps/ranges.h"
#include "kmod/unwind/step_cache.h"

#define MAX_PLACES 65536
/* Unused places are kept, so that the next run of a program finds its tables, up to this many. */
#define MAX_PLACES_KEPT 4096
#define MAX_PLACES_PER_OWNER (MAX_PLACES / 4)
#define OWNER_HASH_BITS 8
#define TIDY_DELAY (10 * HZ)

static DEFINE_XARRAY_ALLOC1(places);
static u32 next_id = TC_PLACE_KERNEL;
static atomic_t count;
/* Users whose ids hash alike share a count. */
static atomic_t count_by_owner[1 << OWNER_HASH_BITS];

static void tidy(struct work_struct *work);
static DECLARE_DELAYED_WORK(tidy_work, tidy);

/* Returns whether the counts are now within their limits. */
static bool count_place(const struct place *place, int change)
{
	atomic_t *owned = &count_by_owner[hash_32(place->owner, OWNER_HASH_BITS)];
	bool is_fair = !place->owner || atomic_add_return(change, owned) <= MAX_PLACES_PER_OWNER;

	return atomic_add_return(change, &count) <= MAX_PLACES && is_fair;
}

int place_register(struct place *place, gfp_t gfp)
{
	int err = -ENOSPC;

	atomic_set(&place->references, 1);
	if (count_place(place, 1))
		err = xa_alloc_cyclic(&places, &place->id, place,
				      XA_LIMIT(TC_PLACE_KERNEL, TC_PLACE_MAX), &next_id, gfp);
	places_tidy_soon();
	if (err < 0) {
		count_place(place, -1);
		return err;
	}
	/* The ids have wrapped around. */
	if (err)
		step_caches_forget();
	return 0;
}

struct place *place_peek(u32 id)
{
	return xa_load(&places, id);
}

struct place *place_find(u32 id)
{
	struct place *place;

	rcu_read_lock();
	place = place_peek(id);
	if (place && !place_try_get(place))
		place = NULL;
	rcu_read_unlock();
	return place;
}

static bool starts_run(const struct tc_frame *frames, u32 i)
{
	return frames[i].place != TC_PLACE_NONE && (!i || frames[i].place != frames[i - 1].place);
}

void places_get_frames(const struct tc_frame *frames, u32 depth)
{
	for (u32 i = 0; i < depth; i++)
		if (starts_run(frames, i))
			place_find(frames[i].place);
}

/* A place that could not be got is dead for good, so it is passed over here too. */
void places_put_frames(const struct tc_frame *frames, u32 depth)
{
	for (u32 i = 0; i < depth; i++) {
		struct place *place = starts_run(frames, i) ? place_find(frames[i].place) : NULL;

		if (place) {
			place_put(place);
			place_put(place);
		}
	}
}

void place_announce(const struct place *place)
{
	if (!READ_ONCE(place->is_unannounced))
		event_post(TC_EVENT_PLACE, place->id);
}

void place_set_flags(struct place *place, u32 set, u32 clear)
{
	u32 before = atomic_fetch_or(set, &place->flags);

	atomic_andnot(clear, &place->flags);
	if (~before & set)
		place_announce(place);
}

static void binding_retire(struct binding *binding)
{
	if (!binding)
		return;
	if (binding->object)
		object_put(binding->object);
	kfree_rcu(binding, rcu);
}

static struct binding *exchange_binding(struct place *place, struct binding *binding)
{
	return unrcu_pointer(xchg(&place->binding, RCU_INITIALIZER(binding)));
}

int place_bind(struct place *place, const struct object_key *key, const void *segments, u32 count)
{
	struct binding *binding = kzalloc(struct_size(binding, segments, count), GFP_KERNEL);

	if (!binding)
		return -ENOMEM;
	binding->object = key ? object_get(key) : NULL;
	if (key && !binding->object) {
		kfree(binding);
		return -ENOMEM;
	}
	if (key && place->owner && !object_charge(binding->object, place->owner)) {
		binding_retire(binding);
		return -EDQUOT;
	}
	binding->segment_count = count;
	if (count)
		memcpy(binding->segments, segments, count * sizeof(binding->segments[0]));

	binding = exchange_binding(place, binding);
	if (binding)
		step_caches_forget();
	binding_retire(binding);
	place_set_flags(place, 0, TC_PLACE_WANTED);
	return 0;
}

/* One without tables may hold a file open, or have failed for a reason that has passed. */
static bool has_lasting_use(const struct place *place)
{
	const struct binding *binding;
	bool has_object;

	rcu_read_lock();
	binding = place_binding(place);
	has_object = binding && binding->object;
	rcu_read_unlock();
	return has_object && !(atomic_read(&place->flags) & TC_PLACE_UNLOADED);
}

/* Returns whether any that it kept may have to go later. */
static bool forget_unused(bool keep_useful)
{
	static DEFINE_MUTEX(forget_lock);
	struct place *place, *next;
	bool look_again = false;
	unsigned long id;
	LIST_HEAD(dead);

	mutex_lock(&forget_lock);
	xa_for_each(&places, id, place) {
		bool is_worthless =
			!has_lasting_use(place) || atomic_read(&count) > MAX_PLACES_KEPT;

		cond_resched();
		if (keep_useful && !is_worthless)
			continue;
		if ((keep_useful && time_is_after_jiffies64(READ_ONCE(place->kept_until))) ||
		    atomic_cmpxchg(&place->references, 0, INT_MIN) != 0) {
			look_again |=
				!atomic_read(&place->references) || !place_is_kernel_code(place);
			continue;
		}
		if (place->ops->retire)
			place->ops->retire(place);
		xa_erase(&places, id);
		count_place(place, -1);
		binding_retire(exchange_binding(place, NULL));
		event_post(TC_EVENT_PLACE_GONE, id);
		list_add(&place->dead_node, &dead);
	}
	mutex_unlock(&forget_lock);

	if (!list_empty(&dead))
		synchronize_rcu();
	list_for_each_entry_safe(place, next, &dead, dead_node)
		place->ops->free(place);
	return look_again;
}

void places_forget_unused(void)
{
	forget_unused(false);
}

static void tidy(struct work_struct *work)
{
	/* Mappings that have gone put their places from RCU callbacks. */
	ranges_barrier();
	if (forget_unused(true))
		places_tidy_soon();
	objects_trim();
}

void places_tidy_soon(void)
{
	queue_delayed_work(tracectl_workqueue, &tidy_work, TIDY_DELAY);
}

void places_tidy_now(void)
{
	mod_delayed_work(tracectl_workqueue, &tidy_work, 0);
}

void places_announce_all(void)
{
	struct place *place;
	unsigned long id;

	rcu_read_lock();
	xa_for_each(&places, id, place)
		place_announce(place);
	rcu_read_unlock();
}

u32 places_count(void)
{
	return atomic_read(&count);
}

void places_exit(void)
{
	cancel_delayed_work_sync(&tidy_work);
	ranges_barrier();
	places_forget_unused();
	WARN_ON(!xa_empty(&places));
}
