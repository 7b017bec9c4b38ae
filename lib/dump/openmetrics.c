// SPDX-License-Identifier: GPL-2.0-or-later
/* Globals as metrics: a family for each, and a series for each element. */
#include "lib/dump/openmetrics.h"

#include "base/cleanup.h"
#include "lib/dump/formats.h"
#include "lib/dump/profile.h"

struct series {
	const char *labels;
	struct tc_dump_stat *stat; /* an aggregate's */
	s64 number;
};

/* One global's series. */
struct global_series {
	struct dump *dump;
	const struct dump_global *global;
	struct metrics *metrics;
	struct arena arena;
	VEC(struct series) series;
	const char *name;
	u32 first_bucket, end_bucket; /* of those that any series uses */
	bool has_negative_sample;
};

static void add_stack(const struct dump *dump, const struct tc_stack_data *stack, struct buffer *to)
{
	AUTO(profile_release) struct profile profile;

	profile_from_stack(dump, stack, &profile);
	profile_path_fold(profile.paths.items, to);
}

static void add_label(struct global_series *set, struct buffer *labels, const char *name,
		      struct dump_value value)
{
	AUTO(buffer_release) struct buffer text = {};

	/* The names of keys are in lower case, so this one is free. */
	if (set->metrics->is_sampled && !strcmp(name, "sampled"))
		name = "Sampled";
	if (value.type == 'l')
		buffer_printf(&text, "%lld", value.number);
	else if (value.type == 'k')
		add_stack(set->dump, value.stack, &text);
	metrics_add_label(labels, name, value.type == 's' ? value.string : buffer_text(&text));
}

static void note_range(struct global_series *set, const struct tc_dump_stat *stat)
{
	set->has_negative_sample |= stat->count && (stat->min < 0 || stat->sum < 0);
	if (!stat->bucket_count)
		return;
	set->first_bucket = min_t(u32, set->first_bucket, stat->first_bucket);
	set->end_bucket = max_t(u32, set->end_bucket, stat->first_bucket + stat->bucket_count);
}

/* A string or a stack cannot be a sample, so it is one more label of a series that is 1. */
static struct series series_of(struct global_series *set, const struct dump_entry *entry)
{
	AUTO(buffer_release) struct buffer labels = {};
	struct series series = { .number = 1 };

	metrics_add_trace_labels(set->metrics, &labels, set->dump->info.name);
	for (u32 i = 0; i < set->global->key_count; i++)
		add_label(set, &labels, set->global->key_names[i], entry->keys[i]);
	if (entry->value.type == 'a') {
		series.stat = (struct tc_dump_stat *)entry->value.stat;
		note_range(set, series.stat);
	} else if (entry->value.type == 'l') {
		series.number = entry->value.number;
	} else {
		add_label(set, &labels, "value", entry->value);
	}
	series.labels = arena_strdup(&set->arena, labels.data);
	return series;
}

static u64 bucket_of(const struct tc_dump_stat *stat, u32 bucket)
{
	u32 at = bucket - stat->first_bucket;

	return at < stat->bucket_count ? stat->buckets[at] : 0;
}

static struct tc_dump_stat *add_stats(struct global_series *set, const struct tc_dump_stat *a,
				      const struct tc_dump_stat *b)
{
	u32 count = set->end_bucket ? set->end_bucket - set->first_bucket : 0;
	struct tc_dump_stat *both = arena_alloc(&set->arena, sizeof(*both) + count * sizeof(u64));

	both->count = (s64)((u64)a->count + b->count);
	both->sum = (s64)((u64)a->sum + b->sum);
	both->min = min_t(s64, a->min, b->min);
	both->max = max_t(s64, a->max, b->max);
	both->first_bucket = set->first_bucket;
	both->bucket_count = count;
	for (u32 i = 0; i < count; i++)
		both->buckets[i] =
			bucket_of(a, both->first_bucket + i) + bucket_of(b, both->first_bucket + i);
	return both;
}

static int compare_series(const void *a, const void *b)
{
	return strcmp(((const struct series *)a)->labels, ((const struct series *)b)->labels);
}

/* Different stacks and strings can read the same, and one repeated series spoils a whole scrape. */
static void merge_equal(struct global_series *set)
{
	struct series *last = set->series.items, *end = last + set->series.count;

	qsort(last, set->series.count, sizeof(*last), compare_series);
	for (const struct series *next = last + 1; next < end; next++) {
		if (compare_series(last, next))
			*++last = *next;
		else if (last->stat)
			last->stat = add_stats(set, last->stat, next->stat);
		else
			last->number = (s64)((u64)last->number + next->number);
	}
	set->series.count = last + 1 - set->series.items;
}

/* NULL if the name clashes, as with one that the trace's own prometheus probe has used. */
static struct metric_family *family_of(struct global_series *set, const char *suffix,
				       enum metric_type type, const char *what)
{
	struct metric_family *family = metrics_family(
		set->metrics, arena_printf(&set->arena, "%s%s", set->name, suffix), type,
		arena_printf(&set->arena, "%s global %s.", what,
			     metrics_name(&set->arena, set->global->name)));
	const char *trace = family ? family->exposed_by : NULL;

	return trace && !strcmp(trace, set->dump->info.name) ? NULL : family;
}

static void add_buckets(const struct global_series *set, struct metric_family *family,
			const char *suffix, const struct series *series)
{
	AUTO(buffer_release) struct buffer labels = {};
	u64 count = 0;

	for (u32 i = set->first_bucket; i < set->end_bucket; i++) {
		s64 high = dump_bucket_range(set->global->layout, i).high;

		count += bucket_of(series->stat, i);
		buffer_truncate(&labels, 0);
		buffer_printf(&labels, "%s,le=\"%lld\"", series->labels, high);
		if (high != S64_MAX)
			metrics_add(family, suffix, labels.data, "%llu", count);
	}
	buffer_truncate(&labels, 0);
	buffer_printf(&labels, "%s,le=\"+Inf\"", series->labels);
	metrics_add(family, suffix, labels.data, "%lld", series->stat->count);
}

/* The families of an aggregate. The first three are one, unless it cannot have a type. */
enum part { BUCKET, COUNT, SUM, MIN, MAX, PART_COUNT };

static const struct {
	const char *suffix, *what;
} parts[PART_COUNT] = {
	{ "_bucket", "The samples up to a bound in the" },
	{ "_count", "The number of samples in the" },
	{ "_sum", "The sum of the samples in the" },
	{ "_min", "The least sample in the" },
	{ "_max", "The greatest sample in the" },
};

/* In OpenMetrics, the sum of a summary or a histogram must never fall. */
static bool find_families(struct global_series *set, struct metric_family *families[PART_COUNT])
{
	enum metric_type type = set->global->layout->histogram ? METRIC_HISTOGRAM : METRIC_SUMMARY;

	for (int i = 0; i < PART_COUNT; i++) {
		if (i <= SUM && !set->has_negative_sample)
			families[i] = family_of(set, "", type, "The samples in the");
		else
			families[i] =
				family_of(set, parts[i].suffix,
					  i <= SUM ? METRIC_UNTYPED : METRIC_GAUGE, parts[i].what);
		if (!families[i])
			return false;
	}
	return true;
}

static bool add_aggregates(struct global_series *set)
{
	struct metric_family *families[PART_COUNT];

	if (!find_families(set, families))
		return false;
	VEC_FOR_EACH(series, &set->series) {
		const struct tc_dump_stat *stat = series->stat;
		const s64 values[PART_COUNT] = { 0, stat->count, stat->sum, stat->min, stat->max };

		for (int i = 0; i <= (stat->count ? MAX : SUM); i++) {
			const char *suffix =
				i <= SUM && !set->has_negative_sample ? parts[i].suffix : "";

			if (i != BUCKET)
				metrics_add(families[i], suffix, series->labels, "%lld", values[i]);
			else if (set->global->layout->histogram)
				add_buckets(set, families[i], suffix, series);
		}
	}
	return true;
}

/* Only the script knows whether a long is a counter or a gauge. */
static bool add_plain(struct global_series *set)
{
	struct metric_family *family =
		set->global->layout->type == 'l' ?
			family_of(set, "", METRIC_UNTYPED, "The") :
			family_of(set, "_info", METRIC_GAUGE, "The text of the");

	if (!family)
		return false;
	VEC_FOR_EACH(series, &set->series)
		metrics_add(family, "", series->labels, "%lld", series->number);
	return true;
}

static void global_series_release(struct global_series *set)
{
	VEC_FREE(&set->series);
	arena_release(&set->arena);
}

/* Two globals can have one name here: a_b and aB. Returns how many entries were added. */
static size_t add_global(struct dump *dump, const struct dump_global *global, size_t count,
			 struct table *names, struct metrics *to)
{
	AUTO(global_series_release)
	struct global_series set = {
		.dump = dump, .global = global, .metrics = to, .first_bucket = U32_MAX
	};

	set.name = metrics_name(&set.arena, arena_printf(&set.arena, "tracectl_%s_%s",
							 dump->info.name, global->name));
	if (table_put_name(names, set.name, dump))
		return 0;
	for (size_t i = 0; i < count; i++) {
		struct dump_entry entry = dump_entry_of(dump, global, &global->rows.items[i]);

		VEC_PUSH(&set.series, series_of(&set, &entry));
	}
	merge_equal(&set);
	return (global->layout->type == 'a' ? add_aggregates(&set) : add_plain(&set)) ? count : 0;
}

u64 dump_add_metrics(struct dump *dump, size_t max_entries, struct metrics *to)
{
	struct table names = {};
	u64 left_out = 0;

	to->is_sampled = trace_info_is_sampled(&dump->info);
	if (dump->exposition)
		left_out = metrics_add_exposition(to, dump->info.name, dump->exposition);
	VEC_FOR_EACH(global, &dump->globals) {
		size_t count = min_t(size_t, global->rows.count, max_entries);

		if (count)
			left_out +=
				global->rows.count - add_global(dump, global, count, &names, to);
	}
	table_release(&names, NULL);
	return left_out;
}

void dump_write_openmetrics(struct dump *dump, struct buffer *to)
{
	AUTO(metrics_release) struct metrics metrics = { .is_only_openmetrics = true };
	u64 left_out = dump_add_metrics(dump, SIZE_MAX, &metrics);

	if (left_out)
		dump_add_caveat(
			dump,
			"%llu lines or entries are left out: they are not valid metrics, or clash with others.",
			left_out);
	trace_info_add_metrics(&dump->info, &metrics);
	if (!dump->is_of_one_global)
		trace_info_add_probe_metrics(&dump->info, &metrics);
	metrics_write(&metrics, to);
}
