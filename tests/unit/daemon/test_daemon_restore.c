// SPDX-License-Identifier: GPL-2.0-or-later
/* A trace's spec, and how background traces outlast a restart of the daemon and a swap. */
#include <fcntl.h>

#include "daemon/lifecycle/swap.h"
#include "daemon/trace/metadata.h"
#include "daemon/translation/translation.h"
#include "lib/module/saved_trace.h"
#include "tests/unit/daemon_rig/released_metadata.h"
#include "tests/unit/daemon_rig/rig.h"

#define SCRIPT "probe begin {}"
/* As `printf 'probe begin {}' | sha256sum` gives it. */
#define SCRIPT_HASH "51b4854be71be4ee24d51cda7a1514457cc0deab17d0134aba4e0e69799f3a46"

static const struct trace_options background = { .background = true };

/* Every option is set, and to something that the spec accepts. */
static struct trace_options every_option(void)
{
	static const char *items[] = { "LogRate=5", "Metrics=yes" };
	struct trace_options options = { 0 };

	for (const struct trace_option *option = trace_option_table; option->key; option++) {
		void *field = trace_option_field(option, &options);

		if (option->type == TRACE_OPTION_FLAG)
			*(bool *)field = true;
		else if (option->type == TRACE_OPTION_NUMBER)
			*(u64 *)field = (1 << 16) + option->offset;
		else if (option->type == TRACE_OPTION_TEXT)
			*(const char **)field = "native";
		else
			*(string_list *)field = (string_list){ items, ARRAY_SIZE(items), 0 };
	}
	return options;
}

static void assert_same_options(struct trace_options a, struct trace_options b)
{
	for (const struct trace_option *option = trace_option_table; option->key; option++) {
		const void *first = trace_option_field(option, &a);
		const void *second = trace_option_field(option, &b);

		assert_int_equal(trace_option_is_set(option, &a), trace_option_is_set(option, &b));
		if (option->type == TRACE_OPTION_NUMBER)
			assert_memory_equal(first, second, sizeof(u64));
		if (option->type == TRACE_OPTION_TEXT)
			assert_string_equal(*(const char *const *)first,
					    *(const char *const *)second);
		if (option->type == TRACE_OPTION_LIST)
			assert_string_equal(((const string_list *)first)->items[1],
					    ((const string_list *)second)->items[1]);
	}
}

static void a_spec_is_a_checked_copy(void **state)
{
	char script[] = SCRIPT;
	const struct trace_spec draft = { .request = { .script = script,
						       .script_size = strlen(script) },
					  .options = every_option() };
	const struct trace_spec *spec;

	assert_int_equal(trace_spec_new(&draft, &spec, NULL), 0);
	*script = 'x';
	assert_string_equal(spec->request.script, SCRIPT);
	assert_string_equal(spec->script_hash, SCRIPT_HASH);
	assert_same_options(spec->options, draft.options);
	assert_int_equal(spec->settings.log_rate, 5);
	assert_int_equal(spec->kernel_unwinder, TC_UNWINDER_NATIVE);
	trace_spec_free(spec);
}

static void a_bad_draft_is_refused(void **state)
{
	const struct {
		struct trace_options options;
		const char *reason;
	} cases[] = {
		{ { .name = NULL }, "no name" },
		{ { .name = "t", .ring_size = 1ULL << 40 }, "at most 64 MiB" },
		{ { .name = "t", .kernel_unwinder = "guess" }, "no kernel unwinder 'guess'" },
		{ { .name = "t", .properties = LIST_OF("LogRat=1") }, "did you mean 'LogRate'" },
	};
	const struct trace_spec *spec;
	struct error error;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_true(trace_spec_new(&(struct trace_spec){ .options = cases[i].options },
					   &spec, &error));
		assert_contains(error.message, cases[i].reason);
	}
}

static void an_option_of_a_later_version_is_skipped(void **state)
{
	AUTO(buffer_release) struct buffer bytes = { 0 };
	struct wire wire = wire_writer(&bytes);
	struct trace_options options = { .ring_size = 7 };

	wire_text(&wire, &(const char *){ "NotInventedYet" });
	wire_text(&wire, &(const char *){ "its value" });
	wire_trace_options(&wire, &options);
	options.ring_size = 0;
	wire = wire_reader(&rig.arena, bytes.data, bytes.size);
	wire_trace_options(&wire, &options);
	assert_true(wire_finish(&wire));
	assert_int_equal(options.ring_size, 7);
}

static struct trace *restart_daemon(const char *name)
{
	rig_stop_daemon();
	rig_start_daemon();
	settle();
	return trace_set_find(rig.set, name);
}

static void the_next_daemon_takes_over_with_the_same_spec(void **state)
{
	struct trace_options options = every_option();

	options.check_only = false;
	attach_running(&options);

	struct trace *trace = restart_daemon(options.name);
	assert_int_equal(trace->state, TRACE_RUNNING);
	assert_same_options(trace->spec->options, options);
	assert_string_equal(trace->spec->origin.user, "ann");
	assert_null(fake_job(TRANSLATOR));
	trace_stop(trace, false);
	settle();
	assert_true(fake_module.slots[1].has_ended);
	assert_int_equal(times_logged("Detached trace native of ann"), 1);
}

static void the_next_daemon_repeats_no_report(void **state)
{
	attach_running(&background);

	struct fake_slot *slot = fake_slot("t");
	slot->info.lost_output = 7;
	slot->info.gaps =
		(struct tc_gaps){ .count = 1, .latest = { { .start_ns = 1, .one_in = 4 } } };
	trace_warn_once(trace_set_find(rig.set, "t"), "said once");
	pass_seconds(11);

	trace_warn_once(restart_daemon("t"), "said once");
	slot->info.lost_output += 2;
	pass_seconds(11);
	assert_int_equal(times_logged("said once"), 1);
	assert_int_equal(times_logged("the trace is sampled since"), 1);
	assert_int_equal(times_logged(" hits lost their output"), 2);
	assert_logged("WARNING: 2 hits lost their output");
}

static void a_slot_that_never_started_is_removed(void **state)
{
	attach(&background)->starts_by_hand = true;
	translate_as((struct script){ 0 });
	assert_null(restart_daemon("t"));
	assert_int_equal(fake_slot_count(), 0);
	assert_false(fake_module.slots[1].has_begun);
}

static void a_slot_with_damaged_metadata_can_still_be_detached(void **state)
{
	attach_running(&background);

	struct buffer *metadata = &fake_slot("t")->metadata;
	for (size_t size = metadata->size - 1; size; size = size * 3 / 4) {
		buffer_truncate(metadata, size);
		assert_contains(restart_daemon("t")->message, "its output cannot be read");
	}
	trace_stop(trace_set_find(rig.set, "t"), false);
	settle();
	assert_int_equal(fake_slot_count(), 0);
}

static void swap_module(void)
{
	assert_int_equal(swap_save_traces(rig.set, NULL), 0);
	rig_stop_daemon();
	fake_module_reset();
	rig_start_daemon();
	swap_restore_traces(rig.set);
	settle();
}

static void a_swap_arms_background_traces_again(void **state)
{
	struct trace_options options = every_option();

	options.check_only = false;
	attach_running(&(struct trace_options){ .name = "foreground" });
	attach_running(&options);
	swap_module();

	const struct trace *trace = trace_set_find(rig.set, options.name);
	assert_int_equal(trace_set_count(rig.set), 1);
	translate_as((struct script){ 0 });
	assert_int_equal(trace->state, TRACE_RUNNING);
	assert_true(fake_slot(options.name)->info.config.flags & TC_SLOT_TIMED);
	options.kbuild.keep_folder = options.kbuild.poison_cache = false;
	assert_same_options(trace->spec->options, options);

	/* Its file has gone, so a later reload does not bring it back. */
	trace_stop(trace_set_find(rig.set, options.name), false);
	settle();
	swap_restore_traces(rig.set);
	assert_int_equal(trace_set_count(rig.set), 0);
}

static void after_a_swap_the_host_opens_the_clients_files(void **state)
{
	const struct client *client = attach(&background);
	const char *path = arena_printf(&rig.arena, "%s/lib.stp", rig.path);

	fake_job_ask(fake_job(TRANSLATOR), "lib.stp");
	translation_file_opened(client->trace->translation,
				open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600));
	translate_as((struct script){ 0 });
	swap_module();

	const struct trace *trace = trace_set_find(rig.set, "t");
	fake_job_ask(fake_job(TRANSLATOR), "lib.stp");
	assert_string_equal(translation_host_paths(trace->translation)->items[0].path, path);
	fake_job_fail(fake_job("tracectl-open"), -ENOENT);
	assert_int_equal(fake_job(TRANSLATOR)->reply, -ENOENT);
	translate_as((struct script){ .has_failed = true, .warning = "error: no lib.stp\n" });
	assert_logged("t: ERROR: the script no longer translates:\nerror: no lib.stp");
	assert_int_equal(trace_set_count(rig.set), 0);
}

static void a_swap_that_is_given_up_doubles_no_trace(void **state)
{
	attach_running(&background);
	assert_int_equal(swap_save_traces(rig.set, NULL), 0);
	swap_restore_traces(rig.set);
	assert_int_equal(trace_set_count(rig.set), 1);
	assert_null(fake_job(TRANSLATOR));
}

static void a_swap_is_refused_if_a_trace_cannot_be_saved(void **state)
{
	struct error error;

	attach_running(&background);
	closep(&rig.folders.swapped);
	assert_true(swap_save_traces(rig.set, &error));
	assert_contains(error.message, "cannot save trace t");
}

static void restore_from(struct saved_trace saved)
{
	AUTO(buffer_release) struct buffer bytes = { 0 };
	struct wire wire = wire_writer(&bytes);

	wire_saved_trace(&wire, &saved);
	assert_int_equal(folder_write(rig.folders.swapped, "slot-1", bytes.data, bytes.size), 0);
	swap_restore_traces(rig.set);
}

static void a_damaged_file_is_reported_once(void **state)
{
	restore_from((struct saved_trace){ .name = "t", .metadata = "junk", .metadata_size = 4 });
	swap_restore_traces(rig.set);
	assert_int_equal(times_logged("Cannot attach the trace again that was in slot-1"), 1);
	assert_int_equal(trace_set_count(rig.set), 0);
}

static void the_first_releases_traces_are_armed_after_an_upgrade(void **state)
{
	restore_from((struct saved_trace){ "old", 1 << 18, TC_UNWINDER_NATIVE, TC_SLOT_TIMED,
					   released_metadata, sizeof(released_metadata) });

	const struct trace *trace = trace_set_find(rig.set, "old");
	const struct trace_spec *spec = trace->spec;
	assert_string_equal(spec->request.script, SCRIPT);
	assert_string_equal(spec->request.arguments.items[0], "5");
	assert_string_equal(spec->origin.user, "ann");
	assert_string_equal(spec->options.kbuild.variables.items[0], "A=b");
	assert_string_equal(script_file_find(&trace->files, "lib/a.stp")->path, "/srv/lib/a.stp");
	assert_true(spec->options.explain_unwind);
	assert_int_equal(spec->options.timeout_ms, 7000);
	assert_int_equal(spec->settings.log_rate, 5);

	translate_as((struct script){ 0 });
	const struct tc_slot_config *config = &fake_slot("old")->info.config;
	assert_int_equal(trace->state, TRACE_RUNNING);
	assert_int_equal(config->ring_size, 1 << 18);
	assert_int_equal(config->kernel_unwinder, TC_UNWINDER_NATIVE);
	assert_int_equal(config->flags, TC_SLOT_BACKGROUND | TC_SLOT_TIMED);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(a_spec_is_a_checked_copy),
		RIG_TEST(a_bad_draft_is_refused),
		RIG_TEST(an_option_of_a_later_version_is_skipped),
		RIG_TEST(the_next_daemon_takes_over_with_the_same_spec),
		RIG_TEST(the_next_daemon_repeats_no_report),
		RIG_TEST(a_slot_that_never_started_is_removed),
		RIG_TEST(a_slot_with_damaged_metadata_can_still_be_detached),
		RIG_TEST(a_swap_arms_background_traces_again),
		RIG_TEST(after_a_swap_the_host_opens_the_clients_files),
		RIG_TEST(a_swap_that_is_given_up_doubles_no_trace),
		RIG_TEST(a_swap_is_refused_if_a_trace_cannot_be_saved),
		RIG_TEST(a_damaged_file_is_reported_once),
		RIG_TEST(the_first_releases_traces_are_armed_after_an_upgrade),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
