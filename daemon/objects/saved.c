// SPDX-License-Identifier: GPL-2.0-or-later
/* A small file for each bound mapped object, named by its id, from which a new daemon restores it.
 */
#include "daemon/objects/mapped_object.h"

#include <fcntl.h>

#include "base/wire.h"

#define SAVED_VERSION 1
#define MAX_SAVED_SIZE (16U << 10)

struct saved {
	u32 kind;
	const char *path, *problem;
	const void *key;
	size_t key_size;
};

struct saved_name {
	char text[12];
};

static struct saved_name saved_name(u32 id)
{
	struct saved_name name;

	snprintf(name.text, sizeof(name.text), "%u", id);
	return name;
}

static void wire_saved(struct wire *wire, struct saved *saved)
{
	wire_constant(wire, SAVED_VERSION);
	wire_below(wire, &saved->kind, TC_MAPPED_OBJECT_IS_VDSO + 1);
	wire_text(wire, &saved->path);
	wire_optional_text(wire, &saved->problem);
	wire_bytes(wire, &saved->key, &saved->key_size);
}

/* Without its file it is merely loaded again, if it still can be. */
void mapped_object_save(const struct mapped_object *mapped)
{
	AUTO(buffer_release) struct buffer bytes = { 0 };
	struct wire wire = wire_writer(&bytes);
	struct saved saved = { mapped->info.kind, mapped->path, mapped->problem, NULL, 0 };

	if (mapped->retry_ns)
		return mapped_object_remove_saved(mapped);
	if (mapped->object) {
		saved.key = mapped->object->key.bytes;
		saved.key_size = mapped->object->key.size;
	}
	wire_saved(&wire, &saved);
	folder_write(mapped->set->folders->mapped_objects, saved_name(mapped->info.id).text,
		     bytes.data, bytes.size);
}

void mapped_object_remove_saved(const struct mapped_object *mapped)
{
	unlinkat(mapped->set->folders->mapped_objects, saved_name(mapped->info.id).text, 0);
}

struct restoring {
	struct mapped_objects *set;
	bool keep_gone;
};

static bool restore(const struct restoring *restoring, u32 id, const struct saved *saved)
{
	struct mapped_objects *set = restoring->set;
	struct module_key key = { .size = saved->key_size };
	struct module_mapped_object state = { .info = { .id = id, .kind = saved->kind } };
	bool is_gone = module_mapped_object_get(set->module, id, &state);

	memcpy(key.bytes, saved->key, key.size);
	if (is_gone && !restoring->keep_gone)
		return false;
	if (is_gone)
		snprintf(state.path, sizeof(state.path), "%s", saved->path);
	else if (!(state.info.flags & TC_MAPPED_OBJECT_BOUND) ||
		 !module_key_equal(&state.key, &key))
		return false;

	struct object *object =
		key.size ? object_find(&set->object_store, &key, state.info.owner) : NULL;
	if (key.size && !object)
		return false;

	struct mapped_object *mapped = mapped_object_new(set, &state);
	mapped->final_parts = PART_SYMBOLS;
	mapped_object_set_object(mapped, object);
	mapped_object_set_problem(mapped, saved->problem);
	if (is_gone)
		mapped_object_set_gone(mapped);
	return true;
}

static bool read_saved(void *arg, const char *name)
{
	const struct restoring *restoring = arg;
	AUTO(closep)
	int fd = openat(restoring->set->folders->mapped_objects, name, O_RDONLY | O_CLOEXEC);
	AUTO(buffer_release) struct buffer bytes = { 0 };
	AUTO(arena_release) struct arena arena = { 0 };
	u32 id = strtoul(name, NULL, 10);
	struct saved saved;

	if (!id || fd < 0 || buffer_read_fd(&bytes, fd, MAX_SAVED_SIZE))
		return false;

	struct wire wire = wire_reader(&arena, bytes.data, bytes.size);
	wire_saved(&wire, &saved);
	return wire_finish(&wire) && saved.key_size <= TC_MAX_KEY && restore(restoring, id, &saved);
}

void mapped_objects_restore(struct mapped_objects *set, bool keep_gone)
{
	folder_sweep(set->folders->mapped_objects, read_saved,
		     &(struct restoring){ set, keep_gone });
	object_store_sweep(&set->object_store);
}
