/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The daemon's folders. The cache's top is closed to workers, so each of them reaches only the
 * folder whose descriptor it is lent. On a full or read-only disk, any may be -1.
 */
#pragma once

#include "base/error.h"
#include "daemon/host/users.h"

struct folders {
	int object_cache;     /* workers', for files that only root could have written */
	int translator_cache; /* workers' */
	int fetched;	      /* workers': debug files from a server */
	int tables;	      /* the daemon's: the blob of each object in use */
	int mapped_objects;   /* the daemon's, until the next boot: each bound mapped object */
	int ended;	      /* likewise: which configs' traces were detached, or have exited */
	int swapped;	      /* likewise: the traces that wait for a new module */
	int armed;	      /* the daemon's, across boots; see reconcile/crash_guard.h */
	int proven;	      /* likewise */
};

int folders_open(struct folders *folders, const struct user_ids *workers, struct error *error);
void folders_close(struct folders *folders);

/* A path by which a worker reaches the folder; to be freed. */
char *folder_path(int folder);
/* Replaces the file in one step. */
int folder_write(int folder, const char *name, const void *data, size_t size);
/* Removes each file for which keep() returns false. */
void folder_sweep(int folder, bool (*keep)(void *arg, const char *name), void *arg);
void folder_empty(int folder);
