// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Timers, and probes in the guests' kernel and its modules. nm and the sources are the reference.
 */
#include <unistd.h>

#include "tests/unit/support/common.h"
#include "tests/unit/support/lab_kernel.h"
#include "tests/unit/support/probe_session.h"
#include "translator/probes/code/refusal.h"
#include "translator/probes/types/type.h"

#define KERNEL_LINK_BASE 0xffffffff81000000ULL
#define RDI "register(5)"
#define RSI "register(4)"
#define RDX "register(1)"
#define FTRACE_LIST "/sys/kernel/tracing/available_filter_functions"

static struct lab_kernel *kernel;
static struct probe_session *session;
static char *kallsyms;

static int set_up_kernel(void **state)
{
	struct buffer text = { 0 };

	kernel = lab_kernel_new();
	AUTO(closep) int fd = opener_open(&kernel->opener, "/proc/kallsyms");
	int err = buffer_read_fd(&text, fd, INT_MAX);
	kallsyms = text.data;
	return err;
}

static int tear_down_kernel(void **state)
{
	free(kallsyms);
	lab_kernel_free(kernel);
	return 0;
}

static int set_up(void **state)
{
	kernel->has_debug_info = true;
	lab_kernel_set_file(kernel, FTRACE_LIST, NULL);
	lab_kernel_set_file(kernel, "/proc/modules", NULL);
	lab_kernel_set_file(kernel, "/proc/kallsyms", kallsyms);
	session = probe_session_new(&kernel->opener);
	return 0;
}

static int tear_down(void **state)
{
	probe_session_free(session);
	return 0;
}

static u32 address_of(const char *name)
{
	const char *line = strstr(kallsyms, arena_printf(&session->arena, " %s\n", name));
	const char *start = strstr(kallsyms, " _stext\n");
	size_t before = strlen("ffffffff81000000 T");

	assert_non_null(line);
	return strtoull(line - before, NULL, 16) - strtoull(start - before, NULL, 16);
}

static const char *tree(struct probe_match *match, const char *path)
{
	return session_text(session, session_fetch(session, match->scope, path));
}

static const char *refusal(const char *point)
{
	assert_int_not_equal(session_resolve(session, "%s", point), 0);
	return session->error.message;
}

static void test_timers(void **state)
{
	assert_int_equal(session_one(session, "timer.s(2)")->site.period_ns, 2000000000);
	assert_int_equal(session_one(session, "timer.usec(250)")->site.period_ns, 250000);
	assert_int_equal(session_one(session, "timer.hz(50)")->site.period_ns, 20000000);
	assert_int_equal(session_one(session, "timer.ms(10).randomize(3)")->site.jitter_ns,
			 3000000);
	assert_in_range(session_one(session, "timer.jiffies(100)")->site.period_ns, 100000000,
			1000000000);
	assert_int_equal(session_one(session, "timer.profile")->site.kind, TC_SITE_PROFILE);
	assert_int_equal(session_one(session, "timer.**.hz(100)")->site.period_ns, 10000000);
	assert_int_equal(session_one(session, "perf.sw.cpu_clock.sample(250000)")->site.period_ns,
			 250000);
	assert_contains(refusal("timer.ms(0)"), "positive");
	assert_contains(refusal("timer.ns(5)"), "at least 100 us");
	assert_contains(refusal("timer.s(0x7fffffffffffffff)"), "at most");
	assert_contains(refusal("timer.ms(3).randomize(4)"), "from 0 to the interval");
}

static void test_unknown_shapes(void **state)
{
	assert_int_equal(session_resolve(session, "kernel.funtcion(\"f\")"), -ESRCH);
	assert_string_equal(session->matches.suggestions.items[0], "kernel.function(\"f\")");
	assert_int_equal(session_resolve(session, "timer.ms(\"1\")"), -ESRCH);
	assert_int_equal(session_resolve(session, "kernel.function(\"f\").inline.return"), -ESRCH);
	session->request.user_runtime = true;
	assert_contains(refusal("kernel.function(\"vfs_read\")"), "needs the kernel");
}

static void test_function_without_debug_info(void **state)
{
	kernel->has_debug_info = false;
	struct probe_match *match = session_one(session, "kernel.function(\"vfs_write\")");

	assert_int_equal(match->site.kind, TC_SITE_KERNEL_ENTRY);
	assert_int_equal(match->site.address, address_of("vfs_write"));
	assert_string_equal(session_variables(session, match->scope),
			    " $file:struct file* $buf:char const* $count:size_t $pos:loff_t*");
	assert_string_equal(tree(match, "count"), RDX);
	assert_string_equal(tree(match, "pos[0]"), "read_kernel(register(2), 8)");
	assert_string_equal(
		tree(match, "&init_task"),
		arena_printf(&session->arena, "(kernel_base() + %u)", address_of("init_task")));
	assert_contains(tree(match, "init_task->pid"), "-dbg");
	assert_contains(tree(match, "runqueues->nr_running"), "cpu()");

	match = session_one(session, "kernel.function(\"do_sys_open\").return.maxactive(50)");
	assert_int_equal(match->site.count, 50);
	assert_string_equal(tree(match, "return"), "register(0)");
	assert_string_equal(tree(match, "dfd"), "((" RDI " << 32) >> 32)");
	assert_string_equal(tree(match, "mode"), "(register(2) & 65535)");

	/* Its seventh parameter is on the stack. */
	match = session_one(session, "kernel.function(\"do_futex\")");
	assert_string_equal(tree(match, "val3"), "read_kernel((register(7) + 8), 4)");
	assert_contains(refusal("kernel.statement(\"vfs_write@read_write.c+3\")"), "-dbg");
	assert_contains(refusal("kernel.function(\"vfs_wriet\")"), "no function in the kernel");
	assert_string_equal(session->matches.suggestions.items[0],
			    "kernel.function(\"vfs_write\")");
}

static void test_ambiguous_functions_need_debug_info(void **state)
{
	const char *point = "kernel.function(\"m_show\")";

	assert_int_equal(session_resolve(session, "%s", point), 0);
	assert_true(session->matches.found.count > 1);
	VEC_FOR_EACH(match, &session->matches.found)
		assert_string_equal(tree(match, "m"), RDI);

	tear_down(state);
	set_up(state);
	kernel->has_debug_info = false;
	assert_int_equal(session_resolve(session, "%s", point), 0);
	assert_contains(tree(session->matches.found.items, "m"),
			"several functions have this name");
	assert_int_equal(session_resolve(session, "kernel.function(\"tcp_*.isra.0\")"), 0);
	assert_contains(tree(session->matches.found.items, "sk"),
			"changed this function's parameters");
}

static void test_unsafe_functions(void **state)
{
	assert_contains(refusal("kernel.function(\"exc_page_fault\")"), "no ftrace site");
	assert_contains(refusal("kernel.function(\"start_kernel\")"), "freed after boot");
	assert_contains(refusal("kernel.function(\"__switch_to\").return"), "cannot be probed");
	assert_contains(refusal("module(\"tracectl\").function(\"*\")"), "own module");
	assert_int_equal(session_resolve(session, "kernel.function(\"*page_fault*\")"), 0);
	VEC_FOR_EACH(match, &session->matches.found) {
		assert_string_not_equal(match->site.texts[TC_TEXT_FUNCTION], "exc_page_fault");
		assert_null(strstr(match->site.texts[TC_TEXT_FUNCTION], ".cold"));
	}
}

static bool reads_kallsyms_for_vfs_functions(const char *cache)
{
	probe_session_free(session);
	session = probe_session_new(&kernel->opener);
	session->host.cache_folder = cache;
	lab_kernel_was_opened(kernel, "/proc/kallsyms");
	assert_int_equal(session_resolve(session, "kernel.function(\"vfs_*\")"), 0);
	assert_int_equal(session->matches.found.count, 2);
	assert_int_equal(session->matches.found.items[0].site.address, address_of("vfs_read"));
	return lab_kernel_was_opened(kernel, "/proc/kallsyms");
}

static void test_ftrace_list_and_cache(void **state)
{
	char cache[] = "/tmp/tracectl-test-XXXXXX";

	assert_non_null(mkdtemp(cache));
	lab_kernel_set_file(kernel, FTRACE_LIST, "vfs_read\nvfs_write\nvfs_open [other]\n");
	assert_true(reads_kallsyms_for_vfs_functions(cache));
	assert_false(reads_kallsyms_for_vfs_functions(cache));
	shell_output_in(
		&session->arena,
		"printf xx | dd of=$(echo %s/*.functions) bs=1 seek=5000 conv=notrunc status=none",
		cache);
	assert_true(reads_kallsyms_for_vfs_functions(cache));
	assert_false(reads_kallsyms_for_vfs_functions(cache));
	shell_output_in(&session->arena, "rm -r %s", cache);
}

static bool reads_btf_for_parameters(const char *cache)
{
	probe_session_free(session);
	session = probe_session_new(&kernel->opener);
	session->host.cache_folder = cache;
	lab_kernel_was_opened(kernel, "/sys/kernel/btf/vmlinux");
	assert_string_equal(
		session_variables(
			session,
			session_one(session, "module(\"dummy\").function(\"dummy_xmit\")")->scope),
		" $skb:struct sk_buff* $dev:struct net_device*");
	return lab_kernel_was_opened(kernel, "/sys/kernel/btf/vmlinux");
}

static void test_btf_cache(void **state)
{
	char cache[] = "/tmp/tracectl-test-XXXXXX";

	assert_non_null(mkdtemp(cache));
	kernel->has_debug_info = false;
	assert_true(reads_btf_for_parameters(cache));
	assert_false(reads_btf_for_parameters(cache));
	shell_output_in(&session->arena, "truncate -s -8 %s/*", cache);
	assert_true(reads_btf_for_parameters(cache));
	shell_output_in(&session->arena, "rm -r %s", cache);
}

/* A kprobe on any of these would fail the arming of all. objdump shows what lies at each. */
static void test_reserved_instructions_are_left_out(void **state)
{
	const char *code = shell_output_in(
		&session->arena,
		"objdump -d --no-show-raw-insn --start-address=%#llx --stop-address=%#llx %s",
		KERNEL_LINK_BASE + address_of("kfree_skb_reason"),
		KERNEL_LINK_BASE + address_of("kfree_skb_reason") + 256, kernel->vmlinux);
	struct binary *binary = kernel_binary(session->probes);
	size_t refused = 0, allowed = 0;

	assert_int_equal(binary_load_symbols(binary, NULL), 0);
	for (const char *line = code; (line = strstr(line + 1, "\nffffffff"));) {
		char *rest;
		struct object_address address = { strtoull(line, &rest, 16) - KERNEL_LINK_BASE };
		const char *why = site_refusal(binary, TC_SITE_KERNEL_ADDRESS, address,
					       symbols_function_at(&binary->symbols, address));

		if (!strncmp(rest, ":\tlock ", 7) || !strncmp(rest, ":\tud2", 5))
			refused += (assert_non_null(why), 1);
		if (!strncmp(rest, ":\tmov ", 6))
			allowed += (assert_null(why), 1);
	}
	assert_true(refused && allowed);
}

static void test_source_patterns(void **state)
{
	struct probe_match *match =
		session_one(session, "kernel.function(\"vfs_write@fs/read_write.c\")");

	assert_int_equal(match->site.address, address_of("vfs_write"));
	assert_contains(match->site.texts[TC_TEXT_POINT], "fs/read_write.c:");
	assert_string_equal(tree(match, "buf"), RSI);
	assert_contains(tree(match, "init_task->pid"), "read_kernel((kernel_base() + ");

	assert_int_equal(
		session_resolve(session, "kernel.function(\"new_sync_write@read_write.c\").inline"),
		0);
	match = session->matches.found.items;
	assert_int_equal(match->site.kind, TC_SITE_KERNEL_ADDRESS);
	assert_in_range(match->site.address, address_of("vfs_write"), address_of("ksys_write"));
	assert_contains(session_variables(session, match->scope), "$filp:struct file*");
}

static void test_all_tracepoints_leave_out_the_console(void **state)
{
	assert_int_equal(session_resolve(session, "kernel.trace(\"*\")"), 0);
	VEC_FOR_EACH(match, &session->matches.found)
		assert_string_not_equal(match->site.texts[TC_TEXT_FUNCTION], "console");
	assert_int_equal(session_resolve(session, "kernel.trace(\"console\")"), 0);
}

static void test_tracepoints(void **state)
{
	lab_kernel_set_file(kernel, "/sys/kernel/tracing/available_events",
			    "raw_syscalls:sys_enter\nsched:sched_switch\nsched:sched_wakeup\n");
	struct probe_match *match = session_one(session, "kernel.trace(\"sys_enter\")");

	assert_string_equal(match->site.texts[TC_TEXT_POINT],
			    "kernel.trace(\"raw_syscalls:sys_enter\")");
	assert_int_equal(match->site.count, 2);
	assert_string_equal(tree(match, "id"), "trace_argument(1)");
	assert_string_equal(tree(match, "regs->r15"), "read_kernel(trace_argument(0), 8)");
	assert_string_equal(
		tree(session_one(session, "kernel.trace(\"sched:*switch\")"), "preempt"),
		"(trace_argument(0) & 255)");
	assert_contains(refusal("kernel.trace(\"irq:sched_switch\")"), "no tracepoint");
	refusal("kernel.trace(\"sched_swich\")");
	assert_string_equal(session->matches.suggestions.items[0],
			    "kernel.trace(\"sched_switch\")");

	match = session_one(session, "module(\"kvm\").trace(\"kvm_set_irq\")");
	assert_string_equal(match->target->name, "kvm");
	assert_string_equal(session_variables(session, match->scope),
			    " $gsi:unsigned int $level:int $irq_source_id:int");
}

static void test_installed_module(void **state)
{
	struct probe_match *match =
		session_one(session, "module(\"nls-utf8\").function(\"char2uni\")");

	assert_string_equal(session->matches.module_pattern, "nls_utf8");
	assert_int_equal(match->target->kind, TARGET_MODULE);
	assert_contains(shell_output_in(&session->arena,
					"readelf -n %s/lib/modules/*/kernel/fs/nls/nls_utf8.ko",
					kernel->folder),
			match->target->build_id);
	assert_string_equal(match->site.symbol, "char2uni");
	assert_int_equal(match->site.address, 0);
	assert_string_equal(tree(match, "boundlen"), "((" RSI " << 32) >> 32)");

	match = session_one(session, "module(\"nls_utf8\").statement(\"char2uni@nls_utf8.c+5\")");
	assert_string_equal(match->site.symbol, "char2uni");
	assert_in_range(match->site.address, 5, 64);
	session_one(session, "module(\"nls_u*\").function(\"init_nls_utf8\")");
}

static void test_module_without_file(void **state)
{
	assert_int_equal(session_resolve(session, "module(\"nls_uft8\").function(\"f\")"), -ENOENT);
	assert_non_null(session->matches.awaited);
	assert_string_equal(session->matches.suggestions.items[0],
			    "module(\"nls_utf8\").function(\"f\")");

	assert_contains(refusal("module(\"ext4\").function(\"f\")"), "built into this kernel");
	assert_null(session->matches.awaited);

	lab_kernel_set_file(kernel, "/proc/modules", "mine 16384 0 - Live 0x0\n");
	lab_kernel_set_file(kernel, FTRACE_LIST, "twin [mine]\ntwin [mine]\nother [mine2]\n");
	lab_kernel_set_file(
		kernel, "/proc/kallsyms",
		"ffffffffc0001040 t twin\t[mine]\nffffffffc0001000 t twin\t[mine]\n"
		"ffffffffc0001080 t hidden\t[mine]\nffffffffc0002000 t other\t[mine2]\n");
	assert_int_equal(session_resolve(session, "module(\"mine\").function(\"*\")"), 0);
	assert_int_equal(session->matches.found.count, 2);
	assert_int_equal(session->matches.found.items[1].site.symbol_rank, 1);
}

static void assert_same_layout(const struct probe_type *a, const struct probe_type *b)
{
	a = type_complete(a);
	b = type_complete(b);
	assert_int_equal(a->kind, b->kind);
	assert_int_equal(a->size, b->size);
	assert_true(a->kind != TYPE_INTEGER || a->is_signed == b->is_signed);
	assert_int_equal(a->members.count, b->members.count);
	for (size_t i = 0; i < a->members.count; i++) {
		const struct type_member *left = &a->members.items[i],
					 *right = &b->members.items[i];

		assert_string_equal(left->name ?: "", right->name ?: "");
		assert_int_equal(left->bit_offset, right->bit_offset);
		assert_int_equal(left->bit_size, right->bit_size);
		assert_same_layout(left->type, right->type);
	}
}

static void test_btf_agrees_with_dwarf(void **state)
{
	static const char *const names[] = { "task_struct", "struct page", "sk_buff", "inode",
					     "atomic_t" };
	struct binary *binary = kernel_binary(session->probes);

	assert_int_equal(binary_load_btf(binary, NULL), 0);
	assert_int_equal(binary_load_dwarf(binary, NULL), 0);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		assert_same_layout(type_parse(binary->btf_types, names[i]),
				   type_parse(binary->dwarf_types, names[i]));
}

static void test_cast_to_header_types(void **state)
{
	struct probe_scope *scope = probes_empty_scope(session->probes);
	const struct fetch *operand = fetch_operand(session->probes, 0);
	const char *const cases[][2] = { { "kernel<linux/in.h>", "read_kernel(($0 + 2), 2)" },
					 { "missing:kernel", "read_kernel(($0 + 2), 2)" } };
	const struct probe_value *value;

	kernel->has_debug_info = false;
	/* A user header never means the kernel's type of that name. */
	assert_int_equal(probe_cast(scope, operand, "task_struct", "<sched.h>", &value, NULL),
			 -ENOENT);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct probe_integer integer;

		assert_int_equal(
			probe_cast(scope, operand, "sockaddr_in", cases[i][0], &value, NULL), 0);
		assert_int_equal(probe_member(value, "sin_port", &value, NULL), 0);
		assert_int_equal(probe_read(value, &integer, NULL), 0);
		assert_string_equal(session_text(session, integer.fetch), cases[i][1]);
	}
}

static size_t count_with_cache(const char *folder, const char *function)
{
	probe_session_free(session);
	session = probe_session_new(&kernel->opener);
	session->host.cache_folder = folder;
	assert_int_equal(session_resolve(session, "kernel.function(\"%s\")", function), 0);
	return session->matches.found.count;
}

static void test_inlined_copies_are_found_once(void **state)
{
	static const char vmlinux[] = "/usr/lib/debug/boot/vmlinux-RELEASE";
	char folder[] = "/tmp/tracectl-test-XXXXXX";

	assert_non_null(mkdtemp(folder));
	lab_kernel_set_file(kernel, FTRACE_LIST,
			    "vfs_read\nksys_pwrite64\n__x64_sys_pwrite64\n__ia32_sys_pwrite64\n");
	assert_int_equal(
		session_resolve(session, "kernel.function(\"ksys_pwrite64@read_write.c\").inline"),
		0);

	size_t copies = session->matches.found.count;
	for (int round = 0; round < 2; round++) {
		assert_int_equal(count_with_cache(folder, "ksys_pwrite64"), 1 + copies);
		assert_true(session->matches.found.items[copies].is_optional_copy);
		assert_false(session->matches.found.items[0].is_optional_copy);
		lab_kernel_was_opened(kernel, vmlinux);
		assert_int_equal(count_with_cache(folder, "vfs_read"), 1);
		assert_int_equal(lab_kernel_was_opened(kernel, vmlinux), !round);
	}
	shell_output_in(&session->arena, "rm -r %s", folder);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_timers),
		TEST(test_unknown_shapes),
		TEST(test_function_without_debug_info),
		TEST(test_ambiguous_functions_need_debug_info),
		TEST(test_unsafe_functions),
		TEST(test_ftrace_list_and_cache),
		TEST(test_btf_cache),
		TEST(test_reserved_instructions_are_left_out),
		TEST(test_source_patterns),
		TEST(test_inlined_copies_are_found_once),
		TEST(test_tracepoints),
		TEST(test_all_tracepoints_leave_out_the_console),
		TEST(test_installed_module),
		TEST(test_module_without_file),
		TEST(test_btf_agrees_with_dwarf),
		TEST(test_cast_to_header_types),
	};

	return cmocka_run_group_tests(tests, set_up_kernel, tear_down_kernel);
}
