// SPDX-License-Identifier: GPL-2.0-or-later
/* Scripts' globals, copied in steps and written in each format. */
#include <json.h>

#include "lib/dump/formats.h"
#include "lib/dump/openmetrics.h"
#include "runtime/exec/state.h"
#include "runtime/globals/dump.h"
#include "runtime/load/program.h"
#include "runtime/user/internal.h"
#include "tests/unit/support/common.h"
#include "translator/translate.h"

struct fixture {
	struct translate_result translated;
	struct tc_user_host *host;
	struct dump dump;
	struct tc_dump copy;
	struct buffer records, text;
	struct metrics metrics;
};

static int setup(void **state)
{
	*state = NEW(struct fixture);
	return 0;
}

static int teardown(void **state)
{
	struct fixture *f = *state;

	dump_release(&f->dump);
	if (f->host)
		tc_user_host_free(f->host);
	translate_result_release(&f->translated);
	metrics_release(&f->metrics);
	buffer_release(&f->records);
	buffer_release(&f->text);
	free(f->copy.buffer);
	free(f);
	return 0;
}

static void run_probe(struct fixture *f, u32 site)
{
	struct tc_program *program = f->host->program;
	u32 handler = f->translated.bundle->sites.items[site].handler;

	assert_int_equal(
		tc_handler_run(tc_program_handler(program, handler),
			       tc_program_context(program, TC_CONTROL_LANE(TC_USER_LANES))),
		TC_RESULT_DONE);
}

/* Runs the script's first probe. */
static void begin(struct fixture *f, const char *script)
{
	const struct translate_request request = { .script = script,
						   .script_size = strlen(script) };
	const struct translate_host host = { .opener = &direct_opener,
					     .tapset_folder = "translator/tapset" };
	const struct tc_user_config config = { .limits.max_action = 1000000 };
	const struct bundle *bundle;

	if (translate(&request, &host, &f->translated))
		fail_msg("%s", f->translated.diagnostics.data);
	bundle = f->translated.bundle;
	assert_int_equal(
		tc_user_host_new(bundle->image, bundle->image_size, &config, &f->host, NULL), 0);
	run_probe(f, 0);

	assert_int_equal(dump_init(&f->dump, bundle->image, bundle->image_size,
				   &(struct dump_trace_info){ .name = "my-trace" }, NULL),
			 0);
	dump_select_all(&f->dump, NULL);
	dump_selected_set(&f->dump, &f->copy.wanted);
	f->copy.buffer = xzalloc(tc_dump_buffer_size(f->host->program));
}

static int take_records(struct tc_dump *copy)
{
	/* A piece ends with the entry that takes it past 64 KiB. */
	assert_in_range(copy->size, 0, 65536 + 1024);
	buffer_add(&container_of(copy, struct fixture, copy)->records, copy->buffer, copy->size);
	return 0;
}

static void copy_globals(struct fixture *f)
{
	f->copy.flush = take_records;
	assert_int_equal(
		tc_dump(tc_program_context(f->host->program, TC_REPORT_LANE(TC_USER_LANES)),
			&f->copy),
		0);
}

static void finish(struct fixture *f)
{
	copy_globals(f);
	assert_int_equal(dump_load(&f->dump, f->records.data, f->records.size, NULL), 0);
}

static struct fixture *dump_script(void **state, const char *script)
{
	begin(*state, script);
	finish(*state);
	return *state;
}

static const char *metrics_text(struct fixture *f)
{
	metrics_write(&f->metrics, &f->text);
	return f->text.data;
}

static void test_text(void **state)
{
	struct fixture *f = dump_script(
		state,
		"global n, s, a, st, none, unsampled probe begin { n = -3; s = \"q\\\"\\033\";"
		" a[\"x\", 1] = 1; a[\"y\", 2] = 5; a[\"z\", 3] = 1; st <<< 1; st <<< 3; st <<< 5;"
		" } probe end { none[1] = @variance(st); unsampled <<< 1 }");

	dump_write_text(&f->dump, &f->text);
	assert_string_equal(f->text.data,
			    "n=-3\ns=\"q\\\"\\x1b\"\na[\"y\",2]=5\na[\"x\",1]=1\na[\"z\",3]=1\n"
			    "st @count=3 @min=1 @max=5 @sum=9 @avg=3 @variance=4\n"
			    "# none is empty\nunsampled @count=0\n");
}

static void test_json_is_valid_whatever_the_strings(void **state)
{
	struct fixture *f = dump_script(
		state,
		"global a, h probe begin { who = \"\\\"\\\\\\n\\377\"; a[who, 1] = 1 << 62;"
		" h <<< -5; h <<< 15; h <<< 99 } probe end { print(@hist_linear(h, 0, 20, 10)) }");
	json_object *all, *part;

	dump_write_json(&f->dump, &f->text);
	all = json_tokener_parse(f->text.data);
	assert_int_equal(json_pointer_get(all, "/Globals/a/Entries/0/Keys/0", &part), 0);
	assert_string_equal(json_object_get_string(part), "\"\\\n\\xff");
	json_object_put(all);
	assert_contains(f->text.data, "\"KeyNames\":[\"who\",\"key2\"]");
	assert_contains(f->text.data, "\"Value\":4611686018427387904");
	assert_contains(f->text.data, "[{\"Low\":-9223372036854775808,\"High\":-1,\"Count\":1},"
				      "{\"Low\":10,\"High\":19,\"Count\":1},"
				      "{\"Low\":30,\"High\":9223372036854775807,\"Count\":1}]");
}

static void change_meanwhile(void *fixture)
{
	struct fixture *f = fixture;
	u32 handler = f->translated.bundle->sites.items[1].handler;

	assert_int_equal(tc_user_host_run(tc_program_context(f->host->program, 0),
					  tc_program_handler(f->host->program, handler)),
			 TC_RESULT_DONE);
}

static void test_a_large_dump_is_of_one_instant(void **state)
{
	struct fixture *f = *state;
	const struct dump_global *small, *large;
	u32 seen[20000] = {};

	begin(f,
	      "global large, small, turn probe begin { for (i = 0; i < 20000; i++) large[i] = 1; small[0] = 1 }"
	      " probe timer.s(1) { turn++; small[0]++; for (i = 0; i < 100; i++) {"
	      " k = turn * 200 + 2 * i; delete large[k]; large[k + 1]++; large[-k] = 2 } }");
	f->host->config.meanwhile = change_meanwhile;
	f->host->config.data = f;
	finish(f);
	assert_true(f->host->program->variables[2].value.number > 10);

	large = &f->dump.globals.items[0];
	small = &f->dump.globals.items[1];
	assert_true(small->is_at_once && large->is_at_once);
	assert_int_equal(small->rows.items[0].sort_key, 1);
	assert_int_equal(large->rows.count, 20000);
	VEC_FOR_EACH(row, &large->rows) {
		s64 key = dump_entry_of(&f->dump, large, row).keys[0].number;

		assert_int_equal(row->sort_key, 1);
		assert_in_range(key, 0, 19999);
		assert_int_equal(seen[key]++, 0);
	}
}

static void test_damaged_records_are_refused(void **state)
{
	struct fixture *f = *state;

	begin(f, "global a probe begin { a[\"12345678\"] <<< 1 }");
	copy_globals(f);
	for (u32 size = ((struct tc_dump_record *)f->records.data)->size; size--;) {
		struct tc_dump_record *cut = xmemdup(f->records.data, max_t(u32, size, 8));

		cut->size = size;
		assert_int_equal(dump_load(&f->dump, cut, max_t(u32, size, 8), NULL), -EBADMSG);
		free(cut);
	}
}

static void test_globals_as_metrics(void **state)
{
	struct fixture *f = dump_script(
		state,
		"global byName, h, neg probe begin { le = \"\\1\"; byName[le] = 2; byName[\"\\\\x01\"] = 3;"
		" h <<< 1; h <<< 5; neg <<< -1 } probe end { print(@hist_log(h)) }");

	assert_int_equal(dump_add_metrics(&f->dump, 10, &f->metrics), 0);
	assert_contains(metrics_text(f),
			"\ntracectl_my_trace_by_name{trace=\"my-trace\",le1=\"\\\\x01\"} 5\n#");
	assert_contains(f->text.data,
			"# TYPE tracectl_my_trace_h histogram\n"
			"tracectl_my_trace_h_bucket{trace=\"my-trace\",le=\"1\"} 1\n"
			"tracectl_my_trace_h_bucket{trace=\"my-trace\",le=\"3\"} 1\n"
			"tracectl_my_trace_h_bucket{trace=\"my-trace\",le=\"7\"} 2\n"
			"tracectl_my_trace_h_bucket{trace=\"my-trace\",le=\"+Inf\"} 2\n"
			"tracectl_my_trace_h_count{trace=\"my-trace\"} 2\n"
			"tracectl_my_trace_h_sum{trace=\"my-trace\"} 6\n");
	assert_contains(f->text.data, "neg.\ntracectl_my_trace_neg_sum{trace=\"my-trace\"} -1\n");
}

static void test_entries_that_are_left_out_are_counted(void **state)
{
	struct fixture *f =
		dump_script(state, "global a, s, s_count probe begin {"
				   " a[1] = 1; a[2] = 9; a[3] = 5; s <<< 1; s_count = 1 }");

	assert_int_equal(dump_add_metrics(&f->dump, 1, &f->metrics), 3);
	assert_contains(metrics_text(f),
			"a.\ntracectl_my_trace_a{trace=\"my-trace\",key1=\"2\"} 9\n#");
}

static void test_a_scripts_exposition_is_written_anew(void **state)
{
	struct fixture *f = *state;

	assert_int_equal(metrics_add_exposition(&f->metrics, "t",
						"# HELP a Its \"help\".\n# TYPE a gauge\n"
						"a{y=\"\\t\\\"\", x=bare} 1.5 1700000000\r\n"
						"\n# remark\nb 2\na{trace=\"u\"} -1"),
			 0);
	assert_int_equal(
		metrics_add_exposition(&f->metrics, "u",
				       "a 3\na 4\n# TYPE a summary\nb{x=\"open} 1\nb text\nb\n"
				       "b{x=\"1\",x=\"2\"} 1\n9b 1\nb{__name__=\"c\"} 1\nb 0x10\n"
				       "tracectld_traces 1\n# TYPE h histogram\nh_bucket 1\nh 1\n"),
		12);
	assert_string_equal(metrics_text(f), "# HELP a Its 'help'.\n# TYPE a gauge\n"
					     "a{trace=\"t\",x=\"bare\",y=\"\\\\t\\\"\"} 1.5\n"
					     "a{trace=\"t\",exported_trace=\"u\"} -1\n"
					     "a{trace=\"u\"} 3\n"
					     "# HELP b From a script's prometheus probe.\n"
					     "b{trace=\"t\"} 2\n# EOF\n");
}

static void test_a_scripts_counters_suit_openmetrics(void **state)
{
	struct fixture *f = *state;

	assert_int_equal(
		metrics_add_exposition(&f->metrics, "t",
				       "# HELP a_total A\n# TYPE a_total counter\na_total 1\n"
				       "# HELP b B\n# TYPE b counter\nb_total 2\n"
				       "# HELP c C\n# TYPE c counter\nc 3\n"
				       "# HELP d D\n# TYPE d counter\nd_total -4\n"
				       "# HELP e E\n# TYPE e counter\ne_total 5\ne 6\n"),
		0);
	assert_null(strstr(metrics_text(f), "# TYPE"));
	buffer_truncate(&f->text, 0);
	f->metrics.is_only_openmetrics = true;
	assert_string_equal(metrics_text(f),
			    "# HELP a A\n# TYPE a counter\na_total{trace=\"t\"} 1\n"
			    "# HELP b B\n# TYPE b counter\nb_total{trace=\"t\"} 2\n"
			    "# HELP c C\nc{trace=\"t\"} 3\n"
			    "# HELP d_total D\nd_total{trace=\"t\"} -4\n"
			    "# HELP e E\ne{trace=\"t\"} 6\n"
			    "# HELP e_total E\ne_total{trace=\"t\"} 5\n# EOF\n");
}

static void test_folded_stacks_and_their_picture(void **state)
{
	struct fixture *f = dump_script(
		state,
		"global a probe begin { a[\"p\", \"in+0x1 [x]\\nout+0x2 [x]\\n\"] = 1;"
		" a[\"p\", \"in+0x5 [x]\\nout+0x2 [x]\"] = 2; a[\"p\", \"out!\"] = 1;"
		" a[\"<a;b>\\n\", \"\"] = 4; a[\"zero\", \"\"] = 0; a[\"minus\", \"\"] = -1 }");

	dump_write_folded(&f->dump, &f->text);
	assert_string_equal(f->text.data, "<a:b>\\x0a;[empty] 4\np;out;in 3\np;out! 1\n");

	dump_write_svg(&f->dump, &f->text);
	assert_contains(f->text.data,
			"<title>&#60;a;b&#62;\\x0a (4, 50.00%)</title><rect x=\"10.00\"");
	assert_contains(f->text.data, "<title>p (4, 50.00%)</title><rect x=\"600.00\"");
	assert_contains(f->text.data, ">1 negative entries of a are left out.<");
}

static void test_a_request_is_checked_against_its_format(void **state)
{
	struct fixture *f = *state;
	struct dump_request request;
	struct error error;

	assert_int_equal(dump_request_parse("", "yaml", "sum", &request, &error), -EINVAL);
	for (const struct dump_format *format = dump_formats; format->name; format++)
		assert_contains(error.message, format->name);
	assert_int_equal(dump_request_parse("", "svg", "most", &request, &error), -EINVAL);
	assert_string_equal(error.message, "'most' is not a weight; use sum or count");

	begin(f, "global n, names probe begin { n = 1; names[1] = \"a\" }");
	assert_int_equal(dump_request_parse("", "folded", "sum", &request, NULL), 0);
	assert_int_equal(dump_select(&f->dump, &request, &error), -EINVAL);
	assert_contains(error.message, "trace 'my-trace' has none");
	assert_int_equal(dump_request_parse("n", "svg", "sum", &request, NULL), 0);
	assert_int_equal(dump_select(&f->dump, &request, &error), -EINVAL);
	assert_contains(error.message, "'n' is not one");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, setup, teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_text),
		TEST(test_json_is_valid_whatever_the_strings),
		TEST(test_a_large_dump_is_of_one_instant),
		TEST(test_damaged_records_are_refused),
		TEST(test_globals_as_metrics),
		TEST(test_entries_that_are_left_out_are_counted),
		TEST(test_a_scripts_exposition_is_written_anew),
		TEST(test_a_scripts_counters_suit_openmetrics),
		TEST(test_folded_stacks_and_their_picture),
		TEST(test_a_request_is_checked_against_its_format),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
