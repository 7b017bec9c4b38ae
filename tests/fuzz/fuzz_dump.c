// SPDX-License-Identifier: GPL-2.0-or-later
/* Any bytes as the module's copy of the globals are refused, or give valid output in each format.
 */
#include <json.h>

#include "lib/dump/formats.h"
#include "lib/dump/openmetrics.h"
#include "lib/dump/profile.h"
#include "tests/fuzz/support/exposition.h"
#include "tests/fuzz/support/fuzz.h"
#include "translator/translate.h"

/* seeds.py has records for these globals, in this order. */
#define SCRIPT                                                                              \
	"global number, text, counts, names, plain, linear, powers, stacks, stack\n"        \
	"probe begin { number++; text = \"a\"; counts[text, 1]++; names[1] = text\n"        \
	"  plain[text] <<< 1; linear <<< 1; powers[1] <<< 1\n"                              \
	"  stacks[ubacktrace(), text] <<< 1; stack = ubacktrace() }\n"                      \
	"probe end { println(number, text, counts[text, 1], names[1], @avg(plain[text]))\n" \
	"  print(@hist_linear(linear, -10, 100, 10)); print(@hist_log(powers[1]))\n"        \
	"  foreach ([s, t] in stacks) println(@sum(stacks[s, t])); print_ustack(stack) }\n"

/* A probe's series may have the name of a global's. */
#define EXPOSITION "tracectl_fuzzed_number 1\ntracectl_fuzzed_linear_min 1\n"

static const struct bundle *the_bundle(void)
{
	static struct translate_result result;
	const struct translate_request request = { .script = SCRIPT,
						   .script_size = strlen(SCRIPT) };
	const struct translate_host host = { .opener = &direct_opener,
					     .tapset_folder = "translator/tapset" };

	if (!result.bundle)
		require(!translate(&request, &host, &result), "%s", result.diagnostics.data);
	return result.bundle;
}

static void check_json(struct dump *dump)
{
	AUTO(buffer_release) struct buffer text = {};
	json_tokener *tokener = json_tokener_new();

	dump_write_json(dump, &text);
	json_tokener_set_flags(tokener, JSON_TOKENER_STRICT | JSON_TOKENER_VALIDATE_UTF8);

	json_object *parsed = json_tokener_parse_ex(tokener, text.data, (int)text.size + 1);
	require(parsed, "%s", text.data);
	json_object_put(parsed);
	json_tokener_free(tokener);
}

static void check_metrics(struct dump *dump)
{
	AUTO(metrics_release) struct metrics metrics = {};
	AUTO(buffer_release) struct buffer text = {};

	dump->exposition = EXPOSITION;
	dump_add_metrics(dump, SIZE_MAX, &metrics);
	metrics_write(&metrics, &text);
	require_valid_exposition(&text);
}

static void check_texts(struct dump *dump, enum dump_weight weight)
{
	AUTO(buffer_release) struct buffer text = {};

	dump_write_text(dump, &text);
	dump_select_all(dump, dump_is_profile);
	dump->weight = weight;
	dump_write_folded(dump, &text);
	dump_write_svg(dump, &text);
	require_printable(text.data, text.size, "\t\n");
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	AUTO(freep) void *records = xmemdup(data, size);
	AUTO(dump_release) struct dump dump;

	require(!dump_init(&dump, the_bundle()->image, the_bundle()->image_size,
			   &(struct dump_trace_info){ .name = "fuzzed" }, NULL));
	dump_select_all(&dump, NULL);
	if (dump_load(&dump, records, size, NULL))
		return 0;
	check_json(&dump);
	check_metrics(&dump);
	check_texts(&dump, size % 16 ? WEIGHT_SUM : WEIGHT_COUNT);
	return 0;
}
