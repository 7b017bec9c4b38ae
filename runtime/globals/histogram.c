// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtime/globals/histogram.h"

#include "runtime/exec/output.h"
#include "runtime/exec/run.h"
#include "runtime/globals/aggregate.h"

#define DEFAULT_BAR_WIDTH 50
#define DEFAULT_ELISION 2
#define MARGIN 2 /* empty buckets before the first that is not, and after the last */
#define LABEL_SIZE 24
#define ROW_COST 2200
#define BUCKET_COST 30
#define ROW_SIZE (2 * LABEL_SIZE + TC_MAX_BAR_WIDTH + 8)

struct chart {
	struct tc_lane *lane;
	const struct tc_variable *variable;
	const u64 *counts;
	struct tc_sink *string; /* NULL for the output */
	int first, last;	/* the buckets that are shown */
	u64 per_mark;
	int label_width, bar_width, count_width;
	int elision; /* as in struct tc_histogram_style */
};

static u64 bucket_count(struct tc_parts parts, int bucket)
{
	const struct tc_stat *stat;
	u64 count = 0;

	while ((stat = tc_parts_next(&parts)))
		count += stat->buckets[bucket];
	return count;
}

static bool is_logarithmic(const struct tc_variable *variable)
{
	return variable->global->histogram == TC_HISTOGRAM_LOG;
}

static bool refuse_empty(struct tc_lane *lane, struct tc_parts parts)
{
	return tc_parts_refuse_empty(lane, parts,
				     is_logarithmic(parts.variable) ? "hist_log" : "hist_linear");
}

s64 tc_histogram_bucket(struct tc_lane *lane, struct tc_variable *variable, s64 bucket)
{
	struct tc_parts parts = tc_parts_of(lane, variable);

	if (refuse_empty(lane, parts))
		return 0;
	if ((u64)bucket >= variable->buckets) {
		tc_raise(&lane->context, "histogram index %lld is out of range: it has %u buckets",
			 bucket, variable->buckets);
		return 0;
	}
	return bucket_count(parts, bucket);
}

/* Returns its length. */
static int write_label(const struct tc_variable *variable, int bucket, char label[LABEL_SIZE])
{
	const struct tc_global *global = variable->global;
	int power = bucket - TC_LOG_BUCKETS / 2, overflow = variable->buckets - 1;
	const char *prefix = "";
	u64 value;

	if (is_logarithmic(variable)) {
		value = power > 0 ? 1ULL << (power - 1) : power < 0 ? -(1ULL << (-power - 1)) : 0;
	} else {
		prefix = bucket == 0 ? "<" : bucket == overflow ? ">" : "";
		bucket += (bucket == 0) - (bucket == overflow);
		value = global->low + (u64)global->step * (bucket - 1);
	}
	return snprintf(label, LABEL_SIZE, "%s%lld", prefix, (s64)value);
}

/* Empty buckets are not shown beyond a linear histogram's range, nor below a logarithmic 0. */
static void add_margins(struct chart *chart)
{
	const struct tc_variable *variable = chart->variable;
	int lowest = 1, highest = variable->buckets - 2;

	if (is_logarithmic(variable)) {
		lowest = chart->first >= TC_LOG_BUCKETS / 2 ? TC_LOG_BUCKETS / 2 : 0;
		highest = TC_LOG_BUCKETS - 1;
	}
	if (chart->first > lowest)
		chart->first = max_t(int, chart->first - MARGIN, lowest);
	if (chart->last < highest)
		chart->last = min_t(int, chart->last + MARGIN, highest);
}

static void lay_out(struct chart *chart)
{
	const struct tc_variable *variable = chart->variable;
	const struct tc_histogram_style *style = &variable->global->style;
	char label[LABEL_SIZE];
	u64 largest = 0;

	for (int bucket = 0; bucket < (int)variable->buckets; bucket++) {
		u64 count = chart->counts[bucket];

		if (!count)
			continue;
		if (!largest)
			chart->first = bucket;
		chart->last = bucket;
		largest = max_t(u64, largest, count);
	}
	add_margins(chart);

	chart->bar_width = style->bar_width ?: DEFAULT_BAR_WIDTH;
	chart->elision = style->has_elision ? style->elision : DEFAULT_ELISION;
	chart->per_mark = (largest - 1) / chart->bar_width + 1;
	chart->count_width = snprintf(label, sizeof(label), "%llu", largest);
	chart->label_width = strlen("value");
	/*
	 * Labels grow away from 0, but for a linear histogram's two that have a sign of their own.
	 */
	for (int i = 0; i < 4; i++) {
		int bucket = i < 2 ? min_t(int, chart->first + i, chart->last) :
				     max_t(int, chart->last - (i - 2), chart->first);

		chart->label_width =
			max_t(int, chart->label_width, write_label(variable, bucket, label));
	}
}

static void put_text(struct chart *chart, const char *text, size_t length)
{
	if (chart->string)
		tc_sink_add(chart->string, text, length);
	else
		tc_output_text(&chart->lane->context, text, length);
}

static void put_row(struct chart *chart, const char *label, char mark, u32 marks, const char *count)
{
	char row[ROW_SIZE];
	int length = snprintf(row, sizeof(row), "%*s |%*s %s\n", chart->label_width, label,
			      chart->bar_width, "", count);

	memset(row + chart->label_width + 2, mark, marks);
	put_text(chart, row, length);
	if (chart->lane->context.may_sleep)
		tc_charge(chart->lane, ROW_COST);
}

static bool is_elided(const struct chart *chart, int bucket)
{
	int last = min_t(int, bucket + chart->elision, chart->last);

	for (int near = max_t(int, bucket - chart->elision, chart->first); near <= last; near++)
		if (chart->counts[near])
			return false;
	return chart->elision >= 0;
}

static void draw(struct chart *chart)
{
	char label[LABEL_SIZE + 4], digits[LABEL_SIZE];
	bool eliding = false;

	put_row(chart, "value", '-', chart->bar_width, "count");
	for (int bucket = chart->first; bucket <= chart->last; bucket++) {
		u64 count = chart->counts[bucket];
		bool was_eliding = eliding;

		tc_pause_if_due(chart->lane);
		eliding = is_elided(chart, bucket);
		if (eliding)
			continue;
		if (was_eliding)
			put_text(chart, label,
				 snprintf(label, sizeof(label), "%*s ~\n", chart->label_width, ""));
		write_label(chart->variable, bucket, label);
		snprintf(digits, sizeof(digits), "%*llu", chart->count_width, count);
		put_row(chart, label, '@', count / chart->per_mark, digits);
	}
	put_text(chart, "\n", 1);
}

/* Returns false if the lane has failed. */
static bool add_up(struct tc_lane *lane, struct tc_parts parts)
{
	u32 buckets = parts.variable->buckets;
	const struct tc_stat *stat;

	memset(lane->buckets, 0, buckets * sizeof(u64));
	while ((stat = tc_parts_next(&parts))) {
		if (!tc_spend(lane, 6 * buckets))
			return false;
		for (u32 i = 0; i < buckets; i++)
			lane->buckets[i] += stat->buckets[i];
	}
	return true;
}

static u32 count_rows(const struct chart *chart)
{
	u32 rows = 1;

	for (int bucket = chart->first; bucket <= chart->last; bucket++)
		rows += !is_elided(chart, bucket);
	return rows;
}

void tc_histogram_print(struct tc_lane *lane, struct tc_variable *variable, char *to)
{
	struct tc_sink string = TC_SINK(to, to ? lane->context.string_size : 0);
	struct tc_parts parts = tc_parts_of(lane, variable);
	struct chart chart = { .lane = lane,
			       .variable = variable,
			       .counts = lane->buckets,
			       .string = to ? &string : NULL };

	if (refuse_empty(lane, parts) || !add_up(lane, parts))
		return;
	lay_out(&chart);
	/* Each bucket looks at those within the elision, twice. */
	if (chart.elision > DEFAULT_ELISION &&
	    !tc_spend(lane, 8 * chart.elision * variable->buckets))
		return;
	/* Rows that have been printed cannot be taken back, so all are paid for first. */
	if (!tc_spend(lane, BUCKET_COST * variable->buckets + ROW_COST * count_rows(&chart)))
		return;
	draw(&chart);
	tc_sink_end(&string);
}
