// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Long reports beside other handlers. The reference is the same script run one thing at a time: the
 * report in one go, and then all the hits.
 */
#include <setjmp.h>

#include "tests/unit/support/machine.h"

#include <cmocka.h>

#include "base/cleanup.h"
#include "runtime/globals/garbage.h"
#include "runtime/load/program.h"
#include "translator/dataflow/run_image.h"
#include "translator/translate.h"

enum probe { FILL, HIT, REPORT, LIST, PROBES };

#define GLOBALS                                                                           \
	"global a, s, g, two, n, word, stat, seed, check = 0\n"                           \
	"function pick(limit) { seed = seed * 6364136223846793005 + 1442695040888963407;" \
	" return (seed >>> 33) % limit }\n"                                               \
	"probe begin { seed = $1; word = \"w\"; n = 5; stat <<< 7\n"                      \
	"  for (i = 0; i < 3000; i++) { a[i] = pick(1000); s[i] = sprint(pick(50));"      \
	"    g[i] <<< pick(100); two[sprint(i % 40), i] = i } }\n"

/* Each step takes a key of which the arrays have three in four. */
#define WRITES                                                                                         \
	"k = pick(4000); v = pick(100); op = pick(20000)\n"                                            \
	"if (op < 1500) a[k] = a[k] - v; else if (op < 3000) a[k] += v; else if (op < 5000) a[k] = v;" \
	"else if (op < 7000) delete a[k]; else if (op < 9000) s[k] = sprint(v);"                       \
	"else if (op < 10000) delete s[k]; else if (op < 14000) g[k] <<< v;"                           \
	"else if (op < 15000) delete g[k]; else if (op < 16000) two[sprint(k % 40), k]++;"             \
	"else if (op < 17500) n += v; else if (op < 19960) stat <<< v;"                                \
	"else if (op < 19970) word = sprint(v); else if (op < 19980) n = v;"                           \
	"else if (op < 19990) delete stat; else if (op == 19990) delete a;"                            \
	"else if (op == 19991) delete g; else if (op == 19992) delete two\n"

#define READS                                                                                \
	"k = pick(4000); check = 31 * check + a[k] + (k in s) + strlen(s[k]) + @count(g[k])" \
	" + @sum(g[k]) + two[sprint(k % 40), k]++ + n + strlen(word) + @count(stat)\n"

#define PRINT_ALL                                                                                   \
	"foreach (k+ in a) println(k, \" \", a[k]); foreach (k+ in s) println(k, s[k])\n"           \
	"foreach (k+ in g) println(k, \" \", @count(g[k]), \" \", @sum(g[k]), \" \", @max(g[k]))\n" \
	"foreach (k+ in g limit 3) print(@hist_log(g[k]))\n"                                        \
	"foreach ([t, k+] in two) println(t, \" \", k, \" \", two[t, k])\n"                         \
	"foreach ([t, k] in two[\"7\", *] limit 2) total++\n"                                       \
	"println(n, \" \", word, \" \", @count(stat), \" \", @sum(stat), \" \", total)\n"

#define SCRIPT(hit, report_ends)                                   \
	GLOBALS "probe timer.s(1) { " hit " }\n"                   \
		"probe timer.s(2) { " PRINT_ALL report_ends " }\n" \
		"probe end { println(check); " PRINT_ALL " }"

struct run {
	struct machine *m;
	u32 handlers[PROBES];
	u32 hits, excluded;
};

static void load(struct run *run, const char *script, u32 seed)
{
	AUTO(freep) char *argument = xasprintf("%u", seed);
	const char *arguments[] = { argument };
	const struct translate_request request = { .script = script,
						   .script_size = strlen(script),
						   .arguments = { arguments, 1, 0 } };
	const struct translate_host host = { .opener = &direct_opener,
					     .tapset_folder = "translator/tapset" };
	struct translate_result result;

	if (translate(&request, &host, &result))
		fail_msg("%s", result.diagnostics.data);
	*run = (struct run){};
	machine_setup((void **)&run->m);
	for (u32 i = 0; i < PROBES; i++)
		run->handlers[i] = result.bundle->sites.items[i].handler;
	bundle_copy_image_to_run(result.bundle, &run->m->image);
	translate_result_release(&result);
	run->m->limits.max_action = 1000000;
	assert_string_equal(machine_run(run->m, run->handlers[FILL], MACHINE_CONTROL_LANE), "");
}

static struct run *running;

static void hit(struct run *run)
{
	enum tc_result result = machine_hit(run->m, run->handlers[HIT], run->hits % MACHINE_CPUS);

	if (result == TC_RESULT_EXCLUDED)
		run->excluded++;
	else
		assert_int_equal(result, TC_RESULT_DONE);
	run->hits++;
}

static void hit_meanwhile(void *machine)
{
	for (int i = 0; i < 25; i++)
		hit(running);
}

static char *report_beside_hits(struct run *run)
{
	running = run;
	run->m->host.config.meanwhile = hit_meanwhile;
	machine_run(run->m, run->handlers[REPORT], MACHINE_REPORT_LANE);
	assert_false(tc_user_host_holds_a_lock(&run->m->host));
	return xstrdup(buffer_text(&run->m->output));
}

static void unload(struct run *run)
{
	machine_teardown((void **)&run->m);
}

static void assert_serial(const char *script)
{
	for (u32 seed = 1; seed <= 3; seed++) {
		struct run beside, serial;

		load(&beside, script, seed);
		load(&serial, script, seed);
		for (int round = 0; round < 2; round++) {
			AUTO(freep) char *report = report_beside_hits(&beside);

			assert_string_equal(report, machine_run(serial.m, serial.handlers[REPORT],
								MACHINE_CONTROL_LANE));
			while (serial.hits < beside.hits)
				hit(&serial);
		}
		assert_int_equal(beside.excluded, 0);
		assert_true(beside.hits > 3000);
		assert_string_equal(
			machine_run(beside.m, beside.handlers[LIST], MACHINE_CONTROL_LANE),
			machine_run(serial.m, serial.handlers[LIST], MACHINE_CONTROL_LANE));
		unload(&beside);
		unload(&serial);
	}
}

static void test_hits_read_and_write_beside_a_report_that_reads(void **state)
{
	assert_serial(SCRIPT(WRITES READS, ""));
}

static void test_hits_write_beside_a_report_that_clears(void **state)
{
	assert_serial(SCRIPT(WRITES, "delete a; delete s; delete g; delete stat; n = 0"));
}

static void test_hits_write_beside_a_report_that_changes_some(void **state)
{
	assert_serial(SCRIPT(WRITES, "for (i = 0; i < 4000; i += 3) { a[i] *= 2; delete s[i];"
				     " g[i] <<< 1; delete g[i + 1] } delete two[\"3\", *];"
				     " stat <<< 1000; n *= 3; word .= \"x\""));
}

static void test_a_hit_that_needs_what_the_report_changes_is_skipped_whole(void **state)
{
	struct run run;

	load(&run, SCRIPT("check++; if (a[1] > 0) n++", "delete a"), 1);
	free(report_beside_hits(&run));
	assert_true(run.excluded > 0);
	assert_int_equal(run.excluded, run.hits);
	hit(&run);
	assert_int_equal(atoi(machine_run(run.m, run.handlers[LIST], MACHINE_CONTROL_LANE)), 1);
	unload(&run);
}

#define SIZED(size, hit, report)                                                           \
	"global a" size ", next_key, big\n"                                                \
	"probe begin { while (next_key < 90 * $1) a[next_key++] = 1\n"                     \
	"  for (i = 0; i < 20000; i++) big[i] = -i }\n"                                    \
	"probe timer.s(1) { " hit " }\n"                                                   \
	"probe timer.s(2) { foreach (k in big+) n++; foreach (k in a) n++; " report " }\n" \
	"probe end { foreach (k in a) { if (!n++) first = k } println(n, \" \", first) }"

static void test_sizes_hold_across_a_report(void **state)
{
	AUTO(freep) char *newest = NULL;
	struct run run;

	load(&run, SIZED("[100]", "try { a[next_key++] = 1 } catch {}", ""), 1);
	free(report_beside_hits(&run));
	assert_string_equal(machine_run(run.m, run.handlers[LIST], MACHINE_CONTROL_LANE),
			    "100 0\n");
	unload(&run);

	load(&run, SIZED("%[100]", "a[next_key++] = 1", "delete a[3]"), 1);
	free(report_beside_hits(&run));
	assert_int_equal(atoi(machine_run(run.m, run.handlers[LIST], MACHINE_CONTROL_LANE)), 100);
	unload(&run);

	load(&run, SIZED("[100]", "if (next_key < 150) a[next_key++] = 1", "delete a[3]"), 1);
	newest = report_beside_hits(&run);
	assert_string_equal(newest, "[error: array 'a' is full: its size limit is 100]");
	assert_string_equal(machine_run(run.m, run.handlers[LIST], MACHINE_CONTROL_LANE),
			    "100 0\n");
	unload(&run);
}

static void test_an_event_may_delete_a_large_array_but_not_sort_it(void **state)
{
	struct run run;
	struct tc_context *context;
	u64 full;

	load(&run,
	     "global a probe begin { for (i = 0; i < 50000 * $1; i++) a[i] <<< i }\n"
	     "probe timer.s(1) { delete a }\n"
	     "probe timer.s(2) { foreach (k in a- limit 1) println(k) }\n"
	     "probe end { foreach (k in a) n++; println(n) }",
	     1);
	context = tc_program_context(run.m->program, 0);
	full = tc_pool_size(context->pool);
	assert_non_null(strstr(machine_run(run.m, run.handlers[REPORT], 0), "too much work"));
	assert_false(tc_user_host_holds_a_lock(&run.m->host));

	hit(&run);
	assert_true(tc_has_garbage(run.m->program));
	assert_string_equal(machine_run(run.m, run.handlers[LIST], MACHINE_CONTROL_LANE), "0\n");
	while (tc_pool_collect(context))
		;
	tc_pool_refill(context->pool);
	assert_true(tc_pool_size(context->pool) < full / 2);
	unload(&run);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_hits_read_and_write_beside_a_report_that_reads),
		cmocka_unit_test(test_hits_write_beside_a_report_that_clears),
		cmocka_unit_test(test_hits_write_beside_a_report_that_changes_some),
		cmocka_unit_test(test_a_hit_that_needs_what_the_report_changes_is_skipped_whole),
		cmocka_unit_test(test_sizes_hold_across_a_report),
		cmocka_unit_test(test_an_event_may_delete_a_large_array_but_not_sort_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
