// SPDX-License-Identifier: GPL-2.0-or-later
/* Bundles and requests: all fields survive the trip, and no damage gets past the reader. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/cleanup.h"
#include "base/wire.h"
#include "translator/translate.h"

#define LIST(array)                                          \
	{                                                    \
		.items = (array), .count = ARRAY_SIZE(array) \
	}

static const char image[] = "\0\1\2image";
static struct bundle_target targets[] = {
	{ TARGET_MODULE, "ext4", "0123abcd" },
	{ TARGET_FILE, "/tmp/caf\xe9\n", "" },
};
static struct bundle_site sites[] = {
	{ .kind = TC_SITE_KERNEL_RETURN,
	  .handler = 1,
	  .entry_handler = 2,
	  .target = 0,
	  .symbol = "ext4_sync_file",
	  .symbol_rank = 3,
	  .address = 4,
	  .pid = 5,
	  .count = 6,
	  .file_offset = 7ULL << 32,
	  .semaphore_offset = 8ULL << 33,
	  .period_ns = 9ULL << 34,
	  .jitter_ns = 10ULL << 35,
	  .texts = { "point", "name", "function", "module" } },
	{ .kind = TC_SITE_USER_ADDRESS, .target = 1 },
	{ .kind = TC_SITE_BEGIN, .target = BUNDLE_NO_TARGET, .entry_handler = TC_NO_HANDLER },
};
static struct bundle_position positions[] = { { "a.stp", 11, 12, "probe begin {}" } };
static const char *words[] = { "ext*", "", "two words" };

static const struct bundle sample_bundle = {
	.image = image,
	.image_size = sizeof(image),
	.limits = { 1ULL << 40, 21, 22, 23, 24, 25, 26, 27, U32_MAX },
	.needs = TC_NEED_USER_STACKS | TC_NEED_GURU,
	.prints_lines = true,
	.targets = LIST(targets),
	.sites = LIST(sites),
	.positions = LIST(positions),
	.module_patterns = LIST(words),
};

static const struct translate_request sample_request = {
	.script_name = "<input>",
	.script = "probe\0begin",
	.script_size = 11,
	.arguments = LIST(words),
	.globals = { .items = words + 2, .count = 1 },
	.compatible = "",
	.target_path = "/bin/ls",
	.target_pid = 4194304,
	.last_pass = 2,
	.listing = LIST_PROBE_TYPES,
	.verbosity = 3,
	.guru = true,
	.no_warnings = true,
	.suppress_time_limits = true,
};

static void test_integers_are_little_endian(void **state)
{
	AUTO(buffer_release) struct buffer bytes = { 0 };
	struct wire wire = wire_writer(&bytes);

	wire_u32(&wire, &(u32){ 0x04030201 });
	wire_u64(&wire, &(u64){ 0x0c0b0a0908070605 });
	wire_text(&wire, &(const char *){ "hi" });
	assert_int_equal(bytes.size, 18);
	assert_memory_equal(bytes.data, "\1\2\3\4\5\6\7\10\11\12\13\14\2\0\0\0hi", 18);
}

static void test_text_with_a_nul_is_refused(void **state)
{
	AUTO(arena_release) struct arena arena = { 0 };
	struct wire wire = wire_reader(&arena, "\3\0\0\0a\0b", 7);
	const char *text;

	wire_text(&wire, &text);
	assert_false(wire_finish(&wire));
	assert_string_equal(text, "");
}

static void test_bundle_survives(void **state)
{
	AUTO(buffer_release) struct buffer bytes = { 0 };
	struct bundle *copy;

	bundle_serialize(&sample_bundle, &bytes);
	assert_int_equal(bundle_parse(bytes.data, bytes.size, &copy, NULL), 0);
	memset(bytes.data, 0xff, bytes.size);

	assert_int_equal(copy->image_size, sizeof(image));
	assert_memory_equal(copy->image, image, sizeof(image));
	assert_memory_equal(&copy->limits, &sample_bundle.limits, sizeof(copy->limits));
	assert_int_equal(copy->needs, sample_bundle.needs);
	assert_true(copy->prints_lines);
	assert_int_equal(copy->targets.count, 2);
	assert_int_equal(copy->targets.items[0].kind, TARGET_MODULE);
	assert_string_equal(copy->targets.items[0].build_id, "0123abcd");
	assert_string_equal(copy->targets.items[1].name, "/tmp/caf\xe9\n");
	assert_int_equal(copy->positions.items[0].line, 11);
	assert_int_equal(copy->positions.items[0].column, 12);
	assert_string_equal(copy->positions.items[0].source_line, "probe begin {}");
	assert_string_equal(copy->module_patterns.items[2], "two words");
	assert_int_equal(copy->sites.count, 3);
	assert_string_equal(copy->sites.items[2].symbol, "");

	/* With its texts set aside, a site is plain numbers. */
	struct bundle_site *site = &copy->sites.items[0];
	assert_string_equal(site->symbol, sites[0].symbol);
	site->symbol = sites[0].symbol;
	for (int i = 0; i < TC_SITE_TEXT_COUNT; i++) {
		assert_string_equal(site->texts[i], sites[0].texts[i]);
		site->texts[i] = sites[0].texts[i];
	}
	assert_memory_equal(site, &sites[0], sizeof(*site));
	bundle_free(copy);
}

static void test_request_survives(void **state)
{
	AUTO(buffer_release) struct buffer bytes = { 0 };
	AUTO(arena_release) struct arena arena = { 0 };
	struct translate_request copy;

	translate_request_serialize(&sample_request, &bytes);
	assert_int_equal(translate_request_parse(&arena, bytes.data, bytes.size, &copy, NULL), 0);
	assert_string_equal(copy.script_name, "<input>");
	assert_int_equal(copy.script_size, 11);
	assert_memory_equal(copy.script, "probe\0begin", 12);
	assert_int_equal(copy.arguments.count, 3);
	assert_string_equal(copy.arguments.items[1], "");
	assert_string_equal(copy.globals.items[0], "two words");
	assert_int_equal(copy.defines.count, 0);
	assert_string_equal(copy.compatible, "");
	assert_null(copy.search_path);
	assert_string_equal(copy.target_path, "/bin/ls");
	assert_int_equal(copy.target_pid, 4194304);
	assert_int_equal(copy.last_pass, 2);
	assert_int_equal(copy.listing, LIST_PROBE_TYPES);
	assert_int_equal(copy.verbosity, 3);
	assert_true(copy.guru && copy.no_warnings && copy.suppress_time_limits);
	assert_false(copy.unoptimized || copy.warnings_are_errors || copy.user_runtime);
}

/* Both parse a copy of the exact size, so that ASan sees a read past its end. */
static int try_bundle(const void *data, size_t size)
{
	AUTO(freep) void *exact = xmemdup(data, size);
	struct bundle *bundle = NULL;
	int err = bundle_parse(exact, size, &bundle, NULL);

	if (!err)
		VEC_FOR_EACH(site, &bundle->sites)
			assert_true(site->target == BUNDLE_NO_TARGET ||
				    site->target < bundle->targets.count);
	bundle_free(bundle);
	return err;
}

static int try_request(const void *data, size_t size)
{
	AUTO(freep) void *exact = xmemdup(data, size);
	AUTO(arena_release) struct arena arena = { 0 };
	struct translate_request request;

	return translate_request_parse(&arena, exact, size, &request, NULL);
}

static void damage_in_every_way(struct buffer *bytes, int (*parse)(const void *, size_t))
{
	for (size_t size = 0; size < bytes->size; size++)
		assert_true(parse(bytes->data, size) < 0);
	assert_int_equal(parse(bytes->data, bytes->size + 1), -EBADMSG);

	for (size_t bit = 0; bit < 8 * bytes->size; bit++) {
		unsigned char *byte = (unsigned char *)bytes->data + bit / 8;

		*byte ^= 1 << bit % 8;
		int err = parse(bytes->data, bytes->size);
		assert_true(bit < 64 ? err == -EPROTO : !err || err == -EBADMSG);
		*byte ^= 1 << bit % 8;
	}
}

static void test_damage(void **state)
{
	AUTO(buffer_release) struct buffer bundle = { 0 };
	AUTO(buffer_release) struct buffer request = { 0 };

	bundle_serialize(&sample_bundle, &bundle);
	damage_in_every_way(&bundle, try_bundle);
	translate_request_serialize(&sample_request, &request);
	damage_in_every_way(&request, try_request);
}

static void test_site_needs_a_target_of_its_own_world(void **state)
{
	struct bundle_site wrong[] = {
		{ .kind = TC_SITE_USER_ADDRESS, .target = 0 },
		{ .kind = TC_SITE_KERNEL_ENTRY, .target = 1 },
		{ .kind = TC_SITE_KERNEL_ENTRY, .target = 2 },
		{ .kind = TC_SITE_USER_RETURN, .target = BUNDLE_NO_TARGET },
	};

	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++) {
		AUTO(buffer_release) struct buffer bytes = { 0 };
		struct bundle bundle = sample_bundle;

		bundle.sites.items = &wrong[i];
		bundle.sites.count = 1;
		bundle_serialize(&bundle, &bytes);
		assert_int_equal(try_bundle(bytes.data, bytes.size), -EBADMSG);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_integers_are_little_endian),
		cmocka_unit_test(test_text_with_a_nul_is_refused),
		cmocka_unit_test(test_bundle_survives),
		cmocka_unit_test(test_request_survives),
		cmocka_unit_test(test_damage),
		cmocka_unit_test(test_site_needs_a_target_of_its_own_world),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
