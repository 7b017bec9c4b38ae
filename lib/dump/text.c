// SPDX-License-Identifier: GPL-2.0-or-later
/* A dump for people, in the shape in which a script's unread globals are printed at its end. */
#include "base/cleanup.h"
#include "base/printable.h"
#include "lib/dump/formats.h"
#include "lib/symbolizer/stack_text.h"

#define BAR_WIDTH 40

static void put_string(struct buffer *to, const char *text)
{
	buffer_add_text(to, "\"");
	while (*text) {
		size_t plain = strcspn(text, "\"\\");

		buffer_add_printable(to, text, plain, "");
		text += plain;
		if (*text)
			buffer_printf(to, "\\%c", *text++);
	}
	buffer_add_text(to, "\"");
}

static void put_value(struct buffer *to, struct dump_value value)
{
	if (value.type == 'l')
		buffer_printf(to, "%lld", value.number);
	else if (value.type == 's')
		put_string(to, value.string);
	else
		buffer_add_text(to, "<stack>");
}

static void put_stat(struct buffer *to, const struct tc_global *layout,
		     const struct tc_dump_stat *stat)
{
	buffer_printf(to, " @count=%lld", stat->count);
	if (!stat->count)
		return;
	buffer_printf(to, " @min=%lld @max=%lld @sum=%lld @avg=%lld", stat->min, stat->max,
		      stat->sum, stat->sum / stat->count);
	if (layout->flags & TC_GLOBAL_VARIANCE)
		buffer_printf(to, " @variance=%lld", stat->variance);
}

static void put_bucket(struct buffer *to, struct bucket_range range, u64 count, u64 most)
{
	static const char bar[BAR_WIDTH + 1] = "@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@";
	char label[48];

	if (range.low == S64_MIN)
		snprintf(label, sizeof(label), "<= %lld", range.high);
	else if (range.high == S64_MAX)
		snprintf(label, sizeof(label), ">= %lld", range.low);
	else if (range.low == range.high)
		snprintf(label, sizeof(label), "%lld", range.low);
	else
		snprintf(label, sizeof(label), "%lld .. %lld", range.low, range.high);
	buffer_printf(to, " %24s |%-*.*s %llu\n", label, BAR_WIDTH,
		      (int)((double)count * BAR_WIDTH / (double)most), bar, count);
}

/* Of a run of empty buckets, only the first is shown. */
static void put_histogram(struct buffer *to, const struct tc_global *layout,
			  const struct tc_dump_stat *stat)
{
	u64 most = 1;

	for (u32 i = 0; i < stat->bucket_count; i++)
		most = max_t(u64, most, stat->buckets[i]);
	for (u32 i = 0; i < stat->bucket_count; i++)
		if (stat->buckets[i] || (i && stat->buckets[i - 1]))
			put_bucket(to, dump_bucket_range(layout, stat->first_bucket + i),
				   stat->buckets[i], most);
}

static void put_frames(struct dump *dump, struct buffer *to, struct dump_value value)
{
	AUTO(arena_release) struct arena arena = {};
	struct stack_text text;

	if (value.type != 'k')
		return;
	text = stack_text(symbolize(&dump->symbolizer, value.stack, SYMBOLIZE_FUNCTIONS, &arena),
			  TC_STYLE_FULL, STACK_TEXT_REMARKS);
	buffer_add_printable(to, text.data, text.size, "\n");
}

static void put_entry(struct dump *dump, struct buffer *to, const struct dump_global *global,
		      const struct dump_entry *entry)
{
	buffer_add_printable(to, global->name, strlen(global->name), "");
	for (u32 i = 0; i < global->key_count; i++) {
		buffer_add_text(to, i ? "," : "[");
		put_value(to, entry->keys[i]);
	}
	buffer_add_text(to, global->key_count ? "]" : "");
	if (entry->value.type == 'a') {
		put_stat(to, global->layout, entry->value.stat);
		buffer_add_text(to, "\n");
		put_histogram(to, global->layout, entry->value.stat);
	} else {
		buffer_add_text(to, "=");
		put_value(to, entry->value);
		buffer_add_text(to, "\n");
	}

	for (u32 i = 0; i < global->key_count; i++)
		put_frames(dump, to, entry->keys[i]);
	put_frames(dump, to, entry->value);
}

void dump_write_text(struct dump *dump, struct buffer *to)
{
	const struct buffer *recorded = dump->recorded;

	VEC_FOR_EACH(caveat, &dump->caveats)
		buffer_printf(to, "# %s\n", *caveat);
	if (recorded && recorded->size) {
		buffer_add_printable(to, recorded->data, recorded->size, "\t\n");
		buffer_add_text(to, recorded->data[recorded->size - 1] == '\n' ? "" : "\n");
	}
	VEC_FOR_EACH(global, &dump->globals) {
		if (global->is_selected && !global->rows.count)
			buffer_printf(to, "# %s is empty\n", global->name);
		VEC_FOR_EACH(row, &global->rows) {
			struct dump_entry entry = dump_entry_of(dump, global, row);

			put_entry(dump, to, global, &entry);
		}
	}
}
