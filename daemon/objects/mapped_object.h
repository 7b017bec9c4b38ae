/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The daemon's picture of the module's places, and of the object that each holds. A place stays
 * here after the module has dropped it, until no record in any ring can refer to it.
 */
#pragma once

#include "daemon/objects/fetch.h"
#include "daemon/host/folders.h"
#include "daemon/worker/worker.h"
#include "lib/symbolizer/object.h"
#include "daemon/objects/object_store.h"

struct place {
	struct places *places;
	struct tc_place_info info;
	char *path;
	struct build_id build_id; /* a module's */
	u64 seen_ns;
	u64 gone_ns;		 /* 0 while the module has it */
	TAILQ_ENTRY(place) link; /* among the gone, or else the modules */

	struct object *object;	     /* or NULL */
	char *problem;		     /* why there is none, or why the module lacks it; or NULL */
	struct module_key bound_key; /* the module's view */
	u32 settled;		     /* parts that it has, or that cannot be had */
	u64 last_request;	     /* a value of places->requests */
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

/* What all the traces together need of one kind of place, as enum object_part. */
struct appetite {
	u32 in_module;
	u32 in_daemon; /* to print what they record */
};

struct demand {
	struct appetite kernel, user;
	bool preloads; /* places that nobody has asked for yet */
};

TAILQ_HEAD(place_list, place);

struct places {
	struct module *module;
	struct workers *workers;
	const struct folders *folders;
	u64 anchor_address;
	/* Something may have changed for whoever waits. Must not call back. */
	void (*changed)(void *arg, const struct place *place);
	void *arg;

	struct objects objects;
	struct table by_id;
	struct table keys_by_file; /* what files that were seen before turned out to hold */
	struct place_list modules, gone;
	u32 gone_count;
	struct demand demand;
	u64 requests;
	u32 loads_since_trim;
	struct job *trimming;
	struct fetches fetches;
	struct timer retries;
};

/* The fields down to arg have been set. */
void places_init(struct places *places);
void places_release(struct places *places);

/* TC_EVENT_PLACE and TC_EVENT_PLACE_GONE. The first returns NULL if it has gone already. */
struct place *places_update(struct places *places, u32 id);
void places_note_gone(struct places *places, u32 id);
/* Forgets the places that went before this time. */
void places_forget(struct places *places, u64 before_ns);
void places_set_demand(struct places *places, const struct demand *demand);

/* Asks the module about an id that has not been announced yet. NULL if there is no such place. */
struct place *places_find(struct places *places, u32 id);

/* True once there is nothing more to wait for: the parts are there, or never will be. */
bool place_request(struct place *place, u32 parts, enum job_priority priority);
/* Tells the module of place->object, or that there is none. */
void place_bind(struct place *place);
/* Loads it again, since a debug file may have appeared. */
void place_reload(struct place *place);
/* Ends the pause after a transient failure, if it is in one. Requests then wait for the outcome. */
void place_retry_now(struct place *place);
/* For a place with an object, whose frames are being printed. Cheap when repeated. */
void place_fetch_debug_file(const struct place *place);
/* What names its frames, as far as it is loaded. */
struct output_place place_for_output(const struct place *place);

static inline bool place_is_in_kernel(const struct place *place)
{
	return place->info.kind == TC_PLACE_IS_KERNEL || place->info.kind == TC_PLACE_IS_MODULE;
}

static inline bool place_is_foreign(const struct place *place)
{
	return place->info.kind == TC_PLACE_IS_FILE && !(place->info.flags & TC_PLACE_ROOT_ONLY);
}

static inline bool place_is_present(const struct place *place)
{
	return !place->gone_ns && !(place->info.flags & TC_PLACE_UNLOADED);
}

/* For the files of this folder. */

/* Takes a place into the picture, with no object. */
struct place *place_new(struct places *places, const struct module_place *state);
void place_set_gone(struct place *place);
const struct appetite *place_appetite(const struct place *place);

/* Starts a worker. The parts include those that it has. */
void place_load(struct place *place, u32 parts, enum job_priority priority);

/* retry.c: a transient failure stands only until the next attempt. arg is the places. */
void place_retry_later(struct place *place);
void places_retry(void *arg);

/* load.c: the worker's half of loading. arg is the place. */
int place_compile(void *arg, struct worker *worker, struct error *error);
void place_open_for_worker(void *arg, struct job *job, const char *path);

/* bind.c. The first takes over the reference. */
void place_set_object(struct place *place, struct object *object);
void place_set_problem(struct place *place, const char *problem);

/* quota.c: after a load, brings the tables of that file's owner back within their limit. */
void place_enforce_quota(const struct place *loaded);

/* notes.c: what lets the next daemon name the records that this one has not read. */
void place_write_note(const struct place *place);
void place_remove_note(const struct place *place);
/* Notes of places that have gone are of use only if there are slots to adopt. */
void places_read_notes(struct places *places, bool keep_gone);
