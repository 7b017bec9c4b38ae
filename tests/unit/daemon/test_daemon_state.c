// SPDX-License-Identifier: GPL-2.0-or-later
/* The tables that the daemon keeps on disk, and each user's quota. No module is needed. */
#include <fcntl.h>
#include <setjmp.h>

#include "base/realtime.h"
#include "daemon/objects/mapped_object.h"
#include "translator/object/tables/format.h"

#include <cmocka.h>

#define BLOB_TEXT_SIZE 10000
#define ROOM_FOR_THREE 35000

enum { ANN = 1000, BOB };

struct store {
	char path[32];
	struct folders folders;
	struct workers workers;
	struct mapped_objects mapped_objects;
};

static int store_setup(void **state)
{
	struct store *store = *state = NEW(struct store);

	*store = (struct store){ .path = "/tmp/tracectl-test.XXXXXX" };
	assert_non_null(mkdtemp(store->path));
	store->folders.tables = open(store->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	store->mapped_objects.folders = &store->folders;
	store->mapped_objects.workers = &store->workers;
	mapped_objects_init(&store->mapped_objects);
	store->mapped_objects.object_store.max_bytes_per_owner = ROOM_FOR_THREE;
	return 0;
}

static int store_teardown(void **state)
{
	AUTO(freep) struct store *store = *state;

	mapped_objects_release(&store->mapped_objects);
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

/* As if a worker had compiled a file that is like no other. Root's are trusted. */
static struct mapped_object *load(struct store *store, u8 id, uid_t owner)
{
	const struct module_mapped_object state = {
		.info = { .id = id, .kind = TC_MAPPED_OBJECT_IS_FILE, .owner = owner }
	};
	struct mapped_object *mapped = mapped_object_new(&store->mapped_objects, &state);
	AUTO(object_parts_release)
	struct object_parts parts = { .key.bytes = { id }, .flags = OBJECT_WITH_UNWIND };
	AUTO(buffer_release) struct buffer blob = {};
	struct object *object;

	buffer_printf(&parts.texts[OBJECT_TEXT_MISSING], "%*s", BLOB_TEXT_SIZE, "");
	object_serialize(&parts, &blob);

	AUTO(closep) int fd = worker_give_bytes(blob.data, blob.size, NULL);

	assert_int_equal(object_from_result(&store->mapped_objects.object_store, fd, owner != 0,
					    owner, &object, NULL),
			 0);
	mapped_object_set_object(mapped, object);
	assert_true(mapped_object_request(mapped, 0, JOB_WANTED));
	mapped_object_enforce_quota(mapped);
	return mapped;
}

static void the_tables_used_longest_ago_make_way(void **state)
{
	struct store *store = *state;
	struct mapped_object *bobs = load(store, 1, BOB), *first = load(store, 2, ANN);
	struct mapped_object *second = load(store, 3, ANN), *third = load(store, 4, ANN);

	assert_int_equal(files_in(store), 4);
	mapped_object_request(first, 0, JOB_WANTED);
	assert_non_null(load(store, 5, ANN)->object);
	assert_int_equal(files_in(store), 4);
	assert_true(bobs->object && first->object && third->object);
	assert_null(second->object);
	/* It is to be loaded again, and not to pass for a file without tables. */
	assert_int_equal(second->final_parts, 0);
}

static void an_object_that_is_evicted_twice_is_given_up(void **state)
{
	struct store *store = *state;
	struct mapped_object *mapped = load(store, 1, ANN);

	mapped->was_evicted = true;
	for (u8 id = 2; id <= 4; id++)
		load(store, id, ANN);
	assert_true(mapped_object_request(mapped, 0, JOB_WANTED));
	assert_true(mapped->problem && !mapped->object && !mapped->job);
}

static void unused_tables_go_first(void **state)
{
	struct store *store = *state;
	struct mapped_object *first = load(store, 1, ANN), *second = load(store, 2, ANN);

	mapped_object_set_object(load(store, 3, BOB), NULL);
	mapped_object_set_object(load(store, 4, ANN), NULL);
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
	struct object_store *object_store = &store->mapped_objects.object_store, next;
	struct module_key keys[3];

	for (u8 i = 0; i < 3; i++)
		keys[i] = load(store, i + 1, ANN)->object->key;
	object_store_init(&next, NULL, object_store->folder);
	next.max_bytes_per_owner = ROOM_FOR_THREE - BLOB_TEXT_SIZE;
	for (int i = 0; i < 3; i++)
		object_put(&next, object_find(&next, &keys[i], ANN));
	assert_true(object_store_trim_owner(&next, ANN));
	assert_int_equal(files_in(store), 2);
	object_store_release(&next);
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
		STORE_TEST(an_object_that_is_evicted_twice_is_given_up),
		STORE_TEST(unused_tables_go_first),
		STORE_TEST(roots_files_have_no_quota),
		STORE_TEST(an_earlier_daemons_tables_count),
		cmocka_unit_test(gaps_are_dated_in_utc),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
