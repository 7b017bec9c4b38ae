// SPDX-License-Identifier: GPL-2.0-or-later
/* process() probes. Variables are read from the running fixtures, whose values are known. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/unit/support/common.h"
#include "tests/unit/support/probe_session.h"
#include "tests/unit/support/stopped_program.h"

#define DAMAGED_FILES 300
#define FIRST_DAMAGED 0x3000
#define FIXTURES "build/fixtures/"
#define SOURCE "tests/fixtures/probes/variables.c"

#define FOR_EACH_BUILD(path) \
	for (const char *const *each = builds, *(path); ((path) = *each); each++)

static const char *const builds[] = { FIXTURES "variables-O0", FIXTURES "variables-O2",
				      FIXTURES "variables-fixed", FIXTURES "variables-clang",
				      NULL };

static struct probe_session *session;
static struct stopped_program program;
static struct probe_scope *scope;

static int set_up(void **state)
{
	session = probe_session_new(&direct_opener);
	return 0;
}

static int tear_down(void **state)
{
	program_kill(&program);
	probe_session_free(session);
	return 0;
}

static struct probe_match *stop_at(const char *path, const char *point)
{
	struct probe_match *match = session_one(session, "process(\"%s\").%s", path, point);

	program_run_to(&program, path, match);
	scope = match->scope;
	return match;
}

static s64 value(const char *path)
{
	const struct fetch *fetch = session_fetch(session, scope, path);

	if (!fetch)
		fail_msg("%s: %s", path, session->error.message);
	return program_evaluate(&program, fetch);
}

static const char *refusal(const char *path)
{
	assert_null(session_fetch(session, scope, path));
	return session->error.message;
}

static const char *printed(const char *path, u32 depth)
{
	const struct probe_value *whole;
	struct probe_text text;

	assert_int_equal(session_value(session, scope, path, &whole), 0);
	assert_int_equal(probe_print(whole, depth, &text, NULL), 0);
	return program_format(&program, &text, &session->arena);
}

static const char *printed_group(const char *name, u32 depth)
{
	struct probe_text text;

	assert_int_equal(probe_print_group(scope, name, depth, &text, NULL), 0);
	return program_format(&program, &text, &session->arena);
}

static u64 address_by_nm(const char *path, const char *name)
{
	return strtoull(shell_output_in(&session->arena, "nm %s | grep ' %s$'", path, name), NULL,
			16);
}

static long line_of(const char *text)
{
	return strtol(shell_output_in(&session->arena, "grep -n '%s' " SOURCE, text), NULL, 10);
}

static void assert_integers(void)
{
	assert_int_equal(value("tiny"), -1);
	assert_int_equal(value("small"), 65535);
	assert_int_equal(value("medium"), -3);
	assert_int_equal(value("positive"), 4000000000);
	assert_int_equal(value("large"), -5000000000);
	assert_int_equal(value("colour"), -1);
	assert_int_equal(value("seventh"), -7);
	assert_int_equal(value("eighth"), 8000000000);
}

static void test_integer_parameters(void **state)
{
	FOR_EACH_BUILD(path) {
		stop_at(path, "function(\"integers\")");
		assert_integers();
		assert_contains(refusal("medum"), "there are: $tiny $small $medium");
		assert_contains(refusal("return"), "not a return probe");
	}
}

static void test_structures_by_value(void **state)
{
	FOR_EACH_BUILD(path) {
		stop_at(path, "function(\"by_value\")");
		assert_int_equal(value("pair->low"), -1);
		assert_int_equal(value("pair->high"), 2);
		assert_int_equal(value("mixed->count"), 3);
		assert_int_equal(value("large->words[2]"), 6);
		assert_int_equal(value("last"), 7);
		assert_int_equal(value("scale"), 0x3fe0000000000000); /* 0.5 */
		assert_contains(refusal("pair"), "not an integer");
	}
}

static void test_members(void **state)
{
	FOR_EACH_BUILD(path) {
		stop_at(path, "function(\"walk\")");
		assert_int_equal(value("node->flag"), 1);
		assert_int_equal(value("node->delta"), -3);
		assert_int_equal(value("node->wide"), 0x123456789);
		assert_int_equal(value("node->second"), 2);
		assert_int_equal(value("node->grid[1][2]"), 6);
		assert_int_equal(value("node->next->id"), -2);
		assert_int_equal(value("node[0]->label[1]"), 'i');
		assert_int_equal(value("node"), value("&head"));
		assert_int_equal(value("table[3]"), 40);
		assert_int_equal(value("@var:tail@variables.c->id"), -2);
		assert_contains(refusal("node->nxt"), "has no member 'nxt'; it has: id flag");
		assert_contains(refusal("&node->flag"), "bit field");
		assert_contains(refusal("node->id[0]"), "neither an array nor a pointer");
		assert_contains(refusal("@var:tail@other.c"), "has no variable");
	}
}

static void test_cast(void **state)
{
	const struct probe_value *cast;
	struct probe_integer integer;

	stop_at(builds[1], "function(\"walk\")");
	const struct fetch *pair = session_fetch(session, scope, "&node->pair");
	assert_int_equal(probe_cast(scope, pair, "pair", NULL, &cast, NULL), 0);
	assert_int_equal(probe_member(cast, "high", &cast, NULL), 0);
	assert_int_equal(probe_read(cast, &integer, NULL), 0);
	assert_int_equal(program_evaluate(&program, integer.fetch), 8);

	scope = probes_empty_scope(session->probes);
	assert_int_equal(probe_cast(scope, pair, "unsigned int", builds[1], &cast, NULL), 0);
	assert_int_equal(probe_index(cast, fetch_constant(session->probes, 1), &cast, NULL), 0);
	assert_int_equal(probe_read(cast, &integer, NULL), 0);
	assert_int_equal(program_evaluate(&program, integer.fetch), 8);
	assert_int_equal(probe_cast(scope, pair, "union pair", builds[1], &cast, &session->error),
			 -ENOENT);
	assert_contains(session->error.message, "has no type 'union pair'");
}

static void test_pretty_printing(void **state)
{
	stop_at(builds[1], "function(\"walk\")");
	assert_string_equal(
		printed("node", 1),
		"{.id=1, .flag=1, .delta=-3, .wide=4886718345, <union>={...}, "
		".name=[...], .grid=[...], .pair={...}, .label=\"first\", .next=POINTER}");
	assert_contains(printed("node", 2),
			"<union>={.as_int=513, <class>={.first=0x1, .second=0x2}}, .name=\"head\", "
			".grid=[1, ...], .pair={.low=7, .high=8}, ");
	assert_string_equal(printed("node->label", 1), "\"first\"");

	stop_at(builds[1], "function(\"by_value\")");
	assert_string_equal(printed_group("parms", 0),
			    "pair={...} scale=0x3fe0000000000000 mixed={...} large={...} last=0x7");
	assert_contains(printed_group("parms", 1),
			"pair={.low=-1, .high=2} scale=? mixed={.ratio=?, .count=3}");
}

static void test_return(void **state)
{
	FOR_EACH_BUILD(path) {
		const struct probe_value *parameter;

		assert_int_equal(stop_at(path, "function(\"integers\").return")->site.kind,
				 TC_SITE_USER_RETURN);
		assert_int_equal(session_value(session, scope, "tiny", &parameter), 0);
		assert_true(probe_value_is_from_entry(parameter));
		assert_integers();
		program_finish_call(&program);
		assert_int_equal(value("return"), -42);

		stop_at(path, "function(\"walk\").return");
		program_finish_call(&program);
		assert_int_equal(value("return->high"), 8);

		stop_at(path, "function(\"by_value\").return");
		program_finish_call(&program);
		assert_int_equal(value("return->words[1]"), 5);

		stop_at(path, "function(\"loop_at_top\").return");
		assert_contains(refusal("return"), "returns nothing");
		assert_string_equal(printed_group("return", 0), "");
	}
}

/* After the prologue, the probe would fire in each round. */
static void test_function_with_loop_is_probed_at_first_instruction(void **state)
{
	assert_int_equal(stop_at(builds[0], "function(\"loop_at_top\")")->site.address,
			 address_by_nm(builds[0], "loop_at_top"));
	assert_int_equal(value("rounds"), 3);
}

static void test_clone(void **state)
{
	struct probe_match *match = stop_at(builds[1], "function(\"cloned\")");

	assert_int_equal(match->site.address, address_by_nm(builds[1], "cloned\\..*"));
	assert_string_equal(match->site.texts[TC_TEXT_FUNCTION], "cloned");
	assert_int_equal(value("kept"), 17);
	assert_int_equal(value("constant"), 2);
}

static void test_inlined(void **state)
{
	FOR_EACH_BUILD(path) {
		stop_at(path, "function(\"doubled\").inline");
		session_one(session, "process(\"%s\").function(\"doubled\")", path);
		assert_int_equal(session_resolve(session,
						 "process(\"%s\").function(\"doubled\").call",
						 path),
				 -ENOENT);
	}
	stop_at(builds[1], "function(\"doubled\")");
	assert_int_equal(value("operand"), 21);
}

static void test_statements(void **state)
{
	long line = line_of("LINE WITH CODE"), first = line_of("long locals");
	struct arena *arena = &session->arena;

	FOR_EACH_BUILD(path) {
		stop_at(path, arena_printf(arena, "statement(\"*@variables.c:%ld\")", line));
		assert_int_equal(value("seed"), 5);
		assert_int_equal(value("product"), 5 * 42);
		assert_int_equal(value("stored"), 17);

		u32 address = session->matches.found.items->site.address;
		assert_int_equal(session_one(session,
					     "process(\"%s\").statement(\"locals@probes/*.c+%ld\")",
					     path, line - first)
					 ->site.address,
				 address);
		assert_int_equal(session_resolve(session,
						 "process(\"%s\").statement(\"*@variables.c:%ld\")",
						 path, line + 1),
				 -ENOENT);
		assert_contains(session->matches.suggestions.items[0],
				arena_printf(arena, ":%ld", line + 2));
		stop_at(path,
			arena_printf(arena, "statement(\"*@variables.c:%ld\").nearest", line + 1));
		assert_string_equal(session_one(session,
						"process(\"%s\").function(\"*@variables.c:%ld\")",
						path, line)
					    ->site.texts[TC_TEXT_FUNCTION],
				    "locals");
	}
	stop_at(builds[0], "function(\"locals\").label(\"d*\")");
	assert_int_equal(value("sink"), 210);
	assert_int_equal(
		session_resolve(session, "process(\"%s\").statement(\"*@a.c:9-3\")", builds[0]),
		-EINVAL);
}

static void test_markers(void **state)
{
	static const char *const paths[] = { FIXTURES "variables-O0", FIXTURES "variables-O2",
					     FIXTURES "variables-clang", FIXTURES "variables-moved",
					     FIXTURES "variables-stripped" };

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		stop_at(paths[i], "provider(\"fix*\").mark(\"many-kinds\")");
		assert_int_equal(value("arg1"), -9);
		assert_int_equal(value("arg2"), -7);
		assert_int_equal(value("arg3"), 30);
		assert_int_equal(value("arg4"), 40);
		assert_int_equal(value("arg5"), 1);
		assert_string_equal(printed_group("name", 0), "many__kinds");
		assert_string_equal(printed_group("provider", 0), "fixture");

		u64 section = strtoull(
			shell_output_in(&session->arena,
					"objdump -h %s | awk '$2 == \".probes\" { print $6 }'",
					paths[i]),
			NULL, 16);
		u64 semaphore = session_one(session, "process(\"%s\").mark(\"guarded\")", paths[i])
					->site.semaphore_offset;
		assert_in_range(semaphore, section, section + 2);
	}
	assert_int_equal(session_resolve(session, "process(\"%s\").mark(\"guardde\")", paths[0]),
			 -ENOENT);
	assert_contains(session->matches.suggestions.items[0], ".mark(\"guarded\")");
	assert_int_equal(
		session_resolve(session, "process(\"%s\").provider(\"x\").mark(\"*\")", paths[0]),
		-ENOENT);
}

static void test_addresses(void **state)
{
	const char *path = FIXTURES "variables-fixed";
	u64 address = address_by_nm(path, "integers");

	stop_at(path, arena_printf(&session->arena, "function(%llu)", address + 1));
	assert_integers();
	stop_at(path, arena_printf(&session->arena, "statement(%llu)", address));
	assert_integers();
	assert_int_equal(
		session_resolve(session, "process(\"%s\").statement(%llu)", path, address + 1),
		-ENOENT);
	assert_int_equal(session_resolve(session, "process(\"%s\").function(1)", path), -ENOENT);
}

static void test_plt(void **state)
{
	stop_at(FIXTURES "versioned-user", "plt(\"ans*\")");
	assert_int_equal((int)program.registers.rdi, 37);
	assert_string_equal(printed_group("name", 0), "answer");
}

static void test_plt_of_every_linker(void **state)
{
	static const char *const linkers[] = { "bfd", "gold", "lld", "mold" };

	for (size_t i = 0; i < ARRAY_SIZE(linkers); i++) {
		const char *path = arena_printf(&session->arena,
						FIXTURES "objects/linked/gcc-%s-pie", linkers[i]);
		const char *called = shell_output_in(
			&session->arena,
			"objdump -d %s | sed -n 's/.*call *\\([0-9a-f]*\\) <pause[@$]plt>/\\1/p'",
			path);

		assert_int_equal(
			session_one(session, "process(\"%s\").plt(\"pause\")", path)->site.address,
			strtoull(called, NULL, 16));
	}
}

static void test_vector_instructions_get_no_uprobe(void **state)
{
	const char *library = FIXTURES "libversioned.so";

	assert_int_equal(
		session_one(session, "process(\"%s\").function(\"loads_vectors\")", library)
			->site.address,
		address_by_nm(library, "after_loads"));
	assert_int_equal(
		session_resolve(session, "process(\"%s\").function(\"stores_vector\")", library),
		-ENOENT);
	assert_contains(session->error.message, "uprobes do not support");
}

/* The assembler puts `lock` and VEX after the other prefixes. */
static void test_every_prefix_of_an_instruction_counts(void **state)
{
	static const char *const refused[] = { "locks_short", "stores_own_vector" };
	const char *library = FIXTURES "libversioned.so";

	for (size_t i = 0; i < ARRAY_SIZE(refused); i++) {
		assert_int_equal(session_resolve(session, "process(\"%s\").function(\"%s\")",
						 library, refused[i]),
				 -ENOENT);
		assert_contains(session->error.message, "uprobes do not support");
	}
	session_one(session, "process(\"%s\").function(\"stores_own_short\")", library);
}

static void test_thread_locals_of_programs_that_look_like_libraries(void **state)
{
	stop_at(FIXTURES "thread-local.static", "function(\"main\")");
	assert_int_equal(value("own"), 100);
	stop_at(FIXTURES "thread-local.solo", "function(\"main\")");
	assert_int_equal(value("own"), 100);
}

static void test_symbols_alone(void **state)
{
	stop_at(FIXTURES "variables-stripped", "function(\"integers\")");
	assert_int_equal((int)program.registers.rdx, -3);
	assert_contains(refusal("medium"), "debug");
	assert_int_equal(session_resolve(session, "process(\"" FIXTURES
						  "variables-stripped\").function(\"integer\")"),
			 -ENOENT);
	assert_contains(session->matches.suggestions.items[0], ".function(\"integers\")");
}

/* The address that objdump shows after the function's first `jbe` or `b.ls`, and past x27. */
static u64 address_after_check(const char *path, const char *function)
{
	return strtoull(shell_output_in(&session->arena,
					"%sobjdump --no-show-raw-insn --disassemble=%s %s | "
					"awk 'found == 1 && $3 == \"x27,\" { next } "
					"found == 1 { print $1 } "
					"found || $2 == \"jbe\" || $2 == \"b.ls\" { found++ }'",
					strstr(path, "arm64") ? "aarch64-linux-gnu-" : "", function,
					path),
			NULL, 16);
}

static u64 site_of(const char *path, const char *kind, const char *function)
{
	return session_one(session, "process(\"%s\").%s(\"%s\")", path, kind, function)
		->site.address;
}

static void test_go_functions_are_probed_past_their_stack_check(void **state)
{
	static const char *const paths[] = { FIXTURES "growth-plain", FIXTURES "growth-nodwarf",
					     FIXTURES "growth-pie", FIXTURES "growth-arm64" };
	/* The last three are for the system stack, and in assembly. */
	static const char *const functions[] = { "main.small",	 "main.large",
						 "main.huge",	 "runtime.stackfree",
						 "debugCall128", "debugCall65536" };

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		const char *path = paths[i];
		u64 base = strtoull(shell_output_in(&session->arena,
						    "readelf -lW %s | awk '/LOAD/ { print $3 }'",
						    path),
				    NULL, 16);

		for (size_t j = 0; j < ARRAY_SIZE(functions); j++)
			assert_int_equal(base + site_of(path, "function", functions[j]),
					 address_after_check(path, functions[j]));
		assert_int_equal(base + site_of(path, "function", "main.unchecked"),
				 address_by_nm(path, "main.unchecked"));
		if (!strstr(path, "nodwarf"))
			assert_int_equal(base + site_of(path, "statement", "main.huge"),
					 address_after_check(path, "main.huge"));
		assert_int_equal(base + session_one(session, "process(\"%s\").statement(%llu)",
						    path, address_by_nm(path, "main.huge"))
						 ->site.address,
				 address_by_nm(path, "main.huge"));
	}
}

/* Go's convention passes them in rax and rbx, or in x0 and x1. */
static void test_go_parameters_are_in_their_registers(void **state)
{
	scope = session_one(session,
			    "process(\"" FIXTURES "growth-plain\").function(\"main.huge\")")
			->scope;
	assert_contains(session_text(session, session_fetch(session, scope, "left")),
			"register(0)");
	assert_contains(session_text(session, session_fetch(session, scope, "tag")), "register(3)");
	scope = session_one(session,
			    "process(\"" FIXTURES "growth-arm64\").function(\"main.huge\")")
			->scope;
	assert_contains(session_text(session, session_fetch(session, scope, "left")),
			"register(0)");
	assert_contains(session_text(session, session_fetch(session, scope, "tag")), "register(1)");
}

static void test_versions_and_ifuncs(void **state)
{
	const char *library = FIXTURES "libversioned.so";

	assert_int_equal(session_resolve(session, "process(\"%s\").function(\"answer\")", library),
			 0);
	assert_int_equal(session->matches.found.count, 2);
	assert_int_equal(session_one(session, "process(\"%s\").function(\"answer@OLD\")", library)
				 ->site.address,
			 address_by_nm(library, "old_answer"));

	stop_at(FIXTURES "versioned-user", "library(\"libversioned*\").function(\"answer@@NEW\")");
	assert_int_equal(value("question"), 37);
	assert_int_equal(value("library_counter"), 5);

	assert_int_equal(session_resolve(session, "process(\"%s\").function(\"pick\")", library),
			 0);
	assert_int_equal(session->matches.found.count, 2);
	assert_int_equal(session->matches.found.items[0].site.address +
				 session->matches.found.items[1].site.address,
			 address_by_nm(library, "fast_pick") + address_by_nm(library, "slow_pick"));
}

static void test_cpp(void **state)
{
	const char *path = FIXTURES "classes";

	assert_int_equal(session_resolve(session, "process(\"%s\").function(\"area\")", path), 0);
	assert_int_equal(session->matches.found.count, 2);
	assert_string_equal(
		stop_at(path, "function(\"Square::area(int)\")")->site.texts[TC_TEXT_FUNCTION],
		"shapes::Square::area");
	assert_int_equal(value("scale"), 2);
	assert_int_equal(value("this->edge"), 6);
	assert_int_equal(value("this->sides"), 4);

	stop_at(path, "function(\"shapes::consume\")");
	assert_int_equal(value("handle->number"), 11);
	assert_int_equal(value("after"), 12);

	stop_at(path, "function(\"shapes::twice\")");
	assert_int_equal(value("value"), 3);
}

static void test_ways_to_name_a_program(void **state)
{
	session->request.search_path = "/nowhere:" FIXTURES;
	const struct bundle_target *target =
		session_one(session, "process(\"variables-O2\").function(\"walk\")")->target;
	assert_contains(shell_output_in(&session->arena, "readelf -n %s", builds[1]),
			target->build_id);
	assert_int_equal(session_resolve(session, "process.function(\"walk\")"), -EINVAL);
	assert_int_equal(session_resolve(session, "process(\"variables-O3\").function(\"walk\")"),
			 -ENOENT);
	assert_int_equal(session_resolve(session, "process(\"" SOURCE "\").function(\"walk\")"),
			 -ENOENT);
	assert_int_equal(
		session_resolve(session,
				"process(\"build/fix*s/variables-O?\").function(\"walk\")"),
		0);
	assert_int_equal(session->matches.found.count, 2);

	stop_at(FIXTURES "versioned-user", "function(\"main\")");
	struct probe_match *match = session_one(
		session, "process(%d).library(\"libversioned.so\").function(\"new_answer\")",
		program.pid);
	assert_int_equal(match->site.pid, program.pid);

	session->request.target_path = builds[1];
	session->request.target_pid = 77;
	match = session_one(session, "process.function(\"walk\")");
	assert_ptr_equal(match->target, target);
	assert_int_equal(match->site.pid, 77);
}

static void use_everything(const char *path)
{
	static const char *const points[] = {
		"function(\"*\")",	"function(\"*\").return",      "mark(\"*\")", "plt",
		"statement(\"*@*:*\")", "function(\"*\").label(\"*\")"
	};

	for (size_t i = 0; i < ARRAY_SIZE(points); i++) {
		int err = session_resolve(session, "process(\"%s\").%s", path, points[i]);

		assert_true(err ? err == -ENOENT && *session->error.message :
				  session->matches.found.count > 0);
		VEC_FOR_EACH(match, &session->matches.found) {
			struct probe_text text;

			session_variables(session, match->scope);
			session_fetch(session, match->scope, "head->next->grid[1][1]");
			probe_print_group(match->scope, "vars", 2, &text, NULL);
		}
	}
}

/* Whatever a file holds, a point either matches or has a reason not to. The sanitizers watch. */
static void test_damaged_files(void **state)
{
	const char *const paths[] = { builds[0], builds[1], builds[3], FIXTURES "classes" };
	unsigned int seed = 1;

	for (int round = 0; round < DAMAGED_FILES; round++) {
		AUTO(closep)
		int original = open(paths[round % ARRAY_SIZE(paths)], O_RDONLY | O_CLOEXEC);
		AUTO(closep) int copy = memfd_create("damaged", MFD_CLOEXEC);
		AUTO(buffer_release) struct buffer bytes = { 0 };

		assert_int_equal(buffer_read_fd(&bytes, original, INT_MAX), 0);
		/* Notes, DWARF and symbols follow the code and data. */
		for (int i = 0; i < 12; i++)
			bytes.data[FIRST_DAMAGED + rand_r(&seed) % (bytes.size - FIRST_DAMAGED)] =
				(char)rand_r(&seed);
		assert_int_equal(write(copy, bytes.data, bytes.size), bytes.size);
		use_everything(arena_printf(&session->arena, "/proc/self/fd/%d", copy));
		tear_down(state);
		set_up(state);
	}
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_integer_parameters),
		TEST(test_structures_by_value),
		TEST(test_members),
		TEST(test_cast),
		TEST(test_pretty_printing),
		TEST(test_return),
		TEST(test_function_with_loop_is_probed_at_first_instruction),
		TEST(test_clone),
		TEST(test_inlined),
		TEST(test_statements),
		TEST(test_markers),
		TEST(test_addresses),
		TEST(test_plt),
		TEST(test_plt_of_every_linker),
		TEST(test_vector_instructions_get_no_uprobe),
		TEST(test_every_prefix_of_an_instruction_counts),
		TEST(test_thread_locals_of_programs_that_look_like_libraries),
		TEST(test_symbols_alone),
		TEST(test_go_functions_are_probed_past_their_stack_check),
		TEST(test_go_parameters_are_in_their_registers),
		TEST(test_versions_and_ifuncs),
		TEST(test_cpp),
		TEST(test_damaged_files),
		TEST(test_ways_to_name_a_program),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
