// SPDX-License-Identifier: GPL-2.0-or-later
/* Which globals are in flight, and what scripts make of events when some have been missed. */
#include <setjmp.h>

#include "tests/unit/support/machine.h"

#include <cmocka.h>

#include "base/cleanup.h"
#include "runtime/globals/in_flight.h"
#include "runtime/load/program.h"
#include "translator/dataflow/run_image.h"
#include "translator/dataflow/totals.h"
#include "translator/translate.h"

/* A and B stand for the entry and the return of a function. Each event moves `now` on by 10. */
enum probe { BEGIN, A, B, REPORT, TICK, PROBES };

struct script {
	const char *globals, *a, *b, *report, *begin;
};

static struct bundle *translate_script(const struct script *script, bool is_unoptimized)
{
	AUTO(freep)
	char *text = xasprintf("global now = 1000, n, %s\n"
			       "function clock() { return local_clock_ns() / 1000 }\n"
			       "function add(by) { n += by }\n"
			       "probe begin { now += 0; %s } probe timer.s(1) { %s }\n"
			       "probe timer.s(2) { %s } probe timer.s(3) { %s }\n"
			       "probe timer.s(4) { now += 10 }",
			       script->globals, script->begin ?: "", script->a, script->b,
			       script->report ?: "");
	const struct translate_request request = { .script = text,
						   .script_size = strlen(text),
						   .unoptimized = is_unoptimized };
	const struct translate_host host = { .opener = &direct_opener,
					     .tapset_folder = "translator/tapset" };
	AUTO(translate_result_release) struct translate_result result;

	if (translate(&request, &host, &result))
		fail_msg("%s", result.diagnostics.data);
	assert_true(result.bundle->sites.count >= PROBES);
	result.bundle->sites.items[A].kind = TC_SITE_KERNEL_ENTRY;
	result.bundle->sites.items[B].kind = TC_SITE_KERNEL_RETURN;
	return MOVE(result.bundle);
}

/* The names of those with the flag, in the order of the alphabet. */
static void assert_flagged(const struct script *script, u32 flag, const char *expected)
{
	for (int is_unoptimized = 0; is_unoptimized < 2; is_unoptimized++) {
		struct bundle *bundle = translate_script(script, is_unoptimized);
		AUTO(buffer_release) struct buffer bytes = {}, names = {};
		struct tc_image image;

		bundle_copy_image_to_run(bundle, &bytes);
		bundle_free(bundle);
		assert_int_equal(tc_image_open(bytes.data, bytes.size, &image), 0);
		for (int name = 'a'; name <= 'z'; name++)
			for (u32 i = 0; i < image.counts[TC_SECTION_GLOBALS]; i++)
				if (image.globals[i].flags & flag &&
				    image.text[image.globals[i].name] == name)
					buffer_printf(&names, "%c", name);
		if (strcmp(buffer_text(&names), expected) != 0)
			fail_msg("{ %s } { %s }: '%s' instead of '%s'", script->a, script->b,
				 buffer_text(&names), expected);
	}
}

#define SCRIPT(...) (&(const struct script){ .globals = __VA_ARGS__ })
#define IN_FLIGHT(expected, ...) assert_flagged(SCRIPT(__VA_ARGS__), TC_GLOBAL_IN_FLIGHT, expected)

static void test_what_one_event_leaves_for_another_is_in_flight(void **state)
{
	IN_FLIGHT("s", "s, t", "s[tid()] = clock()", "t <<< clock() - s[tid()]");
	IN_FLIGHT("l", "l", "l[now] = pid()", "delete l[now]", "foreach (k in l) println(k)");
	IN_FLIGHT("l", "l", "l[now] = 1", "l[now] = 0");
	IN_FLIGHT("f", "f, t", "f = 1", "t += f; f = 0");
	IN_FLIGHT("f", "f", "f = \"busy\"", "f = \"idle\"");
	IN_FLIGHT("f", "f", "f = !f", "println(f)");
	IN_FLIGHT("g", "g", "g++", "g--");
	IN_FLIGHT("g", "g", "g[pid()] += now", "g[pid()] -= now");
	IN_FLIGHT("g", "g", "g <<< now", "g <<< -now");
	IN_FLIGHT("g", "g", "x = g[1]; g[1] = x + 1", "x = g[1]; g[1] = x - 1");
	IN_FLIGHT("n", "u", "add(1)", "add(-1)");
	IN_FLIGHT("p", "p, t", "if (p) t <<< now - p; p = now", "t <<< 0");
	IN_FLIGHT("p", "p, t", "if (!p || now - p > 5) { t++; p = now }", "t++");
	IN_FLIGHT("p", "p, t", "if (now > p) { t += now - p; p = now }", "t++");
	IN_FLIGHT("p", "p", "p[tid()] = now", "if (now > p[tid()]) p[tid()] = now");
	IN_FLIGHT("c", "c", "c[tid()]++", "println(c[tid()]); delete c[tid()]");
	IN_FLIGHT("w", "w, t", "w = clock()", "t++", "println(clock() - w)");
	IN_FLIGHT("af", "a, f", "a[now] = 1", "f[now] = 1",
		  "foreach (k in a) if (!(k in f)) println(k)");
}

static void test_totals_are_not(void **state)
{
	IN_FLIGHT("", "c, t", "c++; t[execname()] <<< now", "c += 2", "print(c); c = 0; delete t");
	IN_FLIGHT("", "c", "if (++c % 100 == 0) println(c)", "c = c + 1");
	IN_FLIGHT("", "c", "x = c[1]; c[1] = x + now", "c[2] |= now");
	IN_FLIGHT("", "c", "if (!(now in c)) c[now] = 0; c[now]++",
		  "if (now in c) c[now]++; else c[now] = 1");
	IN_FLIGHT("", "u", "add(1)", "add(2)");
	IN_FLIGHT("", "e", "e -= now", "e--");
	IN_FLIGHT("", "m, w", "if (now > m) { m = now; w = execname() }", "m = now > m ? now : m");
	IN_FLIGHT("", "m, c", "if (!(1 in m) || now < m[1]) m[1] = now",
		  "if (!c++) m[2] = now; if (now < m[2]) m[2] = now");
	IN_FLIGHT("", "f, s", "if (!f) f = clock()", "if (!s[pid()]) println(1); s[pid()] = 1",
		  "println(clock() - f)");
	IN_FLIGHT("", "c, l", "l[pid()] = execname()", "c[pid()]++",
		  "foreach (p in c) if (p in l) println(l[p], c[p])");
	IN_FLIGHT("s", "s, m", "s = clock()", "d = clock() - s; if (d > m) m = d");
}

static void test_only_what_calls_keep_by_thread_can_be_sampled(void **state)
{
#define BY_THREAD(expected, ...) assert_flagged(SCRIPT(__VA_ARGS__), TC_GLOBAL_BY_THREAD, expected)
	BY_THREAD("s", "s, t", "k = tid(); s[k] = now", "t <<< now - s[tid()]; delete s[tid()]");
	BY_THREAD("", "s, t", "s[pid()] = now", "t <<< now - s[pid()]");
	BY_THREAD("", "s, t", "s[now ? tid() : 1] = now", "t <<< now - s[tid()]");
	BY_THREAD("", "s", "s[tid()] = now", "delete s[tid()]", "foreach (k in s) println(k)");
	BY_THREAD("", "s, t", "t <<< now - s[tid()]; s[tid()] = now", "t <<< 0");
	BY_THREAD("", "d", "if (!d[tid()]++) println(1)", "d[tid()]--");
}

static void test_totals_that_are_set_against_each_other_are_not_sampled_apart(void **state)
{
#define COMPARED(expected, report)                                             \
	assert_flagged(SCRIPT("a, b, f", "a++; b <<< 1", "u++",                \
			      report " } global u probe timer.profile { f++"), \
		       TC_GLOBAL_COMPARED, expected)
	COMPARED("af", "println(a - f)");
	COMPARED("bf", "if (@count(b) > f) println(1)");
	COMPARED("", "println(a - @count(b), f)");
	COMPARED("", "println(a + f)");
	assert_flagged(SCRIPT("a, f", "a++", "f++", "println(a - f)"), TC_GLOBAL_COMPARED, "");
}

/* Events are a, b and r, for the report. A capital letter is one that is missed. */
static void assert_output(const struct script *script, const char *events, const char *expected)
{
	for (int is_unoptimized = 0; is_unoptimized < 2; is_unoptimized++) {
		struct bundle *bundle = translate_script(script, is_unoptimized);
		const struct bundle_site *sites = bundle->sites.items;
		AUTO(buffer_release) struct buffer output = {};
		struct machine *m;

		machine_setup((void **)&m);
		bundle_copy_image_to_run(bundle, &m->image);
		machine_run(m, sites[BEGIN].handler, MACHINE_CONTROL_LANE);
		tc_in_flight_note_begun(m->program);
		for (const char *event = events; *event; event++) {
			enum probe probe = *event == 'a' ? A : *event == 'b' ? B : REPORT;

			machine_run(m, sites[TICK].handler, 0);
			if (*event < 'a') {
				tc_in_flight_invalidate(m->program);
				continue;
			}
			assert_true(tc_in_flight_settle(tc_program_context(m->program, 1)));
			buffer_add_text(&output,
					machine_run(m, sites[probe].handler,
						    probe == REPORT ? MACHINE_REPORT_LANE : 0));
		}
		assert_string_equal(buffer_text(&output), expected);
		assert_int_equal(tc_program_context(m->program, 0)->lost_output, 0);
		assert_false(tc_user_host_holds_a_lock(&m->host));
		machine_teardown((void **)&m);
		bundle_free(bundle);
	}
}

/* Each pair takes 10. Across a gap it would seem to take 30, or 1,000 and more from nothing. */
static void test_no_duration_spans_a_gap(void **state)
{
	static const char *const ends[] = {
		"if (1 in s) printf(\"%d \", now - s[1]); delete s[1]",
		"t = s[1]; if (t) printf(\"%d \", now - t)",
		"printf(\"%d \", now - s[1])",
		"printf(\"1\"); printf(\"%d \", now - s[1] - 10)",
		"if (now - s[1] > 10) printf(\"slow \") else printf(\"10 \")",
		"d = 10; if (now - s[1] != 10) d = 99; printf(\"%d \", d)",
		"printf(\"%d \", 100 / (s[1] / (now - 10)) / 10)",
	};

	for (size_t i = 0; i < ARRAY_SIZE(ends); i++)
		assert_output(SCRIPT("s", "s[1] = now", ends[i]), "abaBAbab", "10 10 ");
	assert_output(SCRIPT("s", "s = now", "printf(\"%d \", now - s)"), "abaBAbab", "10 10 ");
	assert_output(SCRIPT("s", "s = sprint(now)", "print(s, \" \")"), "abaBAbab", "1010 1070 ");
}

static void test_totals_keep_what_they_have_counted(void **state)
{
	assert_output(SCRIPT("s, c, t, m", "s[1] = now",
			     "c++; d = now - s[1]; t <<< d; if (d > m) m = d; delete s[1]",
			     "printf(\"%d %d %d %d\", c, @count(t), @max(t), m)"),
		      "ababaBAbabr", "4 3 10 10");
}

static void test_an_interval_is_measured_again_after_a_gap(void **state)
{
	assert_output(SCRIPT("p", "printf(\"%d \", now - p); p = now", "p = now", "", "p = now"),
		      "aaAAaaa", "10 10 10 10 ");
	assert_output(
		SCRIPT("p", "if (now - p < 15) next; printf(\"%d \", now - p); p = now", "p = now"),
		"baaAAaaa", "20 20 ");
}

static void test_no_leak_is_invented(void **state)
{
	assert_output(SCRIPT("l, g", "l[now] = 1; g++", "delete l[now - 10]; g--",
			     "foreach (k in l) print(k, \" \"); print(g, \";\")"),
		      "aBrAbrabar", "0;0;1090 1;");
}

static void test_what_begin_has_set_stays(void **state)
{
	assert_output(SCRIPT("w, f", "w[now] = 1; f = \"busy\"", "delete w[now]; f = \"idle\"",
			     "foreach (k in w) print(k, \" \"); print(f, \";\")",
			     "w[7] = 1; f = \"new\""),
		      "arBr", "7 1010 busy;7 new;");
}

static void test_a_report_leaves_out_only_what_it_cannot_know(void **state)
{
	assert_output(
		SCRIPT("w, c, i", "w[c % 2] = clock(); c++", "c++",
		       "foreach (k+ in i) if (clock() - w[k] >= 0) print(k, \" \"); print(c, \";\")",
		       "i[0] = i[1] = 1"),
		"aarAar", "0 1 2;0 3;");
}

static void assert_totals(const struct script *script, enum probe probe, enum totals expected)
{
	struct bundle *bundle = translate_script(script, false);
	u8 *totals = bundle_find_totals(bundle);

	assert_int_equal(totals[bundle->sites.items[probe].handler], expected);
	free(totals);
	bundle_free(bundle);
}

static void test_which_handlers_print_totals(void **state)
{
	assert_totals(SCRIPT("c", "c++", "c++", "println(c)"), REPORT, TOTALS_SINCE_START);
	assert_totals(SCRIPT("c", "c++", "c++", "println(c); c = 0"), REPORT, TOTALS_SINCE_LAST);
	assert_totals(SCRIPT("c", "c++", "c++", "println(c); if (c > 9) c = 0"), REPORT,
		      TOTALS_SINCE_START);
	assert_totals(SCRIPT("c, t", "c++", "c++", "t += c; println(t); c = 0"), REPORT,
		      TOTALS_SINCE_START);
	assert_totals(SCRIPT("c, l", "c[pid()]++", "l[pid()] = execname()",
			     "foreach (p in c) println(l[p], c[p]); delete c"),
		      REPORT, TOTALS_SINCE_LAST);
	assert_totals(SCRIPT("c", "c++", "c++", "println(1)"), REPORT, TOTALS_NONE);
	assert_totals(SCRIPT("c", "println(++c)", "c++"), A, TOTALS_SINCE_START);
	assert_totals(SCRIPT("c", "if (++c % 2) println(pid())", "c++"), A, TOTALS_NONE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_what_one_event_leaves_for_another_is_in_flight),
		cmocka_unit_test(test_totals_are_not),
		cmocka_unit_test(test_only_what_calls_keep_by_thread_can_be_sampled),
		cmocka_unit_test(test_totals_that_are_set_against_each_other_are_not_sampled_apart),
		cmocka_unit_test(test_no_duration_spans_a_gap),
		cmocka_unit_test(test_totals_keep_what_they_have_counted),
		cmocka_unit_test(test_an_interval_is_measured_again_after_a_gap),
		cmocka_unit_test(test_no_leak_is_invented),
		cmocka_unit_test(test_what_begin_has_set_stays),
		cmocka_unit_test(test_a_report_leaves_out_only_what_it_cannot_know),
		cmocka_unit_test(test_which_handlers_print_totals),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
