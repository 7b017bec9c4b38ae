// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/objects/mapped_object.h"

#include "daemon/loop/log.h"

/* A reader that is stalled for good must not make the daemon grow for good. */
#define MAX_GONE 16384
#define MAX_REMEMBERED_FILES 8192
#define CACHE_MAX_BYTES (1ULL << 30)
#define LOADS_PER_TRIM 256

#define FILE_TIME_LIMIT 60
#define DWARF_TIME_LIMIT 600

struct file_identity {
	u64 device, inode, size, changed_ns, is_foreign;
};

void places_init(struct places *places)
{
	objects_init(&places->objects, places->module, places->folders->tables);
	TAILQ_INIT(&places->modules);
	TAILQ_INIT(&places->gone);
	places->fetches.urls = getenv("DEBUGINFOD_URLS");
	timer_init(&places->retries, places->workers->event, places_retry, places);
}

static void place_free(void *arg)
{
	struct place *place = arg;

	job_cancel(place->job);
	free(place->path);
	free(place->problem);
	free(place);
}

void places_release(struct places *places)
{
	timer_release(&places->retries);
	job_cancel(places->trimming);
	fetches_release(&places->fetches);
	table_release(&places->by_id, place_free);
	table_release(&places->keys_by_file, free);
	objects_release(&places->objects);
}

struct place *place_new(struct places *places, const struct module_place *state)
{
	struct place *place = NEW(struct place);

	place->places = places;
	place->info = state->info;
	place->path = xstrdup(state->path);
	place->build_id = build_id_from_bytes(state->build_id, state->build_id_size);
	place->bound_key = state->key;
	place->seen_ns = now_ns();
	table_put(&places->by_id, &place->info.id, sizeof(u32), place);
	if (place->info.kind == TC_PLACE_IS_MODULE)
		TAILQ_INSERT_TAIL(&places->modules, place, link);
	return place;
}

static void forget(struct place *place)
{
	struct places *places = place->places;

	TAILQ_REMOVE(&places->gone, place, link);
	places->gone_count--;
	table_remove(&places->by_id, &place->info.id, sizeof(u32));
	place_remove_note(place);
	object_put(&places->objects, place->object);
	place_free(place);
}

void place_set_gone(struct place *place)
{
	struct places *places = place->places;

	if (place->info.kind == TC_PLACE_IS_MODULE)
		TAILQ_REMOVE(&places->modules, place, link);
	TAILQ_INSERT_TAIL(&places->gone, place, link);
	places->gone_count++;
	place->gone_ns = now_ns();
	/* A worker that has the file open can still give names to the records that are queued. */
	if (place->job && (place->priority == JOB_BACKGROUND || !job_has_started(place->job)))
		job_cancel(MOVE(place->job));
}

void places_note_gone(struct places *places, u32 id)
{
	struct place *place = table_get(&places->by_id, &id, sizeof(id));

	if (!place || place->gone_ns)
		return;
	place_set_gone(place);
	places->changed(places->arg, place);
	if (places->gone_count > MAX_GONE)
		forget(place);
}

void places_forget(struct places *places, u64 before_ns)
{
	struct place *place;

	while ((place = TAILQ_FIRST(&places->gone)) && place->gone_ns < before_ns)
		forget(place);
}

const struct appetite *place_appetite(const struct place *place)
{
	const struct demand *demand = &place->places->demand;

	return place_is_in_kernel(place) ? &demand->kernel : &demand->user;
}

struct output_place place_for_output(const struct place *place)
{
	struct output_place result = { .path = place->path };

	if (!place->object)
		return result;

	const struct object_view *view = &place->object->view;
	result.build_id = place->object->id;
	result.symbols = view->symbols;
	result.lines = view->lines;
	result.unwind = view->unwind;
	result.unwind_source = view->texts[OBJECT_TEXT_CFI_SOURCE];
	if (!place_is_in_kernel(place)) {
		result.segments = view->segments;
		result.segment_count = view->segment_count;
	}
	return result;
}

static struct file_identity identity_of(const struct place *place)
{
	const struct tc_place_info *info = &place->info;

	return (struct file_identity){ info->device, info->inode, info->size, info->changed_ns,
				       place_is_foreign(place) };
}

static void remember_file(const struct place *place)
{
	struct table *keys = &place->places->keys_by_file;
	struct file_identity identity = identity_of(place);

	if (place->info.kind != TC_PLACE_IS_FILE || !place->object || place->retry_ns)
		return;
	if (keys->count >= MAX_REMEMBERED_FILES)
		table_release(keys, free);
	free(table_put(keys, &identity, sizeof(identity),
		       xmemdup(&place->object->key, sizeof(place->object->key))));
}

/*
 * Saves a worker for a file that had a place before. A foreign file's identity can be forged, but
 * only on a device that is its owner's.
 */
static void recall_file(struct place *place)
{
	struct places *places = place->places;
	struct file_identity identity = identity_of(place);
	const struct module_key *key =
		table_get(&places->keys_by_file, &identity, sizeof(identity));
	struct object *object = key ? object_find(&places->objects, key, place->info.owner) : NULL;

	if (!object)
		return;
	place_set_object(place, object);
	place_bind(place);
	places->changed(places->arg, place);
}

static int trim_cache(void *arg, struct worker *worker, struct error *error)
{
	const struct places *places = arg;

	return object_cache_trim(places->folders->object_cache, CACHE_MAX_BYTES);
}

static void cache_trimmed(void *arg, struct job_result *result)
{
	struct places *places = arg;

	places->trimming = NULL;
	if (result->code)
		log_warning("Cannot trim the cache: %s", result->message);
}

static void count_load(struct places *places)
{
	static const struct job_type type = { "tracectl-trim", trim_cache, NULL, cache_trimmed };

	if (++places->loads_since_trim < LOADS_PER_TRIM || places->trimming ||
	    places->folders->object_cache < 0)
		return;
	places->loads_since_trim = 0;
	places->trimming = job_submit(places->workers, &type, places, JOB_BACKGROUND, 60);
	job_lend_fd(places->trimming, places->folders->object_cache);
}

/* Guesswork may fill three quarters of the module's store; the rest is for what is wanted. */
static bool is_worth_preloading(const struct place *place, const struct object *object)
{
	struct tc_info info;

	return object->uploaded || module_info(place->places->module, &info) ||
	       info.table_bytes + object->view.tables[TC_TABLE_UNWIND].size <=
		       info.table_bytes_max / 4 * 3;
}

static void take_result(struct place *place, const struct job_result *result)
{
	struct objects *objects = &place->places->objects;
	bool is_guess = !place->object && place->priority == JOB_BACKGROUND;
	struct object *object = NULL;
	struct error error;
	int err = result->code;

	/* Tables that may lack something get a key of their own, as a foreign file's do. */
	if (err)
		error_set(&error, 0, "%s", result->message);
	else
		err = object_from_result(objects, result->fd,
					 place_is_foreign(place) || result->is_transient,
					 place->info.owner, &object, &error);

	/* ENODATA: no process has the file at the moment. */
	bool is_transient = result->is_transient || error_is_transient(err) || err == -ENODATA;
	place->retry_ns = 0;
	if (is_transient)
		place_retry_later(place);
	/* The place stays unbound, so the first stack that needs it asks for it. */
	if (is_guess && (is_transient || (object && !is_worth_preloading(place, object)))) {
		place->skips_preloading = !is_transient;
		object_put(objects, object);
		return;
	}
	if (object)
		place_set_object(place, object);
	place->settled |= place->asked;
	place_set_problem(place, object ? NULL : error.message);
	place_bind(place);
	remember_file(place);
	if (!place->retry_ns)
		place->failures = 0;
}

static void reconsider(struct place *place);

static void on_compiled(void *arg, struct job_result *result)
{
	struct place *place = arg;
	struct places *places = place->places;

	place->job = NULL;
	take_result(place, result);
	place_enforce_quota(place);
	count_load(places);
	reconsider(place);
	places->changed(places->arg, place);
}

void place_load(struct place *place, u32 parts, enum job_priority priority)
{
	static const struct job_type type = { "tracectl-object", place_compile,
					      place_open_for_worker, on_compiled };
	struct places *places = place->places;
	bool is_slow = place_is_in_kernel(place) || parts & PART_LINES;

	place->asked = parts;
	place->priority = priority;
	place->wanted_ns = now_ns();
	place->job = job_submit(places->workers, &type, place, priority,
				is_slow ? DWARF_TIME_LIMIT : FILE_TIME_LIMIT);
	job_set_owner(place->job, place->info.owner);
	job_lend_fd(place->job, places->folders->fetched);
	if (!place_is_foreign(place))
		job_lend_fd(place->job, places->folders->object_cache);
}

bool place_request(struct place *place, u32 parts, enum job_priority priority)
{
	parts |= PART_SYMBOLS | (place_is_in_kernel(place) ? 0 : PART_UNWIND);
	place->last_request = ++place->places->requests;
	if (!place->settled && !place->job && place->info.kind == TC_PLACE_IS_FILE)
		recall_file(place);
	if (!(parts & ~place->settled) || (place->settled && !place->object))
		return true;

	if (!place->job) {
		/* A file can still be found by its path. */
		if (!place_is_present(place) && place->info.kind != TC_PLACE_IS_FILE)
			return true;
		place_load(place, parts | (place->object ? place->object->parts : 0), priority);
	} else if (priority < place->priority) {
		place->priority = priority;
		place->wanted_ns = now_ns();
		job_hasten(place->job, priority);
	}
	if (!job_has_started(place->job) && !(parts & PART_LINES))
		place->asked |= parts;
	return false;
}

void place_reload(struct place *place)
{
	if (!place->object || place->job || !place_is_present(place))
		return;
	place->settled = 0;
	place_load(place, place->object->parts, JOB_WANTED);
}

/* Brings a place in line with its flags and with the demand. */
static void reconsider(struct place *place)
{
	const struct appetite *appetite = place_appetite(place);

	if (!place_is_present(place))
		return;
	if (place->info.flags & TC_PLACE_WANTED && !(place->info.flags & TC_PLACE_BOUND))
		place_request(place, appetite->in_module | appetite->in_daemon, JOB_WANTED);
	else if (!appetite->in_module && !appetite->in_daemon && place->priority == JOB_BACKGROUND)
		job_cancel(MOVE(place->job));
	else if ((appetite->in_module || appetite->in_daemon) && place->places->demand.preloads &&
		 !place->skips_preloading && !place->retry_ns)
		place_request(place, appetite->in_module, JOB_BACKGROUND);
}

static void apply_demand(void *value, void *unused)
{
	struct place *place = value;

	if (place->object && !place->gone_ns)
		place_bind(place);
	reconsider(place);
}

static bool appetites_equal(const struct appetite *a, const struct appetite *b)
{
	return a->in_module == b->in_module && a->in_daemon == b->in_daemon;
}

void places_set_demand(struct places *places, const struct demand *demand)
{
	const struct demand *old = &places->demand;

	if (appetites_equal(&old->kernel, &demand->kernel) &&
	    appetites_equal(&old->user, &demand->user) && old->preloads == demand->preloads)
		return;
	places->demand = *demand;
	table_for_each(&places->by_id, apply_demand, NULL);
	timer_fire_soon(&places->retries);
}

struct place *places_update(struct places *places, u32 id)
{
	struct place *place = table_get(&places->by_id, &id, sizeof(id));
	struct module_place state;

	if (module_place_get(places->module, id, &state))
		return NULL;
	if (place && place->gone_ns)
		forget(MOVE(place));
	if (!place) {
		place = place_new(places, &state);
		/* The last daemon left no note of what it bound, and the module will not ask again.
		 */
		if (state.info.flags & TC_PLACE_BOUND && !place_is_in_kernel(place))
			place_retry_later(place);
	}
	place->info = state.info;
	reconsider(place);

	/* A module may be gone again in a moment, and its symbols with it. */
	const struct appetite *appetite = place_appetite(place);
	if (place->info.kind == TC_PLACE_IS_MODULE && places->demand.preloads &&
	    (appetite->in_module || appetite->in_daemon))
		place_request(place, appetite->in_module, JOB_WANTED);

	places->changed(places->arg, place);
	return place;
}

struct place *places_find(struct places *places, u32 id)
{
	return table_get(&places->by_id, &id, sizeof(id)) ?: places_update(places, id);
}
