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
	u64 device, inode, size, changed_ns, is_untrusted;
};

void mapped_objects_init(struct mapped_objects *set)
{
	object_store_init(&set->object_store, set->module, set->folders->tables);
	TAILQ_INIT(&set->modules);
	TAILQ_INIT(&set->gone);
	set->fetches.urls = getenv("DEBUGINFOD_URLS");
	timer_init(&set->retries, set->workers->event, mapped_objects_retry, set);
}

static void mapped_object_free(void *arg)
{
	struct mapped_object *mapped = arg;

	job_cancel(mapped->job);
	free(mapped->path);
	free(mapped->problem);
	free(mapped);
}

void mapped_objects_release(struct mapped_objects *set)
{
	timer_release(&set->retries);
	job_cancel(set->trimming);
	fetches_release(&set->fetches);
	table_release(&set->by_id, mapped_object_free);
	table_release(&set->keys_by_file, free);
	object_store_release(&set->object_store);
}

struct mapped_object *mapped_object_new(struct mapped_objects *set,
					const struct module_mapped_object *state)
{
	struct mapped_object *mapped = NEW(struct mapped_object);

	mapped->set = set;
	mapped->info = state->info;
	mapped->path = xstrdup(state->path);
	mapped->build_id = build_id_from_bytes(state->build_id, state->build_id_size);
	mapped->bound_key = state->key;
	mapped->seen_ns = now_ns();
	table_put(&set->by_id, &mapped->info.id, sizeof(u32), mapped);
	if (mapped->info.kind == TC_MAPPED_OBJECT_IS_MODULE)
		TAILQ_INSERT_TAIL(&set->modules, mapped, link);
	return mapped;
}

static void forget(struct mapped_object *mapped)
{
	struct mapped_objects *set = mapped->set;

	TAILQ_REMOVE(&set->gone, mapped, link);
	set->gone_count--;
	table_remove(&set->by_id, &mapped->info.id, sizeof(u32));
	mapped_object_remove_saved(mapped);
	object_put(&set->object_store, mapped->object);
	mapped_object_free(mapped);
}

void mapped_object_set_gone(struct mapped_object *mapped)
{
	struct mapped_objects *set = mapped->set;

	if (mapped->info.kind == TC_MAPPED_OBJECT_IS_MODULE)
		TAILQ_REMOVE(&set->modules, mapped, link);
	TAILQ_INSERT_TAIL(&set->gone, mapped, link);
	set->gone_count++;
	mapped->gone_ns = now_ns();
	/* A worker that has the file open can still give names to the records that are queued. */
	if (mapped->job && (mapped->priority == JOB_BACKGROUND || !job_has_started(mapped->job)))
		job_cancel(MOVE(mapped->job));
}

void mapped_objects_note_gone(struct mapped_objects *set, u32 id)
{
	struct mapped_object *mapped = table_get(&set->by_id, &id, sizeof(id));

	if (!mapped || mapped->gone_ns)
		return;
	mapped_object_set_gone(mapped);
	set->changed(set->arg, mapped);
	if (set->gone_count > MAX_GONE)
		forget(mapped);
}

void mapped_objects_forget(struct mapped_objects *set, u64 before_ns)
{
	struct mapped_object *mapped;

	while ((mapped = TAILQ_FIRST(&set->gone)) && mapped->gone_ns < before_ns)
		forget(mapped);
}

const struct table_needs *mapped_object_needs(const struct mapped_object *mapped)
{
	const struct demand *demand = &mapped->set->demand;

	return mapped_object_is_in_kernel(mapped) ? &demand->kernel : &demand->user;
}

struct symbolizer_object mapped_object_for_output(const struct mapped_object *mapped)
{
	struct symbolizer_object result = { .path = mapped->path };

	if (!mapped->object)
		return result;

	const struct object_view *view = &mapped->object->view;
	result.build_id = mapped->object->id;
	result.symbols = view->symbols;
	result.lines = view->lines;
	result.unwind = view->unwind;
	result.unwind_source = view->texts[OBJECT_TEXT_CFI_SOURCE];
	if (!mapped_object_is_in_kernel(mapped)) {
		result.segments = view->segments;
		result.segment_count = view->segment_count;
	}
	return result;
}

static struct file_identity identity_of(const struct mapped_object *mapped)
{
	const struct tc_mapped_object_info *info = &mapped->info;

	return (struct file_identity){ info->device, info->inode, info->size, info->changed_ns,
				       mapped_object_is_untrusted(mapped) };
}

static void remember_file(const struct mapped_object *mapped)
{
	struct table *keys = &mapped->set->keys_by_file;
	struct file_identity identity = identity_of(mapped);

	if (mapped->info.kind != TC_MAPPED_OBJECT_IS_FILE || !mapped->object || mapped->retry_ns)
		return;
	if (keys->count >= MAX_REMEMBERED_FILES)
		table_release(keys, free);
	free(table_put(keys, &identity, sizeof(identity),
		       xmemdup(&mapped->object->key, sizeof(mapped->object->key))));
}

/*
 * Saves a worker for a file that had a place before. A foreign file's identity can be forged, but
 * only on a device that is its owner's.
 */
static void reuse_known_file(struct mapped_object *mapped)
{
	struct mapped_objects *set = mapped->set;
	struct file_identity identity = identity_of(mapped);
	const struct module_key *key = table_get(&set->keys_by_file, &identity, sizeof(identity));
	struct object *object =
		key ? object_find(&set->object_store, key, mapped->info.owner) : NULL;

	if (!object)
		return;
	mapped_object_set_object(mapped, object);
	mapped_object_bind(mapped);
	set->changed(set->arg, mapped);
}

static int trim_cache(void *arg, struct worker *worker, struct error *error)
{
	const struct mapped_objects *set = arg;

	return object_cache_trim(set->folders->object_cache, CACHE_MAX_BYTES);
}

static void cache_trimmed(void *arg, struct job_result *result)
{
	struct mapped_objects *set = arg;

	set->trimming = NULL;
	if (result->code)
		log_warning("Cannot trim the cache: %s", result->message);
}

static void count_load(struct mapped_objects *set)
{
	static const struct job_type type = { "tracectl-trim", trim_cache, NULL, cache_trimmed };

	if (++set->loads_since_trim < LOADS_PER_TRIM || set->trimming ||
	    set->folders->object_cache < 0)
		return;
	set->loads_since_trim = 0;
	set->trimming = job_submit(set->workers, &type, set, JOB_BACKGROUND, 60);
	job_lend_fd(set->trimming, set->folders->object_cache);
}

/* Guesswork may fill three quarters of the module's store; the rest is for what is wanted. */
static bool is_worth_preloading(const struct mapped_object *mapped, const struct object *object)
{
	struct tc_info info;

	return object->uploaded || module_info(mapped->set->module, &info) ||
	       info.table_bytes + object->view.tables[TC_TABLE_UNWIND].size <=
		       info.table_bytes_max / 4 * 3;
}

static void take_result(struct mapped_object *mapped, const struct job_result *result)
{
	struct object_store *store = &mapped->set->object_store;
	bool is_speculative = !mapped->object && mapped->priority == JOB_BACKGROUND;
	struct object *object = NULL;
	struct error error;
	int err = result->code;

	/* Tables that may lack something get a key of their own, as a foreign file's do. */
	if (err)
		error_set(&error, 0, "%s", result->message);
	else
		err = object_from_result(store, result->fd,
					 mapped_object_is_untrusted(mapped) || result->is_transient,
					 mapped->info.owner, &object, &error);

	/* ENODATA: no process has the file at the moment. */
	bool is_transient = result->is_transient || error_is_transient(err) || err == -ENODATA;
	mapped->retry_ns = 0;
	if (is_transient)
		mapped_object_retry_later(mapped);
	/* The place stays unbound, so the first stack that needs it asks for it. */
	if (is_speculative && (is_transient || (object && !is_worth_preloading(mapped, object)))) {
		mapped->skips_preloading = !is_transient;
		object_put(store, object);
		return;
	}
	if (object)
		mapped_object_set_object(mapped, object);
	mapped->final_parts |= mapped->asked;
	mapped_object_set_problem(mapped, object ? NULL : error.message);
	mapped_object_bind(mapped);
	remember_file(mapped);
	if (!mapped->retry_ns)
		mapped->failures = 0;
}

static void update_loading(struct mapped_object *mapped);

static void on_compiled(void *arg, struct job_result *result)
{
	struct mapped_object *mapped = arg;
	struct mapped_objects *set = mapped->set;

	mapped->job = NULL;
	take_result(mapped, result);
	mapped_object_enforce_quota(mapped);
	count_load(set);
	update_loading(mapped);
	set->changed(set->arg, mapped);
}

void mapped_object_load(struct mapped_object *mapped, u32 parts, enum job_priority priority)
{
	static const struct job_type type = { "tracectl-object", mapped_object_compile,
					      mapped_object_open_for_worker, on_compiled };
	struct mapped_objects *set = mapped->set;
	bool is_slow = mapped_object_is_in_kernel(mapped) || parts & PART_LINES;

	mapped->asked = parts;
	mapped->priority = priority;
	mapped->wanted_ns = now_ns();
	mapped->job = job_submit(set->workers, &type, mapped, priority,
				 is_slow ? DWARF_TIME_LIMIT : FILE_TIME_LIMIT);
	job_set_owner(mapped->job, mapped->info.owner);
	job_lend_fd(mapped->job, set->folders->fetched);
	if (!mapped_object_is_untrusted(mapped))
		job_lend_fd(mapped->job, set->folders->object_cache);
}

bool mapped_object_request(struct mapped_object *mapped, u32 parts, enum job_priority priority)
{
	parts |= PART_SYMBOLS | (mapped_object_is_in_kernel(mapped) ? 0 : PART_UNWIND);
	mapped->last_request = ++mapped->set->requests;
	if (!mapped->final_parts && !mapped->job && mapped->info.kind == TC_MAPPED_OBJECT_IS_FILE)
		reuse_known_file(mapped);
	if (!(parts & ~mapped->final_parts) || (mapped->final_parts && !mapped->object))
		return true;

	if (!mapped->job) {
		/* A file can still be found by its path. */
		if (!mapped_object_is_present(mapped) &&
		    mapped->info.kind != TC_MAPPED_OBJECT_IS_FILE)
			return true;
		mapped_object_load(mapped, parts | (mapped->object ? mapped->object->parts : 0),
				   priority);
	} else if (priority < mapped->priority) {
		mapped->priority = priority;
		mapped->wanted_ns = now_ns();
		job_raise_priority(mapped->job, priority);
	}
	if (!job_has_started(mapped->job) && !(parts & PART_LINES))
		mapped->asked |= parts;
	return false;
}

void mapped_object_reload(struct mapped_object *mapped)
{
	if (!mapped->object || mapped->job || !mapped_object_is_present(mapped))
		return;
	mapped->final_parts = 0;
	mapped_object_load(mapped, mapped->object->parts, JOB_WANTED);
}

/* Brings a place in line with its flags and with the demand. */
static void update_loading(struct mapped_object *mapped)
{
	const struct table_needs *needs = mapped_object_needs(mapped);

	if (!mapped_object_is_present(mapped))
		return;
	if (mapped->info.flags & TC_MAPPED_OBJECT_WANTED &&
	    !(mapped->info.flags & TC_MAPPED_OBJECT_BOUND))
		mapped_object_request(mapped, needs->in_module | needs->in_daemon, JOB_WANTED);
	else if (!needs->in_module && !needs->in_daemon && mapped->priority == JOB_BACKGROUND)
		job_cancel(MOVE(mapped->job));
	else if ((needs->in_module || needs->in_daemon) && mapped->set->demand.preloads &&
		 !mapped->skips_preloading && !mapped->retry_ns)
		mapped_object_request(mapped, needs->in_module, JOB_BACKGROUND);
}

static void apply_demand(void *value, void *unused)
{
	struct mapped_object *mapped = value;

	if (mapped->object && !mapped->gone_ns)
		mapped_object_bind(mapped);
	update_loading(mapped);
}

static bool table_needs_equal(const struct table_needs *a, const struct table_needs *b)
{
	return a->in_module == b->in_module && a->in_daemon == b->in_daemon;
}

void mapped_objects_set_demand(struct mapped_objects *set, const struct demand *demand)
{
	const struct demand *old = &set->demand;

	if (table_needs_equal(&old->kernel, &demand->kernel) &&
	    table_needs_equal(&old->user, &demand->user) && old->preloads == demand->preloads)
		return;
	set->demand = *demand;
	table_for_each(&set->by_id, apply_demand, NULL);
	timer_fire_soon(&set->retries);
}

struct mapped_object *mapped_objects_update(struct mapped_objects *set, u32 id)
{
	struct mapped_object *mapped = table_get(&set->by_id, &id, sizeof(id));
	struct module_mapped_object state;

	if (module_mapped_object_get(set->module, id, &state))
		return NULL;
	if (mapped && mapped->gone_ns)
		forget(MOVE(mapped));
	if (!mapped) {
		mapped = mapped_object_new(set, &state);
		/* The last daemon left no note of what it bound, and the module will not ask again.
		 */
		if (state.info.flags & TC_MAPPED_OBJECT_BOUND &&
		    !mapped_object_is_in_kernel(mapped))
			mapped_object_retry_later(mapped);
	}
	mapped->info = state.info;
	update_loading(mapped);

	/* A module may be gone again in a moment, and its symbols with it. */
	const struct table_needs *needs = mapped_object_needs(mapped);
	if (mapped->info.kind == TC_MAPPED_OBJECT_IS_MODULE && set->demand.preloads &&
	    (needs->in_module || needs->in_daemon))
		mapped_object_request(mapped, needs->in_module, JOB_WANTED);

	set->changed(set->arg, mapped);
	return mapped;
}

struct mapped_object *mapped_objects_find(struct mapped_objects *set, u32 id)
{
	return table_get(&set->by_id, &id, sizeof(id)) ?: mapped_objects_update(set, id);
}
