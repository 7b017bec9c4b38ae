// SPDX-License-Identifier: GPL-2.0-or-later
/* Traces from config files: reloads, retries, the hold after a crash and the emergency stop. */
#include <fcntl.h>
#include <sys/stat.h>

#include "daemon/lifecycle/swap.h"
#include "daemon/reconcile/managed_trace.h"
#include "tests/unit/daemon_rig/rig.h"

#define CONFIG_READER "tracectl-config"
#define MARKER_WRITER "tracectl-note"
#define GUARD_SECONDS 300

#define assert_state(name, state) \
	assert_string_equal(managed_trace_state_name(managed(name)), state)
/* Each is "NAME", or "NAME:VERSION". The version "broken" has an error. */
#define configs_are(...) read_configs(LIST_OF(__VA_ARGS__))
#define no_configs() read_configs((string_list){ 0 })

static struct reconciler *reconciler;
static struct {
	bool has_read, is_ready;
	u32 reloads_done;
	const char *problem, *change; /* of the last reload; the change is that of the first name */
} seen;

static void on_config_read(void *unused)
{
	assert_false(MOVE_OUT(seen.has_read, true));
}

static void on_ready(void *unused)
{
	assert_false(MOVE_OUT(seen.is_ready, true));
}

static void on_done(void *unused, const struct reconciler *self, const char *problem)
{
	seen.reloads_done++;
	seen.problem = problem ? arena_strdup(&rig.arena, problem) : NULL;
	seen.change = TAILQ_EMPTY(&self->traces) ? "" : TAILQ_FIRST(&self->traces)->change ?: "";
}

static void start_reconciler(void)
{
	static const struct reconciler_ops ops = { on_config_read, on_ready };
	struct error error;

	memset(&seen, 0, sizeof(seen));
	assert_succeeds(reconciler_new(rig.set, &ops, NULL, &reconciler, &error), &error);
	settle();
}

static int setup(void **state)
{
	unsetenv("TRACECTL_BOOT_DEADLINE_SEC");
	unsetenv("TRACECTL_PROBATION_SEC");
	rig_setup(state);
	start_reconciler();
	return 0;
}

static int teardown(void **state)
{
	reconciler_free(MOVE(reconciler));
	return rig_teardown(state);
}

static void restart_daemon(void)
{
	reconciler_free(reconciler);
	rig_stop_daemon();
	rig_start_daemon();
	start_reconciler();
}

/* This boot's markers become those of an earlier one. */
static void crash_and_boot(void)
{
	static u32 boots;
	const char *boot_id = arena_strdup(&rig.arena, reconciler->crash_guard.boot_id);

	reconciler_free(reconciler);
	rig_stop_daemon();
	fake_module_reset();
	folder_empty(rig.folders.ended);
	renameat(rig.folders.armed, boot_id, rig.folders.armed,
		 arena_printf(&rig.arena, "%032u", ++boots));
	rig_start_daemon();
	start_reconciler();
}

static struct managed_trace *managed(const char *name)
{
	struct managed_trace *found = table_get_name(&reconciler->by_name, name);

	assert_non_null(found);
	return found;
}

static void reload(void)
{
	reconciler_reload(reconciler, on_done, NULL);
	settle();
}

/* Ends the reading that is under way, or else that of a new reload. */
static void read_configs(string_list configs)
{
	AUTO(buffer_release) struct buffer bytes = { 0 };
	struct wire wire = wire_writer(&bytes);
	trace_definition_list definitions = { 0 };

	VEC_FOR_EACH(config, &configs) {
		const char *name = arena_strndup(&rig.arena, *config, strcspn(*config, ":"));

		VEC_PUSH_IN(&rig.arena, &definitions,
			    { .name = name,
			      .path = arena_printf(&rig.arena, "/traces.d/%s.conf", name),
			      .verdict = strstr(*config, ":broken") ? DEFINITION_BROKEN :
								      DEFINITION_WANTED,
			      .reason = "line 3 is wrong",
			      .fingerprint = *config });
	}
	WIRE_VEC(&wire, &definitions, wire_definition);
	if (!fake_job(CONFIG_READER))
		reload();
	fake_job_give(fake_job(CONFIG_READER), &bytes);
	settle();
}

static void write_markers(void)
{
	while (fake_job(MARKER_WRITER))
		run_job(MARKER_WRITER);
}

static void arm_as(struct script script)
{
	translate_as(script);
	write_markers();
}

static void arm(void)
{
	arm_as((struct script){ 0 });
}

static void outlast_the_guard(void)
{
	pass_seconds(GUARD_SECONDS + 1);
	write_markers();
}

static void detach(const char *name)
{
	struct trace *trace = trace_set_find(rig.set, name);

	managed_trace_detach(managed_trace_of(trace));
	trace_stop(trace, false);
	settle();
}

static void the_daemon_is_ready_once_its_traces_run(void **state)
{
	assert_false(seen.has_read);
	configs_are("a");
	assert_true(seen.has_read);
	assert_state("a", "translating");

	/* Nothing is armed before its marker is on the disk. */
	translate_as((struct script){ 0 });
	assert_false(fake_slot("a")->has_begun || seen.is_ready);
	write_markers();
	assert_state("a", "running");
	assert_true(seen.is_ready);
}

static void a_hang_does_not_hold_up_the_boot(void **state)
{
	pass_seconds(4);
	assert_true(seen.has_read && !seen.is_ready);
	pass_seconds(27);
	assert_true(seen.is_ready);
	assert_logged("the boot goes on");
}

static void only_so_many_translate_at_once(void **state)
{
	configs_are("a", "b", "c", "d");
	assert_int_equal(fake_job_count(TRANSLATOR), rig.workers.cpus);
	arm();
	assert_int_equal(fake_job_count(TRANSLATOR), rig.workers.cpus);

	/* One that waits for a file system makes room. */
	fake_job_ask(fake_job(TRANSLATOR), "/hung/file");
	pass_seconds(3);
	assert_int_equal(fake_job_count(TRANSLATOR), rig.workers.cpus + 1);
}

static void an_unchanged_config_keeps_its_slot(void **state)
{
	configs_are("a");
	arm();
	configs_are("a");
	assert_int_equal(seen.reloads_done, 1);
	assert_string_equal(seen.change, "");
	assert_int_equal(fake_module.last_slot, 1);
}

static void a_new_version_runs_before_the_old_one_ends(void **state)
{
	configs_are("a:1");
	arm();
	configs_are("a:2");
	fake_module.slow_states = 1 << TC_SLOT_RUNNING | 1 << TC_SLOT_STOPPED;
	arm();
	assert_int_equal(fake_module.slots[1].info.state, TC_SLOT_RUNNING);
	assert_int_equal(trace_set_find(rig.set, "a")->slot.id, 1);

	fake_slot_enter(&fake_module.slots[2], TC_SLOT_RUNNING);
	settle();
	assert_true(fake_module.slots[1].has_ended);
	assert_int_equal(trace_set_count(rig.set), 1);
	assert_int_equal(trace_set_find(rig.set, "a")->slot.id, 2);
	assert_int_equal(seen.reloads_done, 0);

	fake_slot_enter(&fake_module.slots[1], TC_SLOT_STOPPED);
	settle();
	assert_int_equal(seen.reloads_done, 1);
	assert_string_equal(seen.change, "restarted");
}

static void assert_old_version_goes_on(const char *problem)
{
	assert_state("a", "failed");
	assert_contains(managed("a")->problem, problem);
	assert_int_equal(fake_slot_count(), 1);
	assert_int_equal(fake_module.slots[1].info.state, TC_SLOT_RUNNING);
}

static void the_old_version_goes_on_wherever_the_new_one_fails(void **state)
{
	configs_are("a:1");
	arm();

	configs_are("a:broken");
	assert_old_version_goes_on("line 3 is wrong");
	configs_are("a:2");
	arm_as((struct script){ .has_failed = true, .warning = "error: a typo\n" });
	assert_old_version_goes_on("a typo");
	configs_are("a:3");
	fake_module.refused_command = TC_CMD_SLOT_PREPARE;
	arm();
	assert_old_version_goes_on("cannot prepare");
	configs_are("a:4");
	fake_module.refused_command = TC_CMD_UNSPEC;
	fake_module.fails_arming = true;
	arm();
	assert_old_version_goes_on("no breakpoint fits");
	assert_int_equal(times_logged("the old version goes on running"), 4);

	configs_are("a:1");
	assert_state("a", "running");
	assert_null(managed("a")->problem);
	assert_int_equal(seen.reloads_done, 5);
}

static void a_later_edit_replaces_an_attempt(void **state)
{
	configs_are("a:1");
	configs_are("a:2");
	assert_int_equal(fake_job_count(TRANSLATOR), 1);
	arm();
	assert_string_equal(trace_set_find(rig.set, "a")->spec->fingerprint, "a:2");
	assert_int_equal(fake_module.last_slot, 1);
}

static void a_removed_config_ends_its_trace(void **state)
{
	configs_are("a", "b:broken");
	arm();
	assert_int_equal(trace_set_find(rig.set, "b")->state, TRACE_INACTIVE);
	no_configs();
	assert_string_equal(seen.change, "removed");
	assert_true(fake_module.slots[1].has_ended);
	assert_true(TAILQ_EMPTY(&rig.set->traces) && TAILQ_EMPTY(&reconciler->traces));
}

static void a_failed_reading_changes_nothing(void **state)
{
	configs_are("a");
	arm();
	reload();
	fake_job_fail(fake_job(CONFIG_READER), -EIO);
	settle();
	assert_contains(seen.problem, "nothing is changed");
	assert_state("a", "running");
	pass_seconds(3);
	assert_non_null(fake_job(CONFIG_READER));
}

static void a_reload_during_a_reading_gets_its_own(void **state)
{
	reload();
	no_configs();
	assert_int_equal(seen.reloads_done, 0);
	no_configs();
	assert_int_equal(seen.reloads_done, 1);

	reload();
	reconciler_free(MOVE(reconciler));
	assert_contains(seen.problem, "being stopped");
}

static void only_a_transient_failure_is_retried_and_ever_later(void **state)
{
	configs_are("a");
	for (u32 pause = 2; pause <= 8; pause *= 2) {
		fake_job_fail(fake_job(TRANSLATOR), -ECHILD);
		pass_seconds(pause - 1);
		assert_state("a", "failed");
		pass_seconds(2);
		assert_state("a", "translating");
	}
	assert_int_equal(times_logged("the trace is not armed"), 1);
	arm_as((struct script){ .has_failed = true, .warning = "error: a typo\n" });
	pass_seconds(1000);
	assert_state("a", "failed");
}

static void a_trace_waits_for_its_program(void **state)
{
	configs_are("a");
	fake_job_ask(fake_job(TRANSLATOR), PROGRAM);
	run_job("tracectl-open");
	arm_as((struct script){ .has_failed = true, .warning = "none\n", .lacks = LACKS_FILE });
	assert_true(seen.is_ready);

	pass_seconds(1);
	run_job("tracectl-await");
	assert_state("a", "waiting");

	close(install_program());
	fake_poll_sources();
	pass_seconds(1);
	run_job("tracectl-await");
	arm();
	assert_state("a", "running");
}

static void a_trace_waits_for_a_module(void **state)
{
	configs_are("a");
	arm_as((struct script){ .has_failed = true, .warning = "none\n", .lacks = LACKS_MODULE });
	assert_state("a", "waiting");
	fake_insmod("m", 1);
	settle();
	assert_state("a", "translating");
}

static void a_build_that_needs_other_code_restarts_the_trace(void **state)
{
	configs_are("a");
	arm_as((struct script){ .module = "m" });
	fake_insmod("m", 1);
	settle();
	compile_tables();
	translate_as((struct script){ .variant = 1, .module = "m" });
	assert_logged("starts again, with new globals");
	configs_are("a");
	arm();
	assert_true(fake_module.slots[1].has_ended);
	assert_int_equal(trace_set_find(rig.set, "a")->slot.id, 2);

	configs_are("a");
	assert_state("a", "running");
}

static void a_script_that_has_exited_stays_so_until_it_is_edited(void **state)
{
	configs_are("a:1");
	arm();
	fake_slot_stop(fake_slot("a"), TC_STOP_EXIT);
	settle();
	restart_daemon();
	configs_are("a:1");
	configs_are("a:1");
	assert_state("a", "exited");
	configs_are("a:2");
	assert_state("a", "translating");
}

static void a_trace_that_failed_while_it_ran_waits_for_a_reload(void **state)
{
	configs_are("a");
	arm();
	fake_slot("a")->info.hits = 1;
	fake_slot_stop(fake_slot("a"), TC_STOP_ERRORS);
	pass_seconds(1000);
	assert_contains(managed("a")->problem, "too many errors");
	configs_are("a");
	assert_state("a", "translating");
}

static void a_detach_lasts_until_an_operators_reload(void **state)
{
	configs_are("a");
	arm();
	detach("a");
	restart_daemon();
	configs_are("a");
	assert_state("a", "detached");
	assert_int_equal(trace_set_count(rig.set), 0);
	configs_are("a");
	assert_state("a", "translating");
}

static void a_trace_attached_by_hand_keeps_its_name(void **state)
{
	const struct client *client = attach_running(&(struct trace_options){ .name = "a" });

	configs_are("a");
	assert_contains(managed("a")->problem, "attached by hand");
	assert_ptr_equal(trace_set_find(rig.set, "a"), client->trace);
}

static void a_restart_keeps_the_newer_of_two_versions(void **state)
{
	configs_are("a:1");
	arm();
	configs_are("a:2");
	fake_module.slow_states = 1 << TC_SLOT_RUNNING;
	arm();
	fake_module.slots[2].info.state = TC_SLOT_RUNNING;
	restart_daemon();
	configs_are("a:2");
	assert_state("a", "running");
	assert_true(fake_module.slots[1].has_ended);
	assert_int_equal(trace_set_find(rig.set, "a")->slot.id, 2);
}

static void a_crash_holds_a_new_trace_until_it_is_released(void **state)
{
	configs_are("a");
	arm();
	for (int boots = 0; boots < 2; boots++) {
		crash_and_boot();
		configs_are("a");
		write_markers();
		assert_state("a", "held");
		assert_true(seen.is_ready);
	}
	configs_are("a:edited");
	assert_state("a", "held");

	assert_false(reconciler_release(reconciler, "b", on_done, NULL));
	assert_true(reconciler_release(reconciler, "a", on_done, NULL));
	settle();
	arm();
	assert_string_equal(seen.change, "started");
}

static void a_proven_version_is_held_at_the_third_crash_in_a_row(void **state)
{
	configs_are("a");
	arm();
	outlast_the_guard();
	/* The first crash finds no marker. */
	for (int boots = 0; boots < 3; boots++) {
		crash_and_boot();
		configs_are("a");
		arm();
		assert_state("a", "running");
	}
	crash_and_boot();
	configs_are("a");
	assert_state("a", "held");
}

static void a_trace_that_has_ended_is_not_blamed(void **state)
{
	configs_are("a");
	arm();
	detach("a");
	write_markers();
	crash_and_boot();
	configs_are("a");
	assert_state("a", "translating");
}

static void a_full_disk_does_not_keep_a_trace_from_running(void **state)
{
	configs_are("a");
	translate_as((struct script){ 0 });
	fake_job_fail(fake_job(MARKER_WRITER), -ENOSPC);
	settle();
	assert_state("a", "running");
	assert_logged("a crash will not hold them back");
}

static void the_emergency_stop_holds_in_every_phase_until_a_reload(void **state)
{
	configs_are("running", "prepared", "queued");
	arm();
	translate_as((struct script){ 0 });
	fake_job_fail(fake_job(TRANSLATOR), -ECHILD);

	fake_host.has_emergency_stop = true;
	fake_slot_stop(fake_slot("running"), TC_STOP_REQUESTED);
	write_markers();
	pass_seconds(3);
	assert_false(fake_module.slots[2].has_begun);
	assert_true(TAILQ_EMPTY(&rig.set->traces) && !fake_slot_count());

	restart_daemon();
	configs_are("running");
	assert_state("running", "detached");
	configs_are("running");
	assert_state("running", "translating");
}

static void the_kernel_command_line_disables_all(void **state)
{
	fake_host.is_disabled = true;
	configs_are("a");
	assert_state("a", "disabled");
	assert_true(seen.is_ready && !fake_job(TRANSLATOR));
}

static void a_reload_after_a_swap_waits_for_all_traces(void **state)
{
	configs_are("a");
	arm();
	attach_running(&(struct trace_options){ .name = "manual", .background = true });
	assert_int_equal(swap_save_traces(rig.set, NULL), 0);
	fake_module_reset();
	restart_daemon();
	configs_are("a");
	arm();
	assert_int_equal(trace_set_count(rig.set), 1);

	configs_are("a");
	assert_int_equal(seen.reloads_done, 0);
	arm();
	assert_int_equal(seen.reloads_done, 1);
	assert_int_equal(fake_slot_count(), 2);
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(the_daemon_is_ready_once_its_traces_run),
		TEST(a_hang_does_not_hold_up_the_boot),
		TEST(only_so_many_translate_at_once),
		TEST(an_unchanged_config_keeps_its_slot),
		TEST(a_new_version_runs_before_the_old_one_ends),
		TEST(the_old_version_goes_on_wherever_the_new_one_fails),
		TEST(a_later_edit_replaces_an_attempt),
		TEST(a_removed_config_ends_its_trace),
		TEST(a_failed_reading_changes_nothing),
		TEST(a_reload_during_a_reading_gets_its_own),
		TEST(only_a_transient_failure_is_retried_and_ever_later),
		TEST(a_trace_waits_for_its_program),
		TEST(a_trace_waits_for_a_module),
		TEST(a_build_that_needs_other_code_restarts_the_trace),
		TEST(a_script_that_has_exited_stays_so_until_it_is_edited),
		TEST(a_trace_that_failed_while_it_ran_waits_for_a_reload),
		TEST(a_detach_lasts_until_an_operators_reload),
		TEST(a_trace_attached_by_hand_keeps_its_name),
		TEST(a_restart_keeps_the_newer_of_two_versions),
		TEST(a_crash_holds_a_new_trace_until_it_is_released),
		TEST(a_proven_version_is_held_at_the_third_crash_in_a_row),
		TEST(a_trace_that_has_ended_is_not_blamed),
		TEST(a_full_disk_does_not_keep_a_trace_from_running),
		TEST(the_emergency_stop_holds_in_every_phase_until_a_reload),
		TEST(the_kernel_command_line_disables_all),
		TEST(a_reload_after_a_swap_waits_for_all_traces),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
