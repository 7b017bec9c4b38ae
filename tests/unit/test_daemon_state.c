// SPDX-License-Identifier: GPL-2.0-or-later
/* What the daemon keeps for later: tables on disk, and a slot's metadata. No module is needed. */
#include <fcntl.h>
#include <setjmp.h>

#include "base/realtime.h"
#include "daemon/trace/trace.h"
#include "translator/object/tables/format.h"

#include <cmocka.h>

#define SCRIPT "probe begin { exit() }"
#define BLOB_TEXT_SIZE 10000
#define ROOM_FOR_THREE 35000

enum { ANN = 1000, BOB };

struct store {
	char path[32];
	struct folders folders;
	struct workers workers;
	struct places places;
};

static int store_setup(void **state)
{
	struct store *store = *state = NEW(struct store);

	*store = (struct store){ .path = "/tmp/tracectl-test.XXXXXX" };
	assert_non_null(mkdtemp(store->path));
	store->folders.tables = open(store->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	store->places.folders = &store->folders;
	assert_true(sd_event_new(&store->workers.event) >= 0);
	store->places.workers = &store->workers;
	places_init(&store->places);
	store->places.objects.max_bytes_per_owner = ROOM_FOR_THREE;
	return 0;
}

static int store_teardown(void **state)
{
	AUTO(freep) struct store *store = *state;

	places_release(&store->places);
	sd_event_unref(store->workers.event);
	folder_empty(store->folders.tables);
	close(store->folders.tables);
	return rmdir(store->path);
}

static bool count_file(void *count, const char *name)
{
	++*(int *)count;
	return true;
}

static int files_in(const struct store *store)
{
	int count = 0;

	folder_sweep(store->folders.tables, count_file, &count);
	return count;
}

/* As if a worker had compiled a file that is like no other. Root's are not foreign. */
static struct place *load(struct store *store, u8 id, uid_t owner)
{
	const struct module_place state = {
		.info = { .id = id, .kind = TC_PLACE_IS_FILE, .owner = owner }
	};
	struct place *place = place_new(&store->places, &state);
	AUTO(blob_parts_release)
	struct blob_parts parts = { .key.bytes = { id }, .flags = OBJECT_WITH_UNWIND };
	AUTO(buffer_release) struct buffer blob = {};
	struct object *object;

	buffer_printf(&parts.texts[OBJECT_TEXT_MISSING], "%*s", BLOB_TEXT_SIZE, "");
	blob_write(&parts, &blob);

	AUTO(closep) int fd = worker_give_bytes(blob.data, blob.size, NULL);

	assert_int_equal(
		object_from_result(&store->places.objects, fd, owner != 0, owner, &object, NULL),
		0);
	place_set_object(place, object);
	assert_true(place_request(place, 0, JOB_WANTED));
	place_enforce_quota(place);
	return place;
}

static void the_tables_used_longest_ago_make_way(void **state)
{
	struct store *store = *state;
	struct place *bobs = load(store, 1, BOB), *first = load(store, 2, ANN);
	struct place *second = load(store, 3, ANN), *third = load(store, 4, ANN);

	assert_int_equal(files_in(store), 4);
	place_request(first, 0, JOB_WANTED);
	assert_non_null(load(store, 5, ANN)->object);
	assert_int_equal(files_in(store), 4);
	assert_true(bobs->object && first->object && third->object);
	assert_null(second->object);
	/* It is to be loaded again, and not to pass for a file without tables. */
	assert_int_equal(second->settled, 0);
}

static void a_place_that_makes_way_again_is_given_up(void **state)
{
	struct store *store = *state;
	struct place *place = load(store, 1, ANN);

	place->was_evicted = true;
	for (u8 id = 2; id <= 4; id++)
		load(store, id, ANN);
	assert_true(place_request(place, 0, JOB_WANTED));
	assert_true(place->problem && !place->object && !place->job);
}

static void tables_that_no_place_holds_go_first(void **state)
{
	struct store *store = *state;
	struct place *first = load(store, 1, ANN), *second = load(store, 2, ANN);

	place_set_object(load(store, 3, BOB), NULL);
	place_set_object(load(store, 4, ANN), NULL);
	load(store, 5, ANN);
	assert_true(first->object && second->object);
	assert_int_equal(files_in(store), 4);
}

static void roots_files_have_no_quota(void **state)
{
	for (u8 id = 1; id <= 5; id++)
		load(*state, id, 0);
	assert_int_equal(files_in(*state), 5);
}

static void an_earlier_daemons_tables_count(void **state)
{
	struct store *store = *state;
	struct objects *objects = &store->places.objects, next;
	struct module_key keys[3];

	for (u8 i = 0; i < 3; i++)
		keys[i] = load(store, i + 1, ANN)->object->key;
	objects_init(&next, NULL, objects->folder);
	next.max_bytes_per_owner = ROOM_FOR_THREE - BLOB_TEXT_SIZE;
	for (int i = 0; i < 3; i++)
		object_put(&next, object_find(&next, &keys[i], ANN));
	assert_true(objects_trim_owner(&next, ANN));
	assert_int_equal(files_in(store), 2);
	objects_release(&next);
}

static void adopted_release(struct trace *trace)
{
	bundle_free(trace->bundle);
	table_release(&trace->warnings_given, NULL);
	arena_release(&trace->arena);
}

static void metadata_says_what_was_reported(void **state)
{
	const struct translate_host host = { .opener = &direct_opener,
					     .tapset_folder = "translator/tapset" };
	AUTO(translate_result_release) struct translate_result translated = {};
	struct trace old = {
		.request = { .script_name = "s", .script = SCRIPT, .script_size = strlen(SCRIPT) },
		.gap_edges_reported = 5,
		.warnings = { (const char *[]){ "given" }, 1, 0 },
		.losses_reported = { 0, 9 },
		.options.timeout_ms = 7000,
	};
	AUTO(adopted_release) struct trace adopted = {};
	AUTO(buffer_release) struct buffer metadata = {};

	assert_int_equal(translate(&old.request, &host, &translated), 0);
	old.bundle = translated.bundle;
	trace_pack_metadata(&old, &metadata);
	assert_int_equal(trace_unpack_metadata(&adopted, metadata.data, metadata.size, NULL), 0);
	assert_int_equal(adopted.gap_edges_reported, 5);
	assert_int_equal(adopted.options.timeout_ms, 7000);
	assert_non_null(table_get_name(&adopted.warnings_given, "given"));
	assert_int_equal(adopted.losses_reported[1], 9);

	/* What the first release wrote ends with the timeout. */
	AUTO(adopted_release) struct trace released = {};
	const char *timeout = memmem(metadata.data, metadata.size, &(u64){ 7000 }, sizeof(u64));
	size_t size = timeout + sizeof(u64) - metadata.data;
	assert_int_equal(trace_unpack_metadata(&released, metadata.data, size, NULL), 0);
	assert_int_equal(released.options.timeout_ms, 7000);
}

/* As `date -u -d @1709294400` gives it. */
static void gaps_are_dated_in_utc(void **state)
{
	assert_string_equal(format_utc(1709294400999999).text, "2024-03-01 12:00:00 UTC");
}

#define STORE_TEST(test) cmocka_unit_test_setup_teardown(test, store_setup, store_teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		STORE_TEST(the_tables_used_longest_ago_make_way),
		STORE_TEST(a_place_that_makes_way_again_is_given_up),
		STORE_TEST(tables_that_no_place_holds_go_first),
		STORE_TEST(roots_files_have_no_quota),
		STORE_TEST(an_earlier_daemons_tables_count),
		cmocka_unit_test(metadata_says_what_was_reported),
		cmocka_unit_test(gaps_are_dated_in_utc),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
