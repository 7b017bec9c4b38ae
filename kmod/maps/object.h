/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The table store: an object is a set of checked tables, which mapped objects share. */
#pragma once

#include <linux/list.h>
#include <linux/rcupdate.h>

#include "kmod/base/assert.h"
#include "kmod/base/blob.h"
#include "kmod/base/reason.h"
#include "uapi/tracectl.h"

struct object_key {
	u8 size;
	u8 bytes[TC_MAX_KEY]; /* zero beyond size */
};

struct object {
	/* Read under RCU, through a mapped object's binding. */
	void __rcu *tables[TC_TABLE_KIND_COUNT];
	struct object_key key;

	/* Under the store's lock. */
	struct hlist_node by_key;
	struct list_head by_use;
	u32 table_size[TC_TABLE_KIND_COUNT];
	u32 users;
	uid_t owner; /* the user whose share of the store it takes while it is in use; or 0 */
};

/* Under RCU, which interrupts being off implies. NULL if the object, or that table, is missing. */
static inline const void *object_table(const struct object *object, enum tc_table_kind kind)
{
	assert_in_rcu();
	return object ? rcu_dereference_raw(object->tables[kind]) : NULL;
}

/* Changes with what an offset in a mapped object means. A cache of lookups is then emptied. */
extern atomic_t maps_generation;

/* Any context, after such a change. */
static inline void maps_next_generation(void)
{
	/* A reader that acquires the new generation sees the change. */
	smp_mb__before_atomic();
	atomic_inc(&maps_generation);
}

/* All of these may sleep. */

/* Finds or makes the object. NULL if there is no memory. */
struct object *object_get(const struct object_key *key);
/* Readers under RCU may still be using it. */
void object_put(struct object *object);

/* Counts an object that the caller uses towards a user's share. False if that would be exceeded. */
bool object_charge(struct object *object, uid_t owner);

int object_describe(const struct object_key *key, struct tc_object_info *ret);
/* On success the store has taken table->data. */
int object_set_table(const struct object_key *key, enum tc_table_kind kind, struct blob *table,
		     struct reason *why);

/* Evicts the unused objects beyond those worth keeping. */
void objects_trim(void);
void objects_describe(struct tc_info *info);
void objects_exit(void);
