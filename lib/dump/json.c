// SPDX-License-Identifier: GPL-2.0-or-later
/* A dump as JSON. It is written as it goes: a tree of a million entries would take a gigabyte. */
#include "base/cleanup.h"
#include "base/json_string.h"
#include "lib/dump/formats.h"
#include "lib/symbolizer/stack_id.h"
#include "lib/symbolizer/stack_json.h"
#include "lib/symbolizer/stack_text.h"

static void put_strings(struct buffer *to, const char *const *texts, size_t count)
{
	buffer_add_text(to, "[");
	for (size_t i = 0; i < count; i++) {
		buffer_add_text(to, i ? "," : "");
		json_add_string(to, texts[i]);
	}
	buffer_add_text(to, "]");
}

/* An array with a string for each line. */
static void put_lines(struct buffer *to, const char *text, size_t size)
{
	buffer_add_text(to, "[");
	for (size_t at = 0; at < size;) {
		const char *newline = memchr(text + at, '\n', size - at);
		size_t end = newline ? (size_t)(newline - text) : size;

		buffer_add_text(to, at ? "," : "");
		json_add_text(to, text + at, end - at);
		at = end + 1;
	}
	buffer_add_text(to, "]");
}

/* Each frame as print_backtrace() shows it, without the space in front. */
static void put_frame_texts(struct buffer *to, const struct symbolized_stack *stack)
{
	AUTO(buffer_release) struct buffer text = {};

	buffer_add_text(to, "[");
	for (u32 i = 0; i < stack->depth; i++) {
		buffer_truncate(&text, 0);
		frame_text_add(&text, &stack->frames[i].name, TC_STYLE_FULL);
		buffer_add_text(to, i ? "," : "");
		json_add_text(to, text.data + 1, text.size - 1);
	}
	buffer_add_text(to, "]");
}

static void put_stack(struct dump *dump, struct buffer *to, const struct tc_stack_data *data)
{
	AUTO(arena_release) struct arena arena = {};
	struct symbolized_stack *stack =
		symbolize(&dump->symbolizer, data, SYMBOLIZE_SOURCE, &arena);

	buffer_printf(to, "{\"StackId\":\"%016llx\",\"End\":\"%s\",%s\"Frames\":", stack_id(stack),
		      stack_end_name(stack->end), stack->is_relative ? "\"Relative\":true," : "");
	put_frame_texts(to, stack);
	buffer_add_text(to, ",\"FrameDetails\":");
	stack_json_add_frames(to, stack);
	buffer_add_text(to, "}");
}

static void put_buckets(struct buffer *to, const struct tc_global *layout,
			const struct tc_dump_stat *stat)
{
	const char *separator = "";

	buffer_add_text(to, ",\"Buckets\":[");
	for (u32 i = 0; i < stat->bucket_count; i++) {
		struct bucket_range range = dump_bucket_range(layout, stat->first_bucket + i);

		if (!stat->buckets[i])
			continue;
		buffer_printf(to, "%s{\"Low\":%lld,\"High\":%lld,\"Count\":%llu}", separator,
			      range.low, range.high, stat->buckets[i]);
		separator = ",";
	}
	buffer_add_text(to, "]");
}

static void put_stat(struct buffer *to, const struct tc_global *layout,
		     const struct tc_dump_stat *stat)
{
	buffer_printf(to, "{\"Count\":%lld,\"Sum\":%lld", stat->count, stat->sum);
	if (stat->count)
		buffer_printf(to, ",\"Min\":%lld,\"Max\":%lld,\"Avg\":%lld", stat->min, stat->max,
			      stat->sum / stat->count);
	if (stat->count && layout->flags & TC_GLOBAL_VARIANCE)
		buffer_printf(to, ",\"Variance\":%lld", stat->variance);
	if (layout->histogram)
		put_buckets(to, layout, stat);
	buffer_add_text(to, "}");
}

static void put_value(struct dump *dump, struct buffer *to, const struct dump_global *global,
		      struct dump_value value)
{
	if (value.type == 'l')
		buffer_printf(to, "%lld", value.number);
	else if (value.type == 's')
		json_add_string(to, value.string);
	else if (value.type == 'k')
		put_stack(dump, to, value.stack);
	else
		put_stat(to, global->layout, value.stat);
}

static void put_entries(struct dump *dump, struct buffer *to, const struct dump_global *global)
{
	buffer_add_text(to, ",\"KeyNames\":");
	put_strings(to, global->key_names, global->key_count);
	buffer_add_text(to, ",\"Entries\":[");
	VEC_FOR_EACH(row, &global->rows) {
		struct dump_entry entry = dump_entry_of(dump, global, row);

		buffer_add_text(to,
				row == global->rows.items ? "\n  {\"Keys\":" : ",\n  {\"Keys\":");
		for (u32 i = 0; i < global->key_count; i++) {
			buffer_add_text(to, i ? "," : "[");
			put_value(dump, to, global, entry.keys[i]);
		}
		buffer_add_text(to, "],\"Value\":");
		put_value(dump, to, global, entry.value);
		buffer_add_text(to, "}");
	}
	buffer_add_text(to, "]");
}

static const char *type_name(char type)
{
	return type == 'l' ? "long" : type == 's' ? "string" : type == 'k' ? "stack" : "aggregate";
}

static void put_global(struct dump *dump, struct buffer *to, const struct dump_global *global)
{
	json_add_string(to, global->name);
	buffer_printf(to, ":{\"Type\":\"%s\",\"AtOnce\":%s", type_name((char)global->layout->type),
		      global->is_at_once ? "true" : "false");
	if (global->key_count) {
		put_entries(dump, to, global);
	} else if (global->rows.count) {
		buffer_add_text(to, ",\"Value\":");
		put_value(dump, to, global, dump_entry_of(dump, global, global->rows.items).value);
	}
	buffer_add_text(to, "}");
}

static void put_gaps(struct buffer *to, const struct dump_trace_info *info)
{
	struct dump_gap gaps[TC_KEPT_GAPS];
	u32 count = trace_info_gaps(info, gaps);

	buffer_add_text(to, ",\"Gaps\":[");
	for (u32 i = 0; i < count; i++)
		buffer_printf(to, "%s{\"SinceUSec\":%llu,\"UntilUSec\":%llu,\"SampleOneIn\":%u}",
			      i ? "," : "", gaps[i].since_usec, gaps[i].until_usec, gaps[i].one_in);
	buffer_add_text(to, "]");
}

static void put_probes(struct buffer *to, const struct dump_trace_info *info)
{
	buffer_add_text(to, ",\"Probes\":[");
	for (size_t i = 0; i < info->probe_count; i++) {
		const struct tc_probe_stats *probe = &info->probes[i];
		u64 events = probe->handled;

		buffer_add_text(to, i ? ",{\"Name\":" : "{\"Name\":");
		json_add_string(to, probe->name);
		for (int loss = 0; loss < TC_LOSS_COUNT; loss++) {
			buffer_printf(to, ",\"%s\":%llu", loss_names[loss].key, probe->lost[loss]);
			events += probe->lost[loss];
		}
		buffer_printf(to, ",\"Handled\":%llu,\"Events\":%llu}", probe->handled, events);
	}
	buffer_add_text(to, "]");
}

void dump_write_json(struct dump *dump, struct buffer *to)
{
	const struct dump_trace_info *info = &dump->info;
	const char *separator = "\n ";

	buffer_add_text(to, "{\"Name\":");
	json_add_string(to, info->name);
	buffer_printf(to,
		      ",\"TimeUSec\":%llu,\"Hits\":%llu,\"Lost\":%llu,\"Errors\":%llu,"
		      "\"Sampled\":%s,\"Caveats\":",
		      info->time_usec, info->slot.hits, trace_info_lost(info), info->slot.errors,
		      trace_info_is_sampled(info) ? "true" : "false");
	put_strings(to, dump->caveats.items, dump->caveats.count);
	put_gaps(to, info);
	put_probes(to, info);
	if (dump->recorded) {
		buffer_add_text(to, ",\"Recorded\":");
		put_lines(to, dump->recorded->data, dump->recorded->size);
	}
	buffer_add_text(to, ",\"Globals\":{");
	VEC_FOR_EACH(global, &dump->globals) {
		if (!global->is_selected)
			continue;
		buffer_add_text(to, MOVE_OUT(separator, ",\n "));
		put_global(dump, to, global);
	}
	buffer_add_text(to, "}}\n");
}
