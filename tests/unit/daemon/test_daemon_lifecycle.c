// SPDX-License-Identifier: GPL-2.0-or-later
/* A trace's life, through every state, with a failure or a stop at each step. */
#include "daemon/host/units.h"
#include "daemon/translation/translation.h"
#include "tests/unit/daemon_rig/rig.h"

#define FILE_CHECKER "tracectl-look"
#define FILE_ARMER "tracectl-arm"
#define assert_told(client, part) assert_contains(buffer_text(&(client)->err), part)

static const struct trace_options background = { .background = true };

static void assert_gone(void)
{
	assert_true(TAILQ_EMPTY(&rig.set->traces));
	assert_int_equal(fake_slot_count(), 0);
}

static void stop(const struct client *client, bool force)
{
	trace_stop(client->trace, force);
	settle();
}

static void enter(enum tc_slot_state state)
{
	fake_slot_enter(fake_slot("t"), state);
	settle();
}

/* Takes a new trace to this state, where it waits. */
static struct client *reach(enum trace_state state)
{
	struct client *client = attach(&(struct trace_options){ .preload_modules = true });

	client->starts_by_hand = true;
	fake_module.slow_states = 1 << TC_SLOT_PREPARED | 1 << TC_SLOT_RUNNING;
	fake_insmod("named", 0);
	for (enum trace_state now = TRACE_TRANSLATING;; now++) {
		assert_int_equal(client->trace->state, now);
		if (now == state)
			return client;
		if (now == TRACE_TRANSLATING)
			translate_as((struct script){ .needs = TC_NEED_KERNEL_STACKS });
		else if (now == TRACE_LOADING || now == TRACE_PRELOADING)
			compile_tables();
		else if (now == TRACE_PREPARING)
			enter(TC_SLOT_PREPARED);
		else if (now == TRACE_PREPARED)
			assert_true(trace_start(client->trace));
		else
			enter(TC_SLOT_RUNNING);
	}
}

static void start_over(void **state)
{
	assert_int_equal(rig_teardown(state), 0);
	rig_setup(state);
}

static void a_trace_goes_through_every_state(void **state)
{
	struct client *client = reach(TRACE_RUNNING);
	const struct fake_slot *slot = fake_slot("t");

	assert_events(client, "prepared started");
	assert_logged("t: Attached trace t for ann");
	fake_module.slow_states = 1 << TC_SLOT_STOPPED;
	stop(client, false);
	assert_int_equal(client->trace->state, TRACE_STOPPING);
	slot_prints(slot, "from the end probe\n");
	enter(TC_SLOT_STOPPED);
	assert_true(slot->has_ended);
	assert_string_equal(buffer_text(&client->out), "from the end probe\n");
	assert_events(client, "prepared started ended");
	assert_logged("t: Detached trace t of ann");
	assert_gone();
}

static void end_probes_run_only_after_begin_probes_and_without_force(void **state)
{
	for (enum trace_state at = TRACE_TRANSLATING; at <= TRACE_RUNNING; at++) {
		for (int force = 0; force < 2; force++) {
			struct client *client = reach(at);

			stop(client, force);
			assert_contains(buffer_text(&client->events), "ended");
			assert_int_equal(fake_module.slots[1].has_ended,
					 at >= TRACE_STARTING && !force);
			assert_int_equal(times_logged("Detached"), at >= TRACE_STARTING);
			assert_gone();
			start_over(state);
		}
	}
}

static void only_a_prepared_trace_can_be_started(void **state)
{
	for (enum trace_state at = TRACE_TRANSLATING; at <= TRACE_RUNNING; at++) {
		assert_int_equal(trace_start(reach(at)->trace), at == TRACE_PREPARED);
		start_over(state);
	}
}

static void the_daemon_can_exit_in_any_state(void **state)
{
	for (enum trace_state at = TRACE_TRANSLATING; at <= TRACE_RUNNING; at++) {
		const struct client *client = reach(at);

		rig_stop_daemon();
		assert_null(client->trace);
		assert_int_equal(fake_slot_count(), at > TRACE_LOADING);
		start_over(state);
	}
}

/* A life that makes every kind of request. Returns the number of requests. */
static u32 live_with_failure(u32 failing_request, bool is_background)
{
	struct client *client = attach(&(struct trace_options){
		.background = is_background, .properties = LIST_OF("CPUBudget=5%") });
	u32 before = fake_module.requests;

	fake_module.failing_request = failing_request ? before + failing_request : 0;
	translate_as((struct script){ .needs = TC_NEED_KERNEL_STACKS, .module = "absent" });
	if (fake_job(TABLE_COMPILER))
		compile_tables();
	pass_seconds(2);

	struct trace *trace = trace_set_find(rig.set, "t");
	if (trace) {
		assert_events(client, "prepared started");
		trace_stop(trace, false);
		pass_seconds(2);
		assert_true(fake_module.slots[1].has_ended);
	} else {
		assert_contains(buffer_text(&client->events), "failed");
		assert_told(client, "ERROR: ");
	}
	assert_true(TAILQ_EMPTY(&rig.set->traces));
	assert_int_equal(fake_slot_count(), fake_module.failed_command == TC_CMD_SLOT_REMOVE);
	return fake_module.requests - before;
}

static void whichever_request_fails_the_trace_runs_or_says_why_not(void **state)
{
	for (int is_background = 0; is_background < 2; is_background++) {
		u32 requests = live_with_failure(0, is_background);

		assert_true(requests > 15);
		for (u32 failing = 1; failing <= requests; failing++) {
			start_over(state);
			live_with_failure(failing, is_background);
		}
		start_over(state);
	}
}

static void a_refusal_names_the_step(void **state)
{
	static const struct {
		enum tc_command command;
		const char *text;
	} steps[] = {
		{ TC_CMD_SLOT_CREATE, "refuses the script" },
		{ TC_CMD_SLOT_CONFINE, "refuses the trace's limits" },
		{ TC_CMD_SLOT_ADD_SITES, "refuses a probe" },
		{ TC_CMD_SLOT_HOLD_MODULE, "cannot watch for module m" },
		{ TC_CMD_SLOT_PREPARE, "cannot prepare the probes" },
		{ TC_CMD_SLOT_START, "cannot arm the probes" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		struct client *client = attach(&background);

		fake_module.refused_command = steps[i].command;
		translate_as((struct script){ .module = "m" });
		assert_told(client, steps[i].text);
		assert_gone();
	}
}

static void a_failed_translation_passes_its_diagnostics_on(void **state)
{
	struct client *client = attach(NULL);

	translate_as((struct script){ .has_failed = true, .warning = "error: no such probe\n" });
	assert_events(client, "failed");
	assert_string_equal(buffer_text(&client->err), "error: no such probe\n");

	client = attach(NULL);
	fake_job_fail(fake_job(TRANSLATOR), -ECHILD);
	settle();
	assert_told(client, "ERROR: cannot translate: ");

	client = attach(NULL);
	fake_job_give(fake_job(TRANSLATOR), &(struct buffer){ .data = "junk", .size = 4 });
	settle();
	assert_told(client, "result is damaged");
	assert_gone();
}

static void a_check_ends_after_the_translation(void **state)
{
	struct client *client = attach(&(struct trace_options){ .check_only = true });

	translate_as((struct script){ 0 });
	assert_events(client, "ended");
	assert_int_equal(fake_module.last_slot, 0);
}

static void open_program(const struct client *client)
{
	fake_job_ask(fake_job(TRANSLATOR), PROGRAM);
	translation_file_opened(client->trace->translation, install_program());
}

static void the_client_opens_each_file_once(void **state)
{
	struct client *client = attach(NULL);
	struct job *job = fake_job(TRANSLATOR);

	fake_job_ask(job, "missing");
	assert_int_equal(job->reply, 0);
	translation_file_opened(client->trace->translation, -ENOENT);
	assert_int_equal(job->reply, -ENOENT);

	open_program(client);
	int kept = job->reply;
	fake_job_ask(job, PROGRAM);
	assert_true(kept > 0 && job->reply == kept);
	assert_events(client, "open:missing open:" PROGRAM);

	/* An answer that nobody asked for is closed, which teardown checks. */
	translation_file_opened(client->trace->translation, fd_holding("", 0));
	translate_as((struct script){ .file = PROGRAM });
	assert_int_equal(fake_slot("t")->info.sites, 2);
}

static void without_the_kernels_tables_it_fails_and_the_next_tries_again(void **state)
{
	struct client *client = reach(TRACE_LOADING);

	fake_job_fail(fake_job(TABLE_COMPILER), -EINVAL);
	settle();
	assert_told(client, "cannot load the kernel's tables");
	assert_gone();
	assert_non_null(reach(TRACE_PREPARING));
}

static void the_wait_for_preloads_is_bounded(void **state)
{
	struct client *client = reach(TRACE_PRELOADING);

	pass_seconds(29);
	assert_int_equal(client->trace->state, TRACE_PRELOADING);
	pass_seconds(2);
	assert_int_equal(client->trace->state, TRACE_PREPARED);
}

static void embedded_c_is_loaded_before_the_slot_is_made(void **state)
{
	AUTO(buffer_release) struct buffer reply = { 0 };
	struct wire wire = wire_writer(&reply);
	struct client *client = attach(NULL);

	translate_as((struct script){ .has_embedded_c = true });
	fake_job_fail(fake_job("tracectl-c"), -EPERM);
	settle();
	assert_told(client, "cannot load the embedded C");
	assert_int_equal(fake_module.last_slot, 0);

	client = attach(NULL);
	translate_as((struct script){ .has_embedded_c = true });
	wire_text(&wire, &(const char *){ "its_module" });
	wire_text(&wire, &(const char *){ "" });
	fake_job_give(fake_job("tracectl-c"), &reply);
	settle();
	assert_events(client, "prepared started");
}

static void systemd_answers(struct scope_members members)
{
	AUTO(buffer_release) struct buffer bytes = { 0 };
	struct wire wire = wire_writer(&bytes);

	wire_scope_members(&wire, &members);
	fake_job_give(fake_job("tracectl-unit"), &bytes);
	settle();
}

static void only_a_background_trace_waits_for_its_unit(void **state)
{
	struct trace_options options = { .properties = LIST_OF("Unit=a") };
	const struct scope_members missing = { LIST_OF("a.service"),
					       .why_missing = "no such unit" };
	struct client *client = attach(&options);

	translate_as((struct script){ 0 });
	systemd_answers(missing);
	assert_told(client, "Unit=a.service: no such unit");
	assert_null(fake_host.units_changed);

	options.background = true;
	client = attach(&options);
	translate_as((struct script){ 0 });
	assert_null(fake_slot("t"));
	systemd_answers(missing);
	assert_events(client, "prepared started");

	fake_host.units_changed(fake_host.units_arg, NULL);
	settle();
	systemd_answers((struct scope_members){ .names = LIST_OF("a.service", "b.service") });
	assert_string_equal(fake_slot("t")->scope, "a.service\nb.service");
}

static void the_module_may_end_a_trace(void **state)
{
	static const struct {
		enum tc_stop_cause cause;
		const char *events, *told;
	} cases[] = {
		{ TC_STOP_EXIT, "prepared started ended", "" },
		{ TC_STOP_REQUESTED, "prepared started ended", "" },
		{ TC_STOP_ERRORS, "prepared started failed", "" },
		{ TC_STOP_SKIPPED, "prepared started failed", "MAXSKIPPED" },
	};
	struct client *client;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		client = attach_running(NULL);
		fake_slot_stop(fake_slot("t"), cases[i].cause);
		settle();
		assert_events(client, cases[i].events);
		assert_told(client, cases[i].told);
	}

	client = attach_running(NULL);
	fake_slot_remove(fake_slot("t"));
	settle();
	assert_told(client, "removed from the module by force");

	fake_module.fails_arming = true;
	client = attach(NULL);
	translate_as((struct script){ 0 });
	assert_events(client, "prepared failed");
	assert_told(client, "no breakpoint fits");
	assert_gone();
}

static void count_detached(void *count, const struct trace *trace)
{
	++*(u32 *)count;
}

static void output_waits_for_a_stalled_client_unless_forced(void **state)
{
	static const struct trace_listener_ops ops = { .trace_detached = count_detached };

	for (int force = 0; force < 2; force++) {
		struct client *client = attach_running(NULL);
		struct trace_listener listener;
		u32 detached = 0;

		trace_set_listen(rig.set, &listener, &ops, &detached);
		client->is_full = true;
		slot_prints(fake_slot("t"), "last words\n");
		stop(client, false);
		assert_true(client->trace && detached);

		client->is_full = force;
		stop(client, force);
		assert_string_equal(buffer_text(&client->out), force ? "" : "last words\n");
		assert_gone();
		trace_set_unlisten(&listener);
	}
}

static void a_background_trace_outlives_its_client(void **state)
{
	const struct client *client = attach_running(&background);

	assert_null(client->trace);
	fake_slot("t")->info.lost_output = 7;
	pass_seconds(11);
	assert_logged("t: WARNING: 7 hits lost their output");
	assert_int_equal(client->err.size, 0);
}

/* The trace runs, and a kernel module that it probes waits for a translation and for its tables. */
static struct fake_object *insert_probed_module(u8 build_id)
{
	struct fake_object *module = fake_insmod("m", build_id);

	settle();
	compile_tables();
	return module;
}

static struct client *attach_to_module(void)
{
	struct client *client = attach(NULL);

	translate_as((struct script){ .module = "m" });
	return client;
}

static void a_module_is_held_until_it_has_its_sites(void **state)
{
	const struct client *client = attach_to_module();
	const struct fake_object *other = fake_insmod("other", 1), *first = insert_probed_module(1);

	assert_false(other->info.flags & TC_MAPPED_OBJECT_HELD);
	assert_true(first->info.flags & TC_MAPPED_OBJECT_HELD);
	translate_as((struct script){ .module = "m", .module_build_id = 1 });
	assert_false(first->info.flags & TC_MAPPED_OBJECT_HELD);
	assert_int_equal(fake_slot("t")->info.sites, 2);

	/* The same build takes no further translation. */
	assert_false(insert_probed_module(1)->info.flags & TC_MAPPED_OBJECT_HELD);
	assert_int_equal(fake_slot("t")->info.sites, 3);
	assert_int_equal(client->err.size, 0);
}

static void a_module_that_cannot_be_probed_is_let_go(void **state)
{
	static const struct {
		struct script script;
		const char *told;
	} cases[] = {
		{ { .variant = 1, .module = "m", .module_build_id = 1 },
		  "has to be attached again" },
		{ { .has_failed = true, .warning = "error: gone\n" }, "no longer translates" },
		{ { .module = "m", .module_build_id = 9 }, "but the installed file is build 09" },
	};
	const struct client *client = attach_to_module();

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct fake_object *module = insert_probed_module(1);

		translate_as(cases[i].script);
		assert_told(client, cases[i].told);
		assert_false(module->info.flags & TC_MAPPED_OBJECT_HELD);
	}
	assert_events(client, "prepared started");

	const struct fake_object *module = insert_probed_module(2);
	stop(client, false);
	assert_false(module->info.flags & TC_MAPPED_OBJECT_HELD);
	assert_null(fake_job(TRANSLATOR));
}

/* The program has changed. Afterwards the script is being translated again. */
static void notice_change(void)
{
	fake_poll_sources();
	settle();
	run_job(FILE_CHECKER);
	assert_null(fake_job(TRANSLATOR));
	pass_seconds(1);
}

static void probes_follow_a_program_that_is_replaced_or_rewritten(void **state)
{
	struct client *client = attach(NULL);

	open_program(client);
	translate_as((struct script){ .file = PROGRAM });
	run_job(FILE_CHECKER);

	const struct fake_slot *slot = fake_slot("t");
	AUTO(closep) int second = install_program();
	notice_change();
	translate_as((struct script){ .file = PROGRAM });
	run_job(FILE_ARMER);
	assert_int_equal(slot->info.sites, 3);
	assert_int_equal(slot->site_inodes[2], file_version_of(second).inode);
	assert_told(client, "the new " PROGRAM " is probed from now on");

	/* Its offsets no longer hold, so its sites go at once. */
	assert_int_equal(write(second, "x", 1), 1);
	notice_change();
	assert_int_equal(slot->info.sites, 2);
	translate_as((struct script){ .file = PROGRAM });
	fake_module.refused_command = TC_CMD_SLOT_ADD_SITES;
	run_job(FILE_ARMER);
	assert_told(client, "the new " PROGRAM " is not probed: Invalid argument");

	AUTO(closep) int third = install_program();
	notice_change();
	translate_as((struct script){ 0 });
	assert_told(client, "no probe point matches in it");
	assert_events(client, "open:" PROGRAM " prepared started");
}

static void a_descendant_is_held_until_its_files_are_probed(void **state)
{
	struct client *client = attach_draft((struct trace_spec){ .request.target_pid = getpid() });
	struct fake_slot *slot;

	open_program(client);
	translate_as((struct script){ .file = PROGRAM });
	run_job(FILE_CHECKER);
	slot = fake_slot("t");

	slot->info.held_pid = getpid();
	enter(TC_SLOT_RUNNING);
	translate_as((struct script){ .file = PROGRAM });
	assert_int_equal(slot->info.held_pid, getpid());
	fake_job_succeed(fake_job(FILE_ARMER));
	settle();
	assert_int_equal(slot->info.held_pid, 0);
	assert_int_equal(client->err.size, 0);

	slot->info.held_pid = getpid();
	enter(TC_SLOT_RUNNING);
	translate_as((struct script){ .variant = 1, .file = PROGRAM });
	assert_int_equal(slot->info.held_pid, 0);
	assert_told(client, "its own copy of a probed file, which is not probed");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(a_trace_goes_through_every_state),
		RIG_TEST(end_probes_run_only_after_begin_probes_and_without_force),
		RIG_TEST(only_a_prepared_trace_can_be_started),
		RIG_TEST(the_daemon_can_exit_in_any_state),
		RIG_TEST(whichever_request_fails_the_trace_runs_or_says_why_not),
		RIG_TEST(a_refusal_names_the_step),
		RIG_TEST(a_failed_translation_passes_its_diagnostics_on),
		RIG_TEST(a_check_ends_after_the_translation),
		RIG_TEST(the_client_opens_each_file_once),
		RIG_TEST(without_the_kernels_tables_it_fails_and_the_next_tries_again),
		RIG_TEST(the_wait_for_preloads_is_bounded),
		RIG_TEST(embedded_c_is_loaded_before_the_slot_is_made),
		RIG_TEST(only_a_background_trace_waits_for_its_unit),
		RIG_TEST(the_module_may_end_a_trace),
		RIG_TEST(output_waits_for_a_stalled_client_unless_forced),
		RIG_TEST(a_background_trace_outlives_its_client),
		RIG_TEST(a_module_is_held_until_it_has_its_sites),
		RIG_TEST(a_module_that_cannot_be_probed_is_let_go),
		RIG_TEST(probes_follow_a_program_that_is_replaced_or_rewritten),
		RIG_TEST(a_descendant_is_held_until_its_files_are_probed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
