/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Debug files from a debuginfod server, if one is configured. */
#pragma once

#include "base/table.h"
#include "daemon/worker/worker.h"
#include "translator/object/elf/build_id.h"

struct mapped_objects;

/* What has become of the requests for one build's file. */
struct download {
	struct build_id id;
	struct job *job;
	struct mapped_objects *set;
	bool is_pending;
	char *problem; /* why the last attempt failed; or NULL */
	u32 failures;  /* in a row */
	u64 retry_ns;  /* until then it is not asked for again, unless somebody insists */
};

struct fetch_watcher {
	void (*ended)(void *arg); /* some fetch has; it may remove this watcher */
	void *arg;
	bool is_due;
};

struct fetches {
	const char *urls; /* NULL if there is no server */
	struct table by_id;
	VEC(struct download *) queue;
	u32 running_count;
	VEC(struct fetch_watcher *) watchers;
};

void fetches_release(struct fetches *fetches);

/* Asks for the file unless that has been done lately. NULL if there is no server, or no room. */
const struct download *fetch_request(struct mapped_objects *set, const struct build_id *id,
				     bool is_forced);
/* NULL if it has not been requested, or has been forgotten. */
const struct download *fetch_find(const struct fetches *fetches, const struct build_id *id);

/* The watcher stays the caller's. Removing one that was not added does nothing. */
void fetches_watch(struct fetches *fetches, struct fetch_watcher *watcher);
void fetches_unwatch(struct fetches *fetches, struct fetch_watcher *watcher);
