// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Reads what a prometheus probe wrote, and writes it anew. A collector refuses a whole file for one
 * bad line, and the lines hold text from traced programs, so nothing passes as it is.
 */
#include <ctype.h>
#include <math.h>

#include "base/cleanup.h"
#include "base/printable.h"
#include "lib/dump/metrics.h"

#define BLANKS " \t\r"
#define MAX_VALUE 40
#define MAX_LABELS 64
#define OWN_PREFIX "tracectld_"
#define RENAMED "exported_"

struct label {
	const char *name, *value;
};

struct reader {
	struct metrics *metrics;
	const char *trace;
	struct arena arena;
	struct table helps;  /* name to text */
	struct table series; /* that have been added */
	char *at;	     /* in a copy of the line */
};

static void skip_blanks(struct reader *reader)
{
	reader->at += strspn(reader->at, BLANKS);
}

static bool take(struct reader *reader, char wanted)
{
	skip_blanks(reader);
	return *reader->at == wanted && reader->at++;
}

/* "" if there is none. */
static const char *take_name(struct reader *reader, bool allows_colons)
{
	skip_blanks(reader);

	const char *start = reader->at;
	while (!isdigit((u8)*start) && (isalnum((u8)*reader->at) || *reader->at == '_' ||
					(allows_colons && *reader->at == ':')))
		reader->at++;
	return arena_strndup(&reader->arena, start, reader->at - start);
}

/* Escapes that the format lacks, such as string_quoted()'s \t, stay as they read. */
static const char *take_quoted(struct reader *reader)
{
	char *value = reader->at, *to = value;

	for (; *reader->at != '"'; reader->at++) {
		bool is_escape =
			*reader->at == '\\' && reader->at[1] && strchr("\\\"n", reader->at[1]);

		if (!*reader->at)
			return NULL;
		reader->at += is_escape;
		*to++ = (char)(is_escape && *reader->at == 'n' ? '\n' : *reader->at);
	}
	reader->at++;
	*to = '\0';
	return value;
}

static const char *take_label_value(struct reader *reader)
{
	if (take(reader, '"'))
		return take_quoted(reader);

	const char *start = reader->at;
	reader->at += strcspn(start, ",}");
	return arena_strndup(&reader->arena, start, reader->at - start);
}

/* Returns how many there are, or -1. */
static int take_labels(struct reader *reader, struct label labels[MAX_LABELS])
{
	int count = 0;

	if (!take(reader, '{'))
		return 0;
	while (!take(reader, '}')) {
		struct label label = { .name = take_name(reader, false) };

		if (count == MAX_LABELS || !*label.name || !strncmp(label.name, "__", 2) ||
		    !take(reader, '=') || !(label.value = take_label_value(reader)))
			return -1;
		labels[count++] = label;
		if (!take(reader, ',') && *reader->at != '}')
			return -1;
	}
	return count;
}

static int compare_labels(const void *a, const void *b)
{
	return strcmp(((const struct label *)a)->name, ((const struct label *)b)->name);
}

static bool is_our_label(const struct reader *reader, const char *name)
{
	return !strcmp(name, "trace") || (reader->metrics->is_sampled && !strcmp(name, "sampled"));
}

/* Sorted, so that equal series read the same. The script's own labels make way for ours. */
static bool join_labels(struct reader *reader, struct label *labels, int count, struct buffer *to)
{
	qsort(labels, count, sizeof(*labels), compare_labels);
	metrics_add_trace_labels(reader->metrics, to, reader->trace);
	for (int i = 0; i < count; i++) {
		const char *name = labels[i].name;

		if ((i && !compare_labels(&labels[i - 1], &labels[i])) ||
		    (!strncmp(name, RENAMED, strlen(RENAMED)) &&
		     is_our_label(reader, name + strlen(RENAMED))))
			return false;
		if (is_our_label(reader, name))
			name = arena_printf(&reader->arena, RENAMED "%s", name);
		metrics_add_label(to, name, labels[i].value);
	}
	return true;
}

static bool is_number(const char *text)
{
	char *end;

	if (!strcmp(text, "NaN") || !strcmp(text, "+Inf") || !strcmp(text, "-Inf"))
		return true;
	return *text && strlen(text) <= MAX_VALUE && !text[strspn(text, "0123456789+-.eE")] &&
	       isfinite(strtod(text, &end)) && !*end;
}

/* A bucket or a quantile without a number for its bound is a syntax error to a collector. */
static bool fits_family(const struct metric_family *family, const char *suffix,
			const struct label *labels, int count)
{
	const char *bound = family->type == METRIC_HISTOGRAM ? "le" : "quantile";
	bool needs_bound = !strcmp(suffix, family->type == METRIC_HISTOGRAM ? "_bucket" : "");

	if (family->type != METRIC_HISTOGRAM && family->type != METRIC_SUMMARY)
		return true;
	for (int i = 0; i < count; i++)
		if (!strcmp(labels[i].name, bound))
			return needs_bound && is_number(labels[i].value);
	return !needs_bound && *suffix;
}

/* To a collector, an empty label is none, and two bounds of one value are one. */
static bool is_new_series(struct reader *reader, const char *name, const struct label *labels,
			  int count)
{
	AUTO(buffer_release) struct buffer identity = {};

	buffer_add_text(&identity, name);
	for (const struct label *label = labels; label < labels + count; label++) {
		bool is_bound = !strcmp(label->name, "le") || !strcmp(label->name, "quantile");

		if (is_bound && is_number(label->value))
			buffer_printf(&identity, ",%s=%a", label->name,
				      strtod(label->value, NULL) + 0.0);
		else if (*label->value)
			metrics_add_label(&identity, label->name, label->value);
	}
	return !table_put_name(&reader->series, identity.data, reader);
}

static struct metric_family *declare(struct reader *reader, const char *name, enum metric_type type)
{
	if (!*name || !strncmp(name, OWN_PREFIX, strlen(OWN_PREFIX)))
		return NULL;
	return metrics_family(reader->metrics, name, type,
			      table_get_name(&reader->helps, name) ?:
				      "From a script's prometheus probe.");
}

/* OpenMetrics declares a counter without the _total that its samples have. */
static struct metric_family *declare_for_sample(struct reader *reader, const char *name)
{
	AUTO(freep) char *stem = metrics_counter_stem(name);
	const struct metric_family *declared =
		stem ? table_get_name(&reader->metrics->by_name, stem) : NULL;

	if (declared && declared->type == METRIC_COUNTER)
		return metrics_family(reader->metrics, name, METRIC_COUNTER, declared->help);
	return declare(reader, name, METRIC_UNTYPED);
}

/* A time stamp after the value is dropped: the textfile collector allows none. */
static bool take_sample(struct reader *reader)
{
	AUTO(buffer_release) struct buffer joined = {};
	const char *name = take_name(reader, true), *value, *suffix;
	struct label labels[MAX_LABELS];
	int count = take_labels(reader, labels);
	struct metric_family *family;

	skip_blanks(reader);
	value = strsep(&reader->at, BLANKS);
	if (count < 0 || !is_number(value) || !join_labels(reader, labels, count, &joined) ||
	    !strncmp(name, OWN_PREFIX, strlen(OWN_PREFIX)))
		return false;
	family =
		table_get_name(&reader->metrics->by_name, name) ?: declare_for_sample(reader, name);
	if (!family)
		return false;

	suffix = name + strlen(family->name);
	if (!fits_family(family, suffix, labels, count) ||
	    !is_new_series(reader, name, labels, count))
		return false;
	family->exposed_by = reader->trace;
	family->is_no_counter |= !(strtod(value, NULL) >= 0);
	metrics_add(family, suffix, joined.data, "%s", value);
	return true;
}

/* The two formats escape differently here, so what would need it is replaced. */
static void take_help(struct reader *reader, const char *name)
{
	AUTO(buffer_release) struct buffer text = {};
	struct metric_family *family = table_get_name(&reader->metrics->by_name, name);

	skip_blanks(reader);
	buffer_add_printable(&text, reader->at, strlen(reader->at), "");
	if (!text.size)
		return;
	for (char *at = text.data; (at = strpbrk(at, "\\\""));)
		*at = *at == '"' ? '\'' : '/';
	table_put_name(&reader->helps, name, arena_strdup(&reader->arena, text.data));
	if (family && !family->samples.size)
		family->help = arena_strdup(&reader->metrics->arena, text.data);
}

static bool take_comment(struct reader *reader)
{
	const char *keyword = take_name(reader, false), *name = take_name(reader, true), *type;

	if (!strcmp(keyword, "HELP"))
		take_help(reader, name);
	if (strcmp(keyword, "TYPE") != 0)
		return true;

	type = take_name(reader, false);
	for (size_t i = 0; i < ARRAY_SIZE(metric_type_names); i++)
		if (!strcmp(type, metric_type_names[i]))
			return declare(reader, name, i);
	return !strcmp(type, "unknown");
}

u64 metrics_add_exposition(struct metrics *metrics, const char *trace, const char *text)
{
	struct reader reader = { .metrics = metrics, .trace = trace };
	char *rest = arena_strdup(&reader.arena, text);
	u64 left_out = 0;

	while ((reader.at = strsep(&rest, "\n"))) {
		if (take(&reader, '#'))
			left_out += !take_comment(&reader);
		else if (*reader.at)
			left_out += !take_sample(&reader);
	}
	table_release(&reader.helps, NULL);
	table_release(&reader.series, NULL);
	arena_release(&reader.arena);
	return left_out;
}
