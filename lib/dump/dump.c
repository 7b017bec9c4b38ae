// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/dump/dump.h"

#include "base/cleanup.h"
#include "base/nearest.h"
#include "base/printable.h"
#include "base/realtime.h"

#define LISTED_NAMES 20
#define GAPS_IN_CAVEATS 3

static bool is_key_name_taken(const struct dump_global *global, u32 key, const char *name)
{
	/* Labels that the metrics add, or that Prometheus does. */
	static const char *const reserved[] = { "",	    "trace", "value",	"le",
						"quantile", "job",   "instance" };

	for (size_t i = 0; i < ARRAY_SIZE(reserved); i++)
		if (!strcmp(name, reserved[i]))
			return true;
	while (key--)
		if (!strcmp(name, global->key_names[key]))
			return true;
	return false;
}

static void name_keys(struct dump *dump, struct dump_global *global, const char *note)
{
	char *rest = arena_strdup(&dump->arena, note);

	for (u32 i = 0; i < global->key_count; i++) {
		const char *name = metrics_name(&dump->arena, strsep(&rest, ",") ?: "");

		while (is_key_name_taken(global, i, name))
			name = arena_printf(&dump->arena, "%s%u", *name ? name : "key", i + 1);
		global->key_names[i] = name;
	}
}

static struct dump_global describe_global(struct dump *dump, const struct tc_image *image,
					  const struct tc_global *layout)
{
	struct dump_global global = {
		.layout = layout,
		.name = tc_image_text(image, layout->name),
		.keys = tc_image_text(image, layout->keys),
	};
	const char *note = tc_image_text(image, layout->name + strlen(global.name) + 1) ?: "";

	global.key_count = strlen(global.keys);
	global.is_of_library = *note == TC_NOTE_OF_LIBRARY;
	name_keys(dump, &global,
		  *note == TC_NOTE_OF_SCRIPT || global.is_of_library ? note + 1 : "");
	return global;
}

static void describe_gap(struct dump *dump, const struct dump_gap *gap)
{
	struct utc_text since = format_utc(gap->since_usec);
	struct utc_text until =
		gap->until_usec ? format_utc(gap->until_usec) : (struct utc_text){ "now" };

	if (gap->one_in)
		dump_add_caveat(dump, "Sampled, down to 1 event in %u, from %s until %s.",
				gap->one_in, since.text, until.text);
	else
		dump_add_caveat(dump, "Disarmed from %s until %s.", since.text, until.text);
}

static void describe_gaps(struct dump *dump)
{
	const struct tc_gaps *totals = &dump->info.slot.gaps;
	struct dump_gap gaps[TC_KEPT_GAPS];
	u32 count = trace_info_gaps(&dump->info, gaps);

	dump_add_caveat(
		dump,
		"The counts are too low: over its CPU budget, the trace was sampled for %.1f s and disarmed for %.1f s.",
		(double)totals->sampled_ns / 1e9, (double)totals->disarmed_ns / 1e9);
	for (u32 i = count - min_t(u32, count, GAPS_IN_CAVEATS); i < count; i++)
		describe_gap(dump, &gaps[i]);
}

static void describe_losses(struct dump *dump)
{
	const struct tc_slot_info *slot = &dump->info.slot;
	u64 lost = trace_info_lost(&dump->info);

	if (slot->gaps.count)
		describe_gaps(dump);
	else if (trace_info_is_sampled(&dump->info))
		dump_add_caveat(
			dump,
			"The counts are too low: hits in interrupts or of perf events were throttled.");
	if (slot->in_flight_drops)
		dump_add_caveat(
			dump,
			"What was in flight between probes was dropped %llu times, after missed events.",
			slot->in_flight_drops);
	if (slot->unpaired)
		dump_add_caveat(dump, "%llu values are left out, as their first event was missed.",
				slot->unpaired);
	if (lost)
		dump_add_caveat(dump, "%llu events did not run their handlers.", lost);
	if (slot->errors)
		dump_add_caveat(dump, "%llu handlers ended in an error.", slot->errors);
}

int dump_init(struct dump *dump, const void *image_data, size_t image_size,
	      const struct dump_trace_info *info, struct error *error)
{
	char why[256] = "its sections are damaged";
	struct tc_image image;

	*dump = (struct dump){ .info = *info };
	describe_losses(dump);
	if (tc_image_open(image_data, image_size, &image) ||
	    tc_image_verify(&image, why, sizeof(why)))
		return error_set(error, -EINVAL, "the script's image is malformed: %s", why);
	for (u32 i = 0; i < image.counts[TC_SECTION_GLOBALS]; i++)
		VEC_PUSH_IN(&dump->arena, &dump->globals,
			    describe_global(dump, &image, &image.globals[i]));
	return 0;
}

void dump_release(struct dump *dump)
{
	VEC_FOR_EACH(global, &dump->globals)
		VEC_FREE(&global->rows);
	table_release(&dump->stacks, NULL);
	arena_release(&dump->arena);
}

static int no_such_global(const struct dump *dump, const char *name, struct error *error)
{
	AUTO(buffer_release) struct buffer names = {};
	struct nearest nearest = { .wanted = name };
	u32 count = 0;

	VEC_FOR_EACH(global, &dump->globals) {
		if (global->is_of_library)
			continue;
		nearest_offer(&nearest, global->name);
		if (count++ < LISTED_NAMES)
			buffer_printf(&names, "%s%s", names.size ? ", " : "", global->name);
	}
	if (nearest.best)
		return error_set(error, -ENOENT,
				 "trace '%s' has no global '%s'; did you mean '%s'?",
				 dump->info.name, name, nearest.best);
	return error_set(error, -ENOENT, "trace '%s' has no global '%s'; it has %s%s",
			 dump->info.name, name, count ? names.data : "none",
			 count > LISTED_NAMES ? " and more" : "");
}

int dump_select_named(struct dump *dump, const char *name, struct error *error)
{
	struct dump_global *best = NULL;

	VEC_FOR_EACH(global, &dump->globals)
		if (!strcmp(global->name, name) && (!best || best->is_of_library))
			best = global;
	if (!best)
		return no_such_global(dump, name, error);
	best->is_selected = true;
	dump->is_of_one_global = true;
	return 0;
}

u32 dump_select_all(struct dump *dump, bool (*test)(const struct dump_global *global))
{
	u32 count = 0;

	VEC_FOR_EACH(global, &dump->globals) {
		global->is_selected = !global->is_of_library && (!test || test(global));
		count += global->is_selected;
	}
	return count;
}

bool dump_selected_set(const struct dump *dump, struct tc_global_set *ret)
{
	bool holds_stacks = false;

	*ret = (struct tc_global_set){};
	VEC_FOR_EACH(global, &dump->globals) {
		if (!global->is_selected)
			continue;
		tc_global_set_add(ret, global - dump->globals.items);
		holds_stacks |= dump_holds_stacks(global);
	}
	return holds_stacks;
}

/* Returns the size of a value at data, or 0 if it does not lie whole within size bytes. */
static size_t value_size(const struct tc_global *layout, char type, const void *data, size_t size)
{
	const struct tc_dump_stat *stat = data;
	size_t needed = sizeof(u64);

	if (type == 's')
		needed = ALIGN(strnlen(data, size) + 1, 8);
	if (type == 'a') {
		if (size < sizeof(*stat) ||
		    (u64)stat->first_bucket + stat->bucket_count > tc_histogram_buckets(layout))
			return 0;
		needed = sizeof(*stat) + stat->bucket_count * sizeof(u64);
	}
	return needed <= size ? needed : 0;
}

static struct dump_value decode_value(const struct dump *dump, char type, const void *data)
{
	static const struct tc_stack_data empty;
	struct dump_value value = { .type = type };

	if (type == 'l')
		memcpy(&value.number, data, sizeof(value.number));
	else if (type == 'k')
		value.stack = table_get(&dump->stacks, data, sizeof(u64)) ?: (const void *)&empty;
	else
		value.string = data;
	return value;
}

static bool decode_entry(const struct dump *dump, const struct dump_global *global,
			 const struct tc_dump_record *record, struct dump_entry *ret)
{
	const char *at = (const char *)(record + 1), *end = (const char *)record + record->size;

	for (u32 i = 0; i <= global->key_count; i++) {
		bool is_key = i < global->key_count;
		char type = (char)(is_key ? global->keys[i] : global->layout->type);
		size_t size = value_size(global->layout, type, at, end - at);

		if (!size)
			return false;
		*(is_key ? &ret->keys[i] : &ret->value) = decode_value(dump, type, at);
		at += size;
	}
	return true;
}

struct dump_entry dump_entry_of(const struct dump *dump, const struct dump_global *global,
				const struct dump_row *row)
{
	struct dump_entry entry = {};

	decode_entry(dump, global, row->record, &entry);
	return entry;
}

static bool take_entry(struct dump *dump, struct dump_global *global,
		       const struct tc_dump_record *record)
{
	struct dump_row row = { .record = record };
	struct dump_entry entry;

	if (!decode_entry(dump, global, record, &entry))
		return false;
	if (entry.value.type == 'l')
		row.sort_key = entry.value.number;
	else if (entry.value.type == 'a')
		row.sort_key = entry.value.stat->count;
	VEC_PUSH(&global->rows, row);
	return true;
}

static bool take_stack(struct dump *dump, const struct tc_dump_stack *stack)
{
	size_t offset = offsetof(struct tc_dump_stack, data);

	if (stack->header.size < offset ||
	    !stack_data_check(&stack->data, stack->header.size - offset))
		return false;
	table_put(&dump->stacks, &stack->id, sizeof(stack->id), (void *)&stack->data);
	return true;
}

static bool take_record(struct dump *dump, const struct tc_dump_record *record)
{
	if (record->type == TC_DUMP_STACK)
		return take_stack(dump, (const struct tc_dump_stack *)record);
	if (record->global >= dump->globals.count)
		return false;

	struct dump_global *global = &dump->globals.items[record->global];
	global->is_at_once |= record->type == TC_DUMP_AT_ONCE;
	return record->type != TC_DUMP_ENTRY || take_entry(dump, global, record);
}

static int compare_rows(const void *first, const void *second)
{
	const struct dump_row *a = first, *b = second;

	if (a->sort_key != b->sort_key)
		return a->sort_key > b->sort_key ? -1 : 1;
	return (a->record < b->record) - (a->record > b->record);
}

int dump_load(struct dump *dump, const void *records, size_t size, struct error *error)
{
	for (size_t at = 0; at < size;) {
		const struct tc_dump_record *record = (const void *)((const char *)records + at);

		if (size - at < sizeof(*record) || !record->size || record->size % 8 ||
		    record->size > size - at || !take_record(dump, record))
			return error_set(error, -EBADMSG,
					 "the module's copy of the globals is damaged at byte %zu",
					 at);
		at += record->size;
	}
	VEC_FOR_EACH(global, &dump->globals)
		if (global->rows.count)
			qsort(global->rows.items, global->rows.count, sizeof(struct dump_row),
			      compare_rows);
	return 0;
}

void dump_add_caveat(struct dump *dump, const char *format, ...)
{
	AUTO(buffer_release) struct buffer printable = {};
	va_list args;

	va_start(args, format);
	AUTO(freep) char *text = xvasprintf(format, args);
	va_end(args);
	buffer_add_printable(&printable, text, strlen(text), "");
	VEC_PUSH_IN(&dump->arena, &dump->caveats,
		    arena_strdup(&dump->arena, buffer_text(&printable)));
}

static struct bucket_range log_range(int power)
{
	u64 least = power ? 1ULL << (abs(power) - 1) : 0, most = power ? 2 * least - 1 : 0;

	if (power >= 0)
		return (struct bucket_range){ (s64)least, (s64)most };
	return (struct bucket_range){ most > S64_MAX ? S64_MIN : -(s64)most, (s64)-least };
}

struct bucket_range dump_bucket_range(const struct tc_global *layout, u32 bucket)
{
	__int128 low = layout->low + (__int128)layout->step * ((s64)bucket - 1);
	__int128 high = low + layout->step - 1;

	if (layout->histogram == TC_HISTOGRAM_LOG)
		return log_range((int)bucket - TC_LOG_BUCKETS / 2);
	if (bucket == tc_histogram_buckets(layout) - 1)
		high = S64_MAX;
	return (struct bucket_range){ bucket ? (s64)min_t(__int128, low, S64_MAX) : S64_MIN,
				      (s64)min_t(__int128, high, S64_MAX) };
}
