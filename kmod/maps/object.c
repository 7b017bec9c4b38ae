// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/maps/object.h"

#include <linux/hashtable.h>
#include <linux/jhash.h>
#include <linux/mm.h>
#include <linux/moduleparam.h>
#include <linux/slab.h>

#include "kmod/maps/mapped_object.h"
#include "runtime/tables/lines.h"
#include "runtime/tables/symbols.h"
#include "runtime/tables/unwind.h"

#define MAX_OBJECTS_KEPT 4096
/* The files of one user other than root may fill this part of the store. */
#define OWNER_SHARE 2

static unsigned long table_bytes_max = 256UL << 20;
module_param(table_bytes_max, ulong, 0600);
MODULE_PARM_DESC(table_bytes_max, "Memory for unwind, symbol and line tables");

static const char *(*const checks[TC_TABLE_KIND_COUNT])(const void *data, size_t size) = {
	[TC_TABLE_UNWIND] = tc_unwind_table_check,
	[TC_TABLE_SYMBOLS] = tc_symbol_table_check,
	[TC_TABLE_LINES] = tc_line_table_check,
};

atomic_t maps_generation;

static DEFINE_MUTEX(store_lock);
static DEFINE_HASHTABLE(by_key, 10);
static LIST_HEAD(by_use); /* the most recently used is last */
static u32 object_count;
static u64 table_bytes;

static u32 hash_key(const struct object_key *key)
{
	return jhash(key->bytes, key->size, 0);
}

static struct object *find(const struct object_key *key)
{
	struct object *object;

	lockdep_assert_held(&store_lock);
	hash_for_each_possible(by_key, object, by_key, hash_key(key)) {
		if (memcmp(&object->key, key, sizeof(*key)) == 0) {
			list_move_tail(&object->by_use, &by_use);
			return object;
		}
	}
	return NULL;
}

static struct object *create(const struct object_key *key)
{
	struct object *object = kzalloc(sizeof(*object), GFP_KERNEL);

	lockdep_assert_held(&store_lock);
	if (!object)
		return NULL;
	object->key = *key;
	hash_add(by_key, &object->by_key, hash_key(key));
	list_add_tail(&object->by_use, &by_use);
	object_count++;
	return object;
}

static u64 object_bytes(const struct object *object)
{
	u64 bytes = 0;

	for (u32 kind = 0; kind < TC_TABLE_KIND_COUNT; kind++)
		bytes += object->table_size[kind];
	return bytes;
}

/* Evicts unused objects, the longest unused first, until both bounds hold. */
static void evict(u64 max_bytes, u32 max_count)
{
	struct object *object, *next;
	LIST_HEAD(evicted);

	lockdep_assert_held(&store_lock);
	list_for_each_entry_safe(object, next, &by_use, by_use) {
		if (table_bytes <= max_bytes && object_count <= max_count)
			break;
		if (object->users)
			continue;
		hash_del(&object->by_key);
		list_move(&object->by_use, &evicted);
		object_count--;
		table_bytes -= object_bytes(object);
	}
	if (list_empty(&evicted))
		return;

	synchronize_rcu();
	list_for_each_entry_safe(object, next, &evicted, by_use) {
		for (u32 kind = 0; kind < TC_TABLE_KIND_COUNT; kind++)
			kvfree(rcu_dereference_protected(object->tables[kind], true));
		kfree(object);
	}
}

struct object *object_get(const struct object_key *key)
{
	struct object *object;

	mutex_lock(&store_lock);
	object = find(key) ?: create(key);
	if (object)
		object->users++;
	mutex_unlock(&store_lock);
	return object;
}

void object_put(struct object *object)
{
	mutex_lock(&store_lock);
	if (!--object->users)
		object->owner = 0;
	mutex_unlock(&store_lock);
}

static bool fits_share(uid_t owner, s64 more)
{
	u64 share = READ_ONCE(table_bytes_max) / OWNER_SHARE;
	const struct object *object;
	u64 bytes = more;

	lockdep_assert_held(&store_lock);
	if (!owner || table_bytes + more <= share)
		return true;
	list_for_each_entry(object, &by_use, by_use)
		if (object->users && object->owner == owner)
			bytes += object_bytes(object);
	return bytes <= share;
}

static bool try_charge(struct object *object, uid_t owner)
{
	bool fits;

	mutex_lock(&store_lock);
	fits = object->users > 1 || fits_share(owner, object_bytes(object));
	if (fits && object->users == 1)
		object->owner = owner;
	mutex_unlock(&store_lock);
	return fits;
}

bool object_charge(struct object *object, uid_t owner)
{
	if (try_charge(object, owner))
		return true;
	mapped_objects_forget_unused();
	return try_charge(object, owner);
}

int object_describe(const struct object_key *key, struct tc_object_info *ret)
{
	struct object *object;

	mutex_lock(&store_lock);
	object = find(key);
	if (object) {
		memcpy(ret->table_size, object->table_size, sizeof(ret->table_size));
		ret->mapped_objects = object->users;
	}
	mutex_unlock(&store_lock);
	return object ? 0 : -ENOENT;
}

static int install(struct object *object, enum tc_table_kind kind, const struct blob *table)
{
	u64 limit = READ_ONCE(table_bytes_max);
	const void *old = NULL;
	int err = -ENOSPC;

	if (table->size > limit)
		return err;

	mutex_lock(&store_lock);
	limit += (u64)object->table_size[kind] - table->size;
	evict(limit, U32_MAX);
	if (table_bytes <= limit &&
	    fits_share(object->owner, (s64)table->size - object->table_size[kind])) {
		table_bytes += (u64)table->size - object->table_size[kind];
		object->table_size[kind] = table->size;
		old = rcu_replace_pointer(object->tables[kind], table->data,
					  lockdep_is_held(&store_lock));
		err = 0;
	}
	mutex_unlock(&store_lock);

	if (old) {
		maps_next_generation();
		synchronize_rcu();
		kvfree(old);
	}
	return err;
}

int object_set_table(const struct object_key *key, enum tc_table_kind kind, struct blob *table,
		     struct reason *why)
{
	const char *fault = checks[kind](table->data, table->size);
	struct object *object;
	int err;

	might_sleep();
	if (fault)
		return refuse(why, -EINVAL, "%s", fault);
	object = object_get(key);
	if (!object)
		return -ENOMEM;

	err = install(object, kind, table);
	if (err == -ENOSPC) {
		mapped_objects_forget_unused();
		err = install(object, kind, table);
	}
	object_put(object);
	if (err)
		return refuse(
			why, err,
			"the table store is full; raise /sys/module/tracectl/parameters/table_bytes_max");
	table->data = NULL;
	return 0;
}

void objects_trim(void)
{
	mutex_lock(&store_lock);
	evict(READ_ONCE(table_bytes_max), MAX_OBJECTS_KEPT);
	mutex_unlock(&store_lock);
}

void objects_describe(struct tc_info *info)
{
	mutex_lock(&store_lock);
	info->objects = object_count;
	info->table_bytes = table_bytes;
	info->table_bytes_max = READ_ONCE(table_bytes_max);
	mutex_unlock(&store_lock);
}

void objects_exit(void)
{
	mutex_lock(&store_lock);
	evict(0, 0);
	mutex_unlock(&store_lock);
}
