/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A mapped object is the kernel, one insertion of a module, one version of a mapped file, or a
 * vDSO. The daemon binds it to the object (object.h) that has its tables.
 *
 * Mappings, interned stacks and sites hold references. Dropping the last one frees nothing, so it
 * is safe anywhere: the mapped object stays as a cache until a work item finds it unused.
 */
#pragma once

#include <linux/atomic.h>
#include <linux/rcupdate.h>

#include "kmod/base/assert.h"
#include "kmod/maps/object.h"
#include "runtime/stack/frame.h"

/* What the daemon said that a mapped object holds. Immutable. */
struct binding {
	struct rcu_head rcu;
	struct object *object; /* NULL: nothing that can be used */
	u32 segment_count;
	struct tc_segment segments[];
};

struct mapped_object {
	u32 id;
	enum tc_mapped_object_kind kind;
	struct binding __rcu *binding; /* NULL until the daemon has spoken */
	atomic_t references;	       /* negative once it is being freed */
	atomic_t flags;	     /* enum tc_mapped_object_flag, but for TC_MAPPED_OBJECT_BOUND */
	bool is_unannounced; /* the daemon could not open it yet */
	uid_t owner;	     /* as in struct tc_mapped_object_info */
	u64 kept_until;	     /* in jiffies, even if unused */
	const char *path;
	const struct mapped_object_ops *ops;
	struct list_head dead_node;
};

struct mapped_object_ops {
	/* Nothing can get a reference any more. May be NULL. */
	void (*retire)(struct mapped_object *mapped);
	/* A grace period later. May sleep. */
	void (*free)(struct mapped_object *mapped);
};

static inline bool mapped_object_is_kernel_code(const struct mapped_object *mapped)
{
	return mapped->kind == TC_MAPPED_OBJECT_IS_KERNEL ||
	       mapped->kind == TC_MAPPED_OBJECT_IS_MODULE;
}

/* Under RCU, which interrupts being off implies. */
static inline const struct binding *mapped_object_binding(const struct mapped_object *mapped)
{
	assert_in_rcu();
	return rcu_dereference_raw(mapped->binding);
}

/* Gives an id and one reference to a mapped object whose kind, owner, path and ops are set. */
int mapped_object_register(struct mapped_object *mapped, gfp_t gfp);

/* These six are safe in any context. */
static inline bool mapped_object_try_get(struct mapped_object *mapped)
{
	return atomic_inc_unless_negative(&mapped->references);
}

static inline void mapped_object_get(struct mapped_object *mapped)
{
	atomic_inc(&mapped->references);
}

static inline void mapped_object_put(struct mapped_object *mapped)
{
	smp_mb__before_atomic();
	atomic_dec(&mapped->references);
}

/* With a reference; or NULL. */
struct mapped_object *mapped_object_find(u32 id);
void mapped_objects_get_frames(const struct tc_frame *frames, u32 depth);
void mapped_objects_put_frames(const struct tc_frame *frames, u32 depth);

/* Under RCU: with no reference; or NULL. */
struct mapped_object *mapped_object_peek(u32 id);

/* Process context; neither sleeps. A change is announced. */
void mapped_object_set_flags(struct mapped_object *mapped, u32 set, u32 clear);
void mapped_object_announce(const struct mapped_object *mapped);

/* May sleep. key may be NULL. EDQUOT if the owner's tables would take too much of the store. */
int mapped_object_bind(struct mapped_object *mapped, const struct object_key *key,
		       const void *segments, u32 count);

/* May sleep. Frees every mapped object that nothing refers to, however recently it was used. */
void mapped_objects_forget_unused(void);
/* Any context but a handler. Both free, in the background, those that are not worth keeping. */
void mapped_objects_prune_soon(void);
void mapped_objects_prune_now(void);

void mapped_objects_announce_all(void);
u32 mapped_objects_count(void);
void mapped_objects_exit(void);
