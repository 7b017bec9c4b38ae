// SPDX-License-Identifier: GPL-2.0-or-later
/* Frames of optimised programs, against LLVM and binutils, and from there into each dump format. */
#include <json.h>

#include "lib/dump/formats.h"
#include "lib/symbolizer/stack_text.h"
#include "tests/unit/support/objects.h"
#include "translator/translate.h"

#define OBJECT_ID 7
#define SAMPLES 300

/* A position-independent program, with the lines of some addresses, as a dump has them. */
struct fixture {
	const char *path;
	struct built tables, lines;
	struct symbolizer symbolizer;
	VEC(u32) addresses;
	struct arena arena;
};

static int find_object(void *arg, u32 id, bool needs_lines, struct symbolizer_object *ret)
{
	const struct fixture *f = arg;

	assert_int_equal(id, OBJECT_ID);
	*ret = (struct symbolizer_object){ .path = f->path,
					   .build_id = "abcd",
					   .segments = f->tables.view.segments,
					   .segment_count = f->tables.view.segment_count,
					   .symbols = f->tables.view.symbols,
					   .lines = f->lines.view.lines };
	return 0;
}

static void fixture_release(struct fixture *f)
{
	built_release(&f->tables);
	built_release(&f->lines);
	VEC_FREE(&f->addresses);
	arena_release(&f->arena);
}

/* Reads the lines of f->addresses. */
static void load(struct fixture *f)
{
	const struct address_list addresses = { f->addresses.items, f->addresses.count };
	const struct object_options options = { .opener = &direct_opener,
						.cache_fd = -1,
						.only_lines_at = &addresses };

	build_file(&f->tables, NULL, f->path, true);
	build_file(&f->lines, &options, f->path, true);
	f->symbolizer = (struct symbolizer){ .find_object = find_object, .arg = f };
}

/* One frame, whose call instruction ends with the byte at the address. */
static struct tc_stack_data *stack_at(struct fixture *f, u32 address)
{
	struct tc_stack_data *stack =
		arena_alloc(&f->arena, sizeof(*stack) + sizeof(struct tc_frame));
	const struct tc_segment *segment = f->tables.view.segments;

	while (address - segment->address >= segment->size)
		segment++;
	*stack = (struct tc_stack_data){ .depth = 1, .flags = TC_STACK_USER };
	stack->frames[0] = (struct tc_frame){
		.pc = 0x400000 + address + 1,
		.offset = address + 1 - segment->address + segment->start,
		.id = OBJECT_ID,
		.kind = TC_FRAME_USER,
		.is_return = true,
	};
	return stack;
}

static const struct symbolized_frame *frame_at(struct fixture *f, u32 address)
{
	return symbolize(&f->symbolizer, stack_at(f, address), SYMBOLIZE_SOURCE, &f->arena)->frames;
}

static const char *ask(struct fixture *f, const char *tool)
{
	AUTO(buffer_release) struct buffer words = {};

	VEC_FOR_EACH(address, &f->addresses)
		buffer_printf(&words, " 0x%x", *address);
	return shell_output_in(&f->arena, "%s -e %s%s | sed 's/ (discr.*//; s/:?$/:0/'", tool,
			       f->path, words.data);
}

static void print_frame(struct buffer *to, const struct symbolized_frame *frame, bool with_names)
{
	for (u32 i = 0; i <= frame->inlined_count; i++) {
		struct inlined_frame at = { frame->name.symbol, frame->name.file,
					    frame->name.line };

		if (i < frame->inlined_count)
			at = frame->inlined[i];
		if (with_names)
			buffer_printf(to, "%s\n", at.function);
		buffer_printf(to, "%s:%u\n", at.file ? basename(at.file) : "??", at.line);
	}
}

static void assert_like(struct fixture *f, const char *tool, bool with_names)
{
	AUTO(buffer_release) struct buffer ours = {};

	load(f);
	VEC_FOR_EACH(address, &f->addresses)
		print_frame(&ours, frame_at(f, *address), with_names);
	assert_string_equal(buffer_text(&ours), ask(f, tool));
}

static void add_function(struct fixture *f, const char *function, u32 step)
{
	char *rest;
	u32 start =
		strtoul(shell_output_in(&f->arena, "nm -SC %s | grep -F ' %s'", f->path, function),
			&rest, 16);

	for (u32 size = strtoul(rest, NULL, 16), at = 0; at < size; at += step)
		VEC_PUSH(&f->addresses, start + at);
}

static void inlined_functions_are_named_like_addr2line(void **state)
{
	static const struct {
		const char *path, *function, *inlined;
	} cases[] = {
		{ OBJECTS "eh_frame", "chain_hidden", "inlined_inner" },
		{ OBJECTS "linked/clang-lld-pie", "chain_hidden", "inlined_inner" },
		{ OBJECTS "cxx", "shop::Queue<long>::wait", "shop::Queue<long>::poll(long)" },
		{ OBJECTS "rust", "chain::shop::serve", "chain::shop::poll" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO(fixture_release) struct fixture f = { .path = cases[i].path };

		add_function(&f, cases[i].function, 1);
		assert_like(&f, "addr2line -fiCs", true);
		assert_contains(ask(&f, "addr2line -fiCs"), cases[i].inlined);
	}
}

/* Rust's standard library has many units, and inlines twenty calls deep. */
static void scattered_addresses_have_llvm_s_lines(void **state)
{
	AUTO(fixture_release) struct fixture f = { .path = OBJECTS "rust" };
	const char *middles = shell_output_in(
		&f.arena,
		"nm -S --radix=d %s | awk '$3 ~ /[tT]/ && $4 ~ /^_[ZR]/ { print $1 + int($2 / 2) }' | head -%d",
		f.path, SAMPLES);
	u32 deepest = 0;

	for (char *rest = (char *)middles; *rest; rest++)
		VEC_PUSH(&f.addresses, strtoul(rest, &rest, 10));
	assert_int_equal(f.addresses.count, SAMPLES);
	assert_like(&f, "llvm-symbolizer --output-style=GNU --functions=none -is", false);
	VEC_FOR_EACH(address, &f.addresses)
		deepest = max_t(u32, deepest, frame_at(&f, *address)->inlined_count);
	assert_in_range(deepest, 5, TC_MAX_INLINE_DEPTH);
}

static void no_other_address_has_a_line(void **state)
{
	AUTO(fixture_release) struct fixture f = { .path = OBJECTS "eh_frame" };

	add_function(&f, "chain_hidden", 2);
	VEC_PUSH(&f.addresses, f.addresses.items[0]);
	VEC_PUSH(&f.addresses, U32_MAX);
	load(&f);
	for (size_t i = 0; i < f.addresses.count - 1; i++) {
		assert_non_null(frame_at(&f, f.addresses.items[i])->name.file);
		assert_null(frame_at(&f, f.addresses.items[i] + 1)->name.file);
	}
}

/* Loads the C fixture, and returns an address in inlined_inner. */
static u32 load_chain(struct fixture *f)
{
	f->path = OBJECTS "eh_frame";
	add_function(f, "chain_hidden", 1);
	load(f);
	VEC_FOR_EACH(address, &f->addresses)
		if (frame_at(f, *address)->inlined_count == 2)
			return *address;
	fail();
	return 0;
}

static void add_entry(struct buffer *records, const struct tc_stack_data *stack, s64 count)
{
	size_t size = stack_data_size(stack);
	struct {
		struct tc_dump_record header;
		u64 id;
	} start = { { sizeof(start) + size, TC_DUMP_STACK, 0 }, records->size + 1 };

	buffer_add(records, &start, sizeof(start));
	buffer_add(records, stack, size);
	start.header = (struct tc_dump_record){ sizeof(start) + sizeof(count), TC_DUMP_ENTRY, 0 };
	buffer_add(records, &start, sizeof(start));
	buffer_add(records, &count, sizeof(count));
}

/* A profile with 3 samples at the address, and 1 at the first of f->addresses. */
static const char *dump_as(struct fixture *f, u32 address, const char *format)
{
	static const char script[] = "global a probe begin { a[ubacktrace()]++ }";
	const struct translate_request source = { .script = script, .script_size = strlen(script) };
	const struct translate_host host = { .opener = &direct_opener,
					     .tapset_folder = "translator/tapset" };
	AUTO(translate_result_release) struct translate_result translated = {};
	AUTO(buffer_release) struct buffer records = {}, text = {};
	AUTO(dump_release) struct dump dump = {};
	struct dump_request request;
	struct error error;

	assert_int_equal(translate(&source, &host, &translated), 0);
	add_entry(&records, stack_at(f, address), 3);
	add_entry(&records, stack_at(f, f->addresses.items[0]), 1);
	assert_succeeds(dump_init(&dump, translated.bundle->image, translated.bundle->image_size,
				  &(struct dump_trace_info){ .name = "t" }, &error),
			&error);
	assert_succeeds(dump_request_parse("", format, "sum", &request, &error), &error);
	assert_succeeds(dump_select(&dump, &request, &error), &error);
	assert_succeeds(dump_load(&dump, records.data, records.size, &error), &error);
	dump.symbolizer = f->symbolizer;
	request.format->write(&dump, &text);
	return arena_strdup(&f->arena, buffer_text(&text));
}

/* A member of the first entry's stack. */
static const char *member(struct fixture *f, const char *json, const char *path)
{
	json_tokener *tokener = json_tokener_new();
	json_object *all, *part;
	const char *text;

	json_tokener_set_flags(tokener, JSON_TOKENER_STRICT | JSON_TOKENER_VALIDATE_UTF8);
	all = json_tokener_parse_ex(tokener, json, (int)strlen(json) + 1);
	assert_int_equal(json_pointer_getf(all, &part, "/Globals/a/Entries/0/Keys/0/%s", path), 0);
	text = arena_strdup(&f->arena, json_object_get_string(part));
	json_object_put(all);
	json_tokener_free(tokener);
	return text;
}

static void flame_graphs_and_json_have_inlined_frames(void **state)
{
	AUTO(fixture_release) struct fixture f = {};
	u32 address = load_chain(&f);
	const char *json = dump_as(&f, address, "json"), *svg = dump_as(&f, address, "svg");
	AUTO(buffer_release) struct buffer ours = {};

	assert_string_equal(dump_as(&f, address, "folded"),
			    "chain_hidden 1\nchain_hidden;inlined_outer;inlined_inner 3\n");
	assert_contains(svg, "<title>chain_hidden (4, 100.00%)</title>");
	assert_contains(svg, "<title>inlined_inner (3, 75.00%, inlined)</title>");
	assert_null(strstr(dump_as(&f, address, "text"), "inlined_"));
	assert_null(strstr(dump_as(&f, address, "openmetrics"), "inlined_"));

	assert_contains(member(&f, json, "Frames/0"), " : chain_hidden+0x");
	assert_string_equal(member(&f, json, "FrameDetails/0/Kind"), "user");
	assert_string_equal(member(&f, json, "FrameDetails/0/Object"), f.path);
	assert_string_equal(member(&f, json, "FrameDetails/0/BuildId"), "abcd");
	assert_int_equal(strtoul(member(&f, json, "FrameDetails/0/Address"), NULL, 10),
			 address + 1);
	assert_int_equal(strtoul(member(&f, json, "FrameDetails/0/Offset"), NULL, 10),
			 address + 1 - nm_address(f.path, "chain_hidden"));
	for (const char *const *at = (const char *[]){ "/Inlined/0", "/Inlined/1", "", NULL }; *at;
	     at++) {
		const char *frame = arena_printf(&f.arena, "FrameDetails/0%s", *at);

		buffer_printf(&ours, "%s\n%s:%s\n",
			      member(&f, json, arena_printf(&f.arena, "%s/Function", frame)),
			      member(&f, json, arena_printf(&f.arena, "%s/File", frame)),
			      member(&f, json, arena_printf(&f.arena, "%s/Line", frame)));
	}
	f.addresses.items[0] = address;
	f.addresses.count = 1;
	assert_string_equal(ours.data, ask(&f, "addr2line -fi"));
}

static void rename_in(const struct object_table *table, const char *name, const char *new_name)
{
	char *at = memmem(table->data, table->size, name, strlen(name) + 1);

	assert_non_null(at);
	assert_int_equal(strlen(name), strlen(new_name));
	memcpy(at, new_name, strlen(new_name) + 1);
}

static void any_name_stays_text(void **state)
{
	AUTO(fixture_release) struct fixture f = {};
	u32 address = load_chain(&f);
	struct symbolized_stack *stack;

	rename_in(&f.tables.view.tables[TC_TABLE_SYMBOLS], "chain_hidden", "a;b \"c\n\033\xff<&'");
	rename_in(&f.lines.view.tables[TC_TABLE_LINES], "inlined_inner",
		  "[u8; 4]\\\r\xc2\x9b\xc3\xa4");

	for (const struct dump_format *format = dump_formats; format->name; format++)
		assert_null(strpbrk(dump_as(&f, address, format->name), "\033\r\x9b\xff"));
	assert_contains(
		dump_as(&f, address, "folded"),
		"\na:b \"c\\x0a\\x1b\\xff<&';inlined_outer;[u8: 4]\\\\x0d\\xc2\\x9b\xc3\xa4 3\n");
	assert_contains(dump_as(&f, address, "svg"),
			"<title>a;b &#34;c\\x0a\\x1b\\xff&#60;&#38;&#39; (4, 100.00%)</title>");
	assert_contains(dump_as(&f, address, "openmetrics"),
			"=\"a:b \\\"c\\\\x0a\\\\x1b\\\\xff<&'\"} 4\n");
	assert_string_equal(member(&f, dump_as(&f, address, "json"), "FrameDetails/0/Function"),
			    "a;b \"c\n\\x1b\\xff<&'");
	assert_string_equal(
		member(&f, dump_as(&f, address, "json"), "FrameDetails/0/Inlined/0/Function"),
		"[u8; 4]\\\\x0d\\xc2\\x9b\xc3\xa4");

	stack = symbolize(&f.symbolizer, stack_at(&f, address), SYMBOLIZE_SOURCE, &f.arena);
	assert_contains(stack_text(stack, TC_STYLE_FILELINE, 0).data, " : [u8; 4]\\??\xc3\xa4 at ");
	assert_contains(stack_text(stack, TC_STYLE_FILELINE, 0).data, " : a;b \"c??");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(inlined_functions_are_named_like_addr2line),
		cmocka_unit_test(scattered_addresses_have_llvm_s_lines),
		cmocka_unit_test(no_other_address_has_a_line),
		cmocka_unit_test(flame_graphs_and_json_have_inlined_frames),
		cmocka_unit_test(any_name_stays_text),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
