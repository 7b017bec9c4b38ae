/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The daemon from daemon/objects/ up to daemon/reconcile/, as it is, on a fake loop, fake workers
 * and a fake module. Teardown checks that no job, timer or descriptor is left.
 */
#pragma once

#include "daemon/lifecycle/lifecycle.h"
#include "daemon/lifecycle/supervisor.h"
#include "daemon/translation/translation_worker.h"
#include "tests/unit/daemon_rig/fake_loop.h"
#include "tests/unit/daemon_rig/fake_module.h"
#include "tests/unit/daemon_rig/fake_workers.h"
#include "tests/unit/support/common.h"

#define TRANSLATOR "tracectl-script"
#define TABLE_COMPILER "tracectl-object"
#define PROGRAM "/program"

#define RIG_TEST(test) cmocka_unit_test_setup_teardown(test, rig_setup, rig_teardown)
#define assert_logged(part) assert_contains(buffer_text(&fake_host.log), part)

struct rig {
	char path[32];
	struct folders folders;
	struct workers workers;
	struct trace_set *set;
	struct supervisor *supervisor;
	struct arena arena; /* for a test's own use */
};

extern struct rig rig;

int rig_setup(void **state);
int rig_teardown(void **state);
/* The module and the folders outlast these. */
void rig_stop_daemon(void);
void rig_start_daemon(void);

/* Runs the loop until nothing is left to do now; or for so long. */
void settle(void);
void pass_seconds(u32 seconds);
u32 times_logged(const char *part);

/* What a translation is to yield. Zeroed: a begin probe that needs no tables. */
struct script {
	u32 variant; /* equal ones have equal images */
	u32 needs;
	const char *module;  /* that it probes, whenever it is there */
	u8 module_build_id;  /* not 0 if it was there */
	const char *file;    /* that it probes */
	const char *warning; /* or, with has_failed, the error */
	bool has_failed, has_embedded_c;
	u32 lacks;
};

/* Each ends the oldest job of its kind, and settles. */
void translate_as(struct script script);
void compile_tables(void);
void run_job(const char *name);

/* Puts a new file at PROGRAM on the fake host, as a package does. Returns its descriptor. */
int install_program(void);

/* The owner of a trace that was attached by hand. */
struct client {
	struct trace *trace; /* NULL once it has been released */
	struct buffer
		events; /* "open:NAME", "prepared", "started", "ended" and "failed", with spaces */
	struct buffer out, err;
	bool starts_by_hand; /* else as soon as it is prepared */
	bool is_full;
};

/* The client lasts until teardown. options may be NULL, and its name defaults to "t". */
struct client *attach(const struct trace_options *options);
struct client *attach_draft(struct trace_spec draft);
/* Likewise, and translates it, so that it runs. */
struct client *attach_running(const struct trace_options *options);
#define assert_events(client, text) assert_string_equal(buffer_text(&(client)->events), text)

/* Has a foreground trace's handler print this. */
void slot_prints(const struct fake_slot *slot, const char *text);
/* An array of texts as a list. */
#define LIST_OF(...)                                              \
	((string_list){ .items = (const char *[]){ __VA_ARGS__ }, \
			.count = sizeof((const char *[]){ __VA_ARGS__ }) / sizeof(char *) })
