// SPDX-License-Identifier: GPL-2.0-or-later
/* Lookups in a table that the module's check accepts stay inside it, and end. */
#include "runtime/tables/lines.h"
#include "runtime/tables/symbols.h"
#include "runtime/tables/unwind.h"
#include "tests/fuzz/support/fuzz.h"

static void look_up_rule(const void *table, u32 address)
{
	const struct tc_unwind_table *unwind = table;
	const struct tc_rule *rule = tc_unwind_find(unwind, address);

	require((size_t)(rule - unwind->rules) < unwind->rule_count);
	require(rule->cfa_kind < TC_CFA_KIND_COUNT && rule->ra_kind < TC_SAVE_KIND_COUNT);
}

static void look_up_symbol(const void *table, u32 address)
{
	const struct tc_symbol *symbol = tc_symbol_find(table, address);

	if (symbol)
		touch_text(tc_symbol_name(table, symbol));
}

static void look_up_lines(const void *table, u32 address)
{
	u32 depth = 0;

	for (const struct tc_line *line = tc_line_find(table, address); line;
	     line = tc_line_caller(table, line)) {
		require(depth++ <= TC_MAX_INLINE_DEPTH);
		touch_text(tc_line_file(table, line));
		touch_text(tc_line_function(table, line));
	}
}

static const struct {
	const char *(*check)(const void *data, size_t size);
	void (*look_up)(const void *table, u32 address);
} kinds[] = {
	{ tc_unwind_table_check, look_up_rule },
	{ tc_symbol_table_check, look_up_symbol },
	{ tc_line_table_check, look_up_lines },
};

/* The addresses that matter are those in the table, and those that count from its base. */
static void look_up_all(const u32 *words, size_t count, void (*look_up)(const void *, u32))
{
	u32 base = words[offsetof(struct tc_unwind_table, base) / sizeof(u32)];

	for (u32 i = 0; i < count; i++) {
		look_up(words, words[i]);
		look_up(words, words[i] - 1);
		look_up(words, base + words[i]);
		look_up(words, base + (u16)words[i]);
		look_up(words, base + 16 * i);
	}
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	AUTO(freep) u32 *table = xmemdup(data, size);

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (!kinds[i].check(table, size))
			look_up_all(table, size / sizeof(u32), kinds[i].look_up);
	return 0;
}
