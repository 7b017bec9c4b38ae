// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Debug files from a debuginfod server, if one is configured. Nothing waits for a fetch: stacks are
 * printed with what there is, and the object's places are loaded again once the file has come.
 */
#include "daemon/places/places.h"

#include "daemon/loop/log.h"
#include "translator/object/debuginfod.h"

#define TIME_LIMIT 600
#define MAX_ASKED 4096
#define FIRST_PAUSE_NS (5 * NSEC_PER_SEC)
#define MAX_PAUSE_NS (600 * NSEC_PER_SEC)

static void start_next(struct places *places);

static int fetch(void *arg, struct worker *worker, struct error *error)
{
	const struct places *places = arg;
	AUTO(freep) char *folder = folder_path(places->folders->fetched);

	return debuginfod_fetch(places->fetches.urls, folder, places->fetches.queue.items, error);
}

static void reload_if_fetched(void *value, void *id)
{
	struct place *place = value;

	if (place->object && build_id_equal(&place->object->view.build_id, id))
		place_reload(place);
}

static void on_fetched(void *arg, struct job_result *result)
{
	struct places *places = arg;
	struct fetches *fetches = &places->fetches;
	struct build_id *first = fetches->queue.items;

	fetches->job = NULL;
	if (!result->code) {
		fetches->failures = 0;
		log_info("Fetched the debug file of build %s.", build_id_format(first).text);
		table_release(&places->keys_by_file, free);
		table_for_each(&places->by_id, reload_if_fetched, first);
	} else if (result->code != -ENOENT) {
		/* Only the server's "not found" is final. A stack after the pause asks again. */
		log_warning("%s", result->message);
		table_remove(&fetches->asked, first->bytes, first->size);
		fetches->paused_until_ns =
			now_ns() + backoff_ns(++fetches->failures, FIRST_PAUSE_NS, MAX_PAUSE_NS);
	}
	*first = fetches->queue.items[--fetches->queue.count];
	start_next(places);
}

static void start_next(struct places *places)
{
	static const struct job_type type = { "tracectl-fetch", fetch, NULL, on_fetched };
	struct fetches *fetches = &places->fetches;

	if (fetches->job || !fetches->queue.count)
		return;
	fetches->job = job_submit(places->workers, &type, places, JOB_URGENT, TIME_LIMIT);
	job_lend_fd(fetches->job, places->folders->fetched);
}

void place_fetch_debug_file(const struct place *place)
{
	struct fetches *fetches = &place->places->fetches;
	const struct object_view *view = &place->object->view;
	const struct build_id *id = &view->build_id;

	if (!fetches->urls || !(view->flags & OBJECT_WANTS_DEBUG_FILE) || !id->size ||
	    place->info.kind != TC_PLACE_IS_FILE || fetches->queue.count >= MAX_ASKED ||
	    (fetches->failures && now_ns() < fetches->paused_until_ns))
		return;
	if (fetches->asked.count >= MAX_ASKED)
		table_release(&fetches->asked, NULL);
	if (table_put(&fetches->asked, id->bytes, id->size, fetches))
		return;
	VEC_PUSH(&fetches->queue, *id);
	start_next(place->places);
}
