// SPDX-License-Identifier: GPL-2.0-or-later
/* A small file for each bound place, named by its id, from which a new daemon restores it. */
#include "daemon/objects/mapped_object.h"

#include <fcntl.h>

#include "base/wire.h"

#define NOTE_VERSION 1
#define MAX_NOTE_SIZE (16U << 10)

struct note {
	u32 kind;
	const char *path, *problem;
	const void *key;
	size_t key_size;
};

struct note_name {
	char text[12];
};

static struct note_name note_name(u32 id)
{
	struct note_name name;

	snprintf(name.text, sizeof(name.text), "%u", id);
	return name;
}

static void wire_note(struct wire *wire, struct note *note)
{
	wire_constant(wire, NOTE_VERSION);
	wire_below(wire, &note->kind, TC_PLACE_IS_VDSO + 1);
	wire_text(wire, &note->path);
	wire_optional_text(wire, &note->problem);
	wire_bytes(wire, &note->key, &note->key_size);
}

/* Without its note a place is merely loaded again, if it still can be. */
void place_write_note(const struct place *place)
{
	AUTO(buffer_release) struct buffer bytes = { 0 };
	struct wire wire = wire_writer(&bytes);
	struct note note = { place->info.kind, place->path, place->problem, NULL, 0 };

	if (place->retry_ns)
		return place_remove_note(place);
	if (place->object) {
		note.key = place->object->key.bytes;
		note.key_size = place->object->key.size;
	}
	wire_note(&wire, &note);
	folder_write(place->places->folders->places, note_name(place->info.id).text, bytes.data,
		     bytes.size);
}

void place_remove_note(const struct place *place)
{
	unlinkat(place->places->folders->places, note_name(place->info.id).text, 0);
}

struct restoring {
	struct places *places;
	bool keep_gone;
};

static bool restore(const struct restoring *restoring, u32 id, const struct note *note)
{
	struct places *places = restoring->places;
	struct module_key key = { .size = note->key_size };
	struct module_place state = { .info = { .id = id, .kind = note->kind } };
	bool is_gone = module_place_get(places->module, id, &state);

	memcpy(key.bytes, note->key, key.size);
	if (is_gone && !restoring->keep_gone)
		return false;
	if (is_gone)
		snprintf(state.path, sizeof(state.path), "%s", note->path);
	else if (!(state.info.flags & TC_PLACE_BOUND) || !module_key_equal(&state.key, &key))
		return false;

	struct object *object =
		key.size ? object_find(&places->objects, &key, state.info.owner) : NULL;
	if (key.size && !object)
		return false;

	struct place *place = place_new(places, &state);
	place->settled = PART_SYMBOLS;
	place_set_object(place, object);
	place_set_problem(place, note->problem);
	if (is_gone)
		place_set_gone(place);
	return true;
}

static bool read_note(void *arg, const char *name)
{
	const struct restoring *restoring = arg;
	AUTO(closep)
	int fd = openat(restoring->places->folders->places, name, O_RDONLY | O_CLOEXEC);
	AUTO(buffer_release) struct buffer bytes = { 0 };
	AUTO(arena_release) struct arena arena = { 0 };
	u32 id = strtoul(name, NULL, 10);
	struct note note;

	if (!id || fd < 0 || buffer_read_fd(&bytes, fd, MAX_NOTE_SIZE))
		return false;

	struct wire wire = wire_reader(&arena, bytes.data, bytes.size);
	wire_note(&wire, &note);
	return wire_finish(&wire) && note.key_size <= TC_MAX_KEY && restore(restoring, id, &note);
}

void places_read_notes(struct places *places, bool keep_gone)
{
	folder_sweep(places->folders->places, read_note, &(struct restoring){ places, keep_gone });
	objects_sweep(&places->objects);
}
