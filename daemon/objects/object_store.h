/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Objects: one set of tables for all mapped objects of the same build. Each is a checked blob,
 * mapped from a file of the daemon's own so that it costs no memory while unused and so that the
 * next daemon finds it.
 *
 * A worker that has parsed an untrusted file may have been taken over by it, and claim any key.
 * Such an object therefore gets a random key, and is shared only with blobs whose tables are equal.
 */
#pragma once

#include <sys/queue.h>
#include <sys/uio.h>

#include "base/table.h"
#include "lib/module/module.h"
#include "translator/object/tables/object.h"

/* What a worker can be asked to compile. */
enum object_part {
	PART_SYMBOLS = 1 << TC_TABLE_SYMBOLS,
	PART_UNWIND = 1 << TC_TABLE_UNWIND,
	PART_LINES = 1 << TC_TABLE_LINES,
};

struct object {
	char *name; /* the key in hex */
	char *id;   /* the build-id in hex, or else a hash */
	struct module_key key;
	struct object_view view;
	struct iovec blob;
	u32 parts;    /* that were asked for; the file may have had none */
	u32 uploaded; /* parts that the module has */
	u32 references;
	uid_t owner; /* of the first file that held it */
	TAILQ_ENTRY(object) idle_link;
};

struct object_store {
	struct module *module;
	int folder;
	bool cannot_write;
	struct table by_name;
	struct table untrusted_by_claimed_key;
	TAILQ_HEAD(, object) idle; /* unreferenced, oldest first */
	u32 idle_count;
	struct table bytes_by_owner; /* of untrusted objects: uid_t to u64 */
	u64 max_bytes_per_owner;
};

void object_store_init(struct object_store *store, struct module *module, int folder);
/* Leaves the files for the next daemon. */
void object_store_release(struct object_store *store);
/* Removes the files of objects that are not known. */
void object_store_sweep(struct object_store *store);

/* Whether a worker that is forked from now on has the tables mapped. At first it does not. */
void object_store_lend_to_workers(struct object_store *store, bool lends);

/* These two give a reference. fd is a worker's result. */
int object_from_result(struct object_store *store, int fd, bool is_untrusted, uid_t owner,
		       struct object **ret, struct error *error);
/* A known object, or one that an earlier daemon left; else NULL. */
struct object *object_find(struct object_store *store, const struct module_key *key, uid_t owner);
void object_put(struct object_store *store, struct object *object);
/* Forgets the owner's idle objects, oldest first, down to the limit. False if they are too few. */
bool object_store_trim_owner(struct object_store *store, uid_t owner);

/* Sends the module those of the parts that exist and that it lacks. */
int object_upload(struct object_store *store, struct object *object, u32 parts);

static inline bool object_is_untrusted(const struct object *object)
{
	return object->key.size > sizeof(object->view.key);
}

static inline bool object_counts_towards(const struct object *object, uid_t owner)
{
	return object_is_untrusted(object) && object->owner == owner;
}

static inline bool module_key_equal(const struct module_key *a, const struct module_key *b)
{
	return a->size == b->size && !memcmp(a->bytes, b->bytes, a->size);
}
