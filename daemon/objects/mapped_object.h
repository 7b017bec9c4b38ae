/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A mapped object is one appearance of code: the kernel, one insertion of a module, or one version
 * of a file. The module announces each, and the daemon binds it to an object, which has the tables.
 * It stays here after the module has dropped it, until no record in any ring can refer to it.
 */
#pragma once

#include "daemon/host/folders.h"
#include "daemon/objects/fetch.h"
#include "daemon/objects/object_store.h"
#include "daemon/worker/worker.h"
#include "lib/symbolizer/object.h"

struct mapped_object {
	struct mapped_objects *set;
	struct tc_mapped_object_info info;
	char *path;
	struct build_id build_id; /* a module's */
	u64 seen_ns;
	u64 gone_ns;			 /* 0 while the module has it */
	TAILQ_ENTRY(mapped_object) link; /* among the gone, or else the modules */

	struct object *object;	     /* or NULL */
	char *problem;		     /* why there is none, or why the module lacks it; or NULL */
	struct module_key bound_key; /* the module's view */
	u32 final_parts;	     /* parts that it has, or that cannot be had */
	u64 last_request;	     /* a value of set->requests */
	bool is_released;
	bool skips_preloading, was_evicted;
	bool had_debug_file_candidate;

	struct job *job;
	u32 asked; /* the job's parts */
	enum job_priority priority;
	u64 wanted_ns;

	u32 failures; /* transient ones, in a row */
	u64 retry_ns; /* not 0 while what it has, or lacks, is the outcome of one */
};

/* What all the traces together need of one kind of mapped object, as enum object_part. */
struct table_needs {
	u32 in_module;
	u32 in_daemon; /* to print what they record */
};

struct demand {
	struct table_needs kernel, user;
	bool preloads; /* the tables that nobody has asked for yet */
};

TAILQ_HEAD(mapped_object_list, mapped_object);

struct mapped_objects {
	struct module *module;
	struct workers *workers;
	const struct folders *folders;
	u64 anchor_address;
	/* Something may have changed for whoever waits. Must not call back. */
	void (*changed)(void *arg, const struct mapped_object *mapped);
	void *arg;

	struct object_store object_store;
	struct table by_id;
	struct table keys_by_file; /* what files that were seen before turned out to hold */
	struct mapped_object_list modules, gone;
	u32 gone_count;
	struct demand demand;
	u64 requests;
	u32 loads_since_trim;
	struct job *trimming;
	struct fetches fetches;
	struct timer retries;
};

/* The fields down to arg have been set. */
void mapped_objects_init(struct mapped_objects *set);
void mapped_objects_release(struct mapped_objects *set);

/* The module's two events. The first returns NULL if it has gone already. */
struct mapped_object *mapped_objects_update(struct mapped_objects *set, u32 id);
void mapped_objects_note_gone(struct mapped_objects *set, u32 id);
/* Forgets those that went before this time. */
void mapped_objects_forget(struct mapped_objects *set, u64 before_ns);
void mapped_objects_set_demand(struct mapped_objects *set, const struct demand *demand);

/* Asks the module about an id that has not been announced yet. NULL if there is none. */
struct mapped_object *mapped_objects_find(struct mapped_objects *set, u32 id);

/* True once there is nothing more to wait for: the parts are there, or never will be. */
bool mapped_object_request(struct mapped_object *mapped, u32 parts, enum job_priority priority);
/* Tells the module of its object, or that there is none. */
void mapped_object_bind(struct mapped_object *mapped);
/* Loads it again, since a debug file may have appeared. */
void mapped_object_reload(struct mapped_object *mapped);
/* Ends the pause after a transient failure, if it is in one. Requests then wait for the outcome. */
void mapped_object_retry_now(struct mapped_object *mapped);
/* For one with an object, whose frames are being printed. Cheap when repeated. */
void mapped_object_fetch_debug_file(const struct mapped_object *mapped);
/* What names its frames, as far as it is loaded. */
struct symbolizer_object mapped_object_for_output(const struct mapped_object *mapped);

/*
 * The run() and the open() of a "tracectl-object" job that has been lent folders->fetched. Its
 * result is an object with just the lines of these addresses. arg is the mapped object.
 */
int mapped_object_compile_lines(const struct mapped_object *mapped,
				const struct address_list *addresses, struct worker *worker,
				struct error *error);
void mapped_object_open_for_worker(void *arg, struct job *job, const char *path);

static inline bool mapped_object_is_in_kernel(const struct mapped_object *mapped)
{
	return mapped->info.kind == TC_MAPPED_OBJECT_IS_KERNEL ||
	       mapped->info.kind == TC_MAPPED_OBJECT_IS_MODULE;
}

static inline bool mapped_object_is_untrusted(const struct mapped_object *mapped)
{
	return mapped->info.kind == TC_MAPPED_OBJECT_IS_FILE &&
	       !(mapped->info.flags & TC_MAPPED_OBJECT_ROOT_ONLY);
}

static inline bool mapped_object_is_present(const struct mapped_object *mapped)
{
	return !mapped->gone_ns && !(mapped->info.flags & TC_MAPPED_OBJECT_UNLOADED);
}

/* The rest is for this folder. Each file uses only those above it. */

/* mapped_object.c. A new one has no object. */
struct mapped_object *mapped_object_new(struct mapped_objects *set,
					const struct module_mapped_object *state);
void mapped_object_set_gone(struct mapped_object *mapped);
/* Takes over the reference. */
void mapped_object_set_object(struct mapped_object *mapped, struct object *object);
void mapped_object_set_problem(struct mapped_object *mapped, const char *problem);
/* After a transient failure. */
void mapped_object_retry_later(struct mapped_object *mapped);
const struct table_needs *mapped_object_needs(const struct mapped_object *mapped);

/* saved.c: what lets the next daemon name the records that this one has not read. */
void mapped_object_save(const struct mapped_object *mapped);
void mapped_object_remove_saved(const struct mapped_object *mapped);
/* Those that have gone are of use only if there are slots to take over. */
void mapped_objects_restore(struct mapped_objects *set, bool keep_gone);

/* quota.c: after a load, brings the tables of that file's owner back within their limit. */
void mapped_object_enforce_quota(const struct mapped_object *loaded);

/* compile_worker.c: the worker's half of loading. arg is the mapped object. */
int mapped_object_compile(void *arg, struct worker *worker, struct error *error);

/* load.c. The first starts a worker; the parts include those that it has. */
void mapped_object_load(struct mapped_object *mapped, u32 parts, enum job_priority priority);
/* Starts or cancels its loading, as its flags and the demand say. */
void mapped_object_update(struct mapped_object *mapped);

/* retry.c: loads those again whose pause is over. arg is the set. */
void mapped_objects_retry(void *arg);
