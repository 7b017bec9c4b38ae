/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Places: the kernel, each insertion of a module, each version of a mapped file, the vDSOs.
 *
 * Mappings, interned stacks and sites hold references. Dropping the last one frees nothing, so it
 * is safe anywhere: the place stays as a cache until a work item finds it unused.
 */
#pragma once

#include <linux/atomic.h>
#include <linux/rcupdate.h>

#include "kmod/maps/object.h"
#include "runtime/stack/frame.h"

/* What the daemon said that a place holds. Immutable. */
struct binding {
	struct rcu_head rcu;
	struct object *object; /* NULL: nothing that can be used */
	u32 segment_count;
	struct tc_segment segments[];
};

struct place {
	u32 id;
	enum tc_place_kind kind;
	struct binding __rcu *binding; /* NULL until the daemon has spoken */
	atomic_t references;	       /* negative once it is being freed */
	atomic_t flags;		       /* enum tc_place_flag, but for TC_PLACE_BOUND */
	bool is_unannounced;	       /* the daemon could not open it yet */
	uid_t owner;		       /* as in struct tc_place_info */
	u64 kept_until;		       /* in jiffies, even if unused */
	const char *path;
	const struct place_ops *ops;
	struct list_head dead_node;
};

struct place_ops {
	/* Nothing can get a reference any more. May be NULL. */
	void (*retire)(struct place *place);
	/* A grace period later. May sleep. */
	void (*free)(struct place *place);
};

static inline bool place_is_kernel_code(const struct place *place)
{
	return place->kind == TC_PLACE_IS_KERNEL || place->kind == TC_PLACE_IS_MODULE;
}

/* Under RCU, which interrupts being off implies. */
static inline const struct binding *place_binding(const struct place *place)
{
	return rcu_dereference_raw(place->binding);
}

/* Gives an id and one reference to a place whose kind, owner, path and ops are set. */
int place_register(struct place *place, gfp_t gfp);

/* These six are safe in any context. */
static inline bool place_try_get(struct place *place)
{
	return atomic_inc_unless_negative(&place->references);
}

static inline void place_get(struct place *place)
{
	atomic_inc(&place->references);
}

static inline void place_put(struct place *place)
{
	smp_mb__before_atomic();
	atomic_dec(&place->references);
}

/* With a reference; or NULL. */
struct place *place_find(u32 id);
void places_get_frames(const struct tc_frame *frames, u32 depth);
void places_put_frames(const struct tc_frame *frames, u32 depth);

/* Under RCU: with no reference; or NULL. */
struct place *place_peek(u32 id);

/* Process context; neither sleeps. A change is announced. */
void place_set_flags(struct place *place, u32 set, u32 clear);
void place_announce(const struct place *place);

/* May sleep. key may be NULL. EDQUOT if the owner's tables would take too much of the store. */
int place_bind(struct place *place, const struct object_key *key, const void *segments, u32 count);

/* May sleep. Frees every place that nothing refers to, however recently it was used. */
void places_forget_unused(void);
/* Any context but a handler. Both free, in the background, those that are not worth keeping. */
void places_tidy_soon(void);
void places_tidy_now(void);

void places_announce_all(void);
u32 places_count(void);
void places_exit(void);
