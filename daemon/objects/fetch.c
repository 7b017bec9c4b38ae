// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * No stack waits for a fetch: it is printed with what there is, and the object's tables are loaded
 * again once the file has come. A translation may wait; see translation/debug_files.c.
 */
#include "daemon/objects/mapped_object.h"

#include "daemon/loop/log.h"
#include "translator/object/locate/debuginfod.h"

/* A kernel's file is large. libdebuginfod gives up on a server that stalls. */
#define TIME_LIMIT 3600
#define MAX_REMEMBERED 4096
#define MAX_RUNNING 4
#define FIRST_PAUSE_NS (5 * NSEC_PER_SEC)
#define MAX_PAUSE_NS (600 * NSEC_PER_SEC)

static void start_next(struct fetches *fetches);

static void fetch_free(void *arg)
{
	struct download *fetch = arg;

	job_cancel(fetch->job);
	free(fetch->problem);
	free(fetch);
}

void fetches_release(struct fetches *fetches)
{
	table_release(&fetches->by_id, fetch_free);
	VEC_FREE(&fetches->queue);
	VEC_FREE(&fetches->watchers);
}

void fetches_watch(struct fetches *fetches, struct fetch_watcher *watcher)
{
	VEC_PUSH(&fetches->watchers, watcher);
}

void fetches_unwatch(struct fetches *fetches, struct fetch_watcher *watcher)
{
	VEC_FOR_EACH(each, &fetches->watchers) {
		if (*each == watcher)
			*each = fetches->watchers.items[--fetches->watchers.count];
	}
}

/* Any call may change the list. */
static void tell_watchers(struct fetches *fetches)
{
	VEC_FOR_EACH(each, &fetches->watchers)
		(*each)->is_due = true;
	for (size_t i = 0; i < fetches->watchers.count;) {
		struct fetch_watcher *watcher = fetches->watchers.items[i++];

		if (MOVE_OUT(watcher->is_due, false)) {
			watcher->ended(watcher->arg);
			i = 0;
		}
	}
}

static int run_fetch(void *arg, struct worker *worker, struct error *error)
{
	const struct download *fetch = arg;
	AUTO(freep) char *folder = folder_path(fetch->set->folders->fetched);

	return debuginfod_fetch(fetch->set->fetches.urls, folder, &fetch->id, error);
}

static void reload_if_fetched(void *value, void *id)
{
	struct mapped_object *mapped = value;

	if (mapped->object && build_id_equal(&mapped->object->view.build_id, id))
		mapped_object_reload(mapped);
}

/* No failure is final: a server may be down, or not have indexed a new build yet. */
static void on_fetched(void *arg, struct job_result *result)
{
	struct download *fetch = arg;
	struct mapped_objects *set = fetch->set;

	fetch->job = NULL;
	fetch->is_pending = false;
	set->fetches.running_count--;
	free(MOVE(fetch->problem));
	if (result->code) {
		if (result->code != -ENOENT && !fetch->failures)
			log_warning("%s", result->message);
		fetch->problem = xstrdup(result->message);
		fetch->retry_ns =
			now_ns() + backoff_ns(++fetch->failures, FIRST_PAUSE_NS, MAX_PAUSE_NS);
	} else {
		log_info("Fetched the debug file of build %s.", build_id_format(&fetch->id).text);
		fetch->failures = 0;
		fetch->retry_ns = now_ns() + MAX_PAUSE_NS;
		table_release(&set->keys_by_file, free);
		table_for_each(&set->by_id, reload_if_fetched, &fetch->id);
	}
	start_next(&set->fetches);
	tell_watchers(&set->fetches);
}

/* The latest goes first, so a translation does not wait behind all the files of a profile. */
static void start_next(struct fetches *fetches)
{
	static const struct job_type type = { "tracectl-fetch", run_fetch, NULL, on_fetched };

	while (fetches->queue.count && fetches->running_count < MAX_RUNNING) {
		struct download *fetch = fetches->queue.items[--fetches->queue.count];

		fetch->job = job_submit(fetch->set->workers, &type, fetch, JOB_URGENT, TIME_LIMIT);
		job_lend_fd(fetch->job, fetch->set->folders->fetched);
		fetches->running_count++;
	}
}

static void forget_if_ended(void *value, void *table)
{
	struct download *fetch = value;

	if (!fetch->is_pending)
		fetch_free(table_remove(table, fetch->id.bytes, fetch->id.size));
}

const struct download *fetch_find(const struct fetches *fetches, const struct build_id *id)
{
	return table_get(&fetches->by_id, id->bytes, id->size);
}

const struct download *fetch_request(struct mapped_objects *set, const struct build_id *id,
				     bool is_forced)
{
	struct fetches *fetches = &set->fetches;
	struct download *fetch = table_get(&fetches->by_id, id->bytes, id->size);

	if (!fetches->urls || !fetches->urls[strspn(fetches->urls, " ")] || !id->size)
		return NULL;
	if (!fetch && fetches->queue.count >= MAX_REMEMBERED / 2)
		return NULL;
	if (!fetch) {
		if (fetches->by_id.count >= MAX_REMEMBERED)
			table_for_each(&fetches->by_id, forget_if_ended, &fetches->by_id);
		fetch = NEW(struct download);
		*fetch = (struct download){ .id = *id, .set = set };
		table_put(&fetches->by_id, id->bytes, id->size, fetch);
	}
	if (!fetch->is_pending && (is_forced || now_ns() >= fetch->retry_ns)) {
		fetch->is_pending = true;
		VEC_PUSH(&fetches->queue, fetch);
		start_next(fetches);
	}
	return fetch;
}

/* The kernel lists its own names, so its file is of use only for lines and for unwinding. */
void mapped_object_fetch_debug_file(const struct mapped_object *mapped)
{
	const struct object_view *view = &mapped->object->view;

	if (mapped->set->fetches.urls && view->flags & OBJECT_WANTS_DEBUG_FILE &&
	    (mapped->info.kind == TC_MAPPED_OBJECT_IS_FILE ||
	     (mapped_object_is_in_kernel(mapped) && mapped->asked & (PART_LINES | PART_UNWIND))))
		fetch_request(mapped->set, &view->build_id, false);
}
