// SPDX-License-Identifier: GPL-2.0-or-later
/* Gets a mapped object its tables: those of a file that was seen before, or a worker's. */
#include "daemon/objects/mapped_object.h"

#include "daemon/loop/log.h"

#define MAX_REMEMBERED_FILES 8192
#define CACHE_MAX_BYTES (1ULL << 30)
#define LOADS_PER_TRIM 256

#define FILE_TIME_LIMIT 60
#define DWARF_TIME_LIMIT 600

struct file_identity {
	u64 device, inode, size, changed_ns, is_untrusted;
};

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
 * Saves a worker for a file that was mapped before. An untrusted file's identity can be forged, but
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

/* Preloading may use up to 75% of the module's table store. */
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

	/* Tables that may lack something get a key of their own, as an untrusted file's do. */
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
	/* It stays unbound, so the first stack that needs it asks for it. */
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

static void on_compiled(void *arg, struct job_result *result)
{
	struct mapped_object *mapped = arg;
	struct mapped_objects *set = mapped->set;

	mapped->job = NULL;
	take_result(mapped, result);
	mapped_object_enforce_quota(mapped);
	count_load(set);
	mapped_object_update(mapped);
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

void mapped_object_update(struct mapped_object *mapped)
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
