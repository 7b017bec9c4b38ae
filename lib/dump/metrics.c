// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/dump/metrics.h"

#include <ctype.h>

#include "base/cleanup.h"
#include "base/printable.h"

const char *const metric_type_names[] = { "untyped", "counter", "gauge", "summary", "histogram" };

void metrics_release(struct metrics *metrics)
{
	VEC_FOR_EACH(family, &metrics->families)
		buffer_release(&(*family)->samples);
	table_release(&metrics->by_name, NULL);
	arena_release(&metrics->arena);
}

struct metric_family *metrics_family(struct metrics *metrics, const char *name,
				     enum metric_type type, const char *help)
{
	static const char *const suffixes[] = { "", "_count", "_sum", "_created", "_bucket" };
	size_t count = type == METRIC_HISTOGRAM ? 5 : type == METRIC_SUMMARY ? 4 : 1;
	struct metric_family *family = table_get_name(&metrics->by_name, name);
	const char *names[ARRAY_SIZE(suffixes)];

	if (family)
		return family->type == type && !strcmp(family->name, name) ? family : NULL;
	for (size_t i = 0; i < count; i++) {
		names[i] = arena_printf(&metrics->arena, "%s%s", name, suffixes[i]);
		if (table_get_name(&metrics->by_name, names[i]))
			return NULL;
	}

	family = ARENA_NEW(&metrics->arena, struct metric_family);
	*family = (struct metric_family){ .name = names[0],
					  .help = arena_strdup(&metrics->arena, help),
					  .type = type };
	for (size_t i = 0; i < count; i++)
		table_put_name(&metrics->by_name, names[i], family);
	VEC_PUSH_IN(&metrics->arena, &metrics->families, family);
	return family;
}

void metrics_add(struct metric_family *family, const char *suffix, const char *labels,
		 const char *value_format, ...)
{
	char value[64];
	va_list args;

	va_start(args, value_format);
	vsnprintf(value, sizeof(value), value_format, args);
	va_end(args);
	buffer_printf(&family->samples, *labels ? "%s%s{%s} %s\n" : "%s%s%s %s\n", family->name,
		      suffix, labels, value);
}

void metrics_add_health(struct metrics *metrics, const char *trace, const char *probe,
			const struct health_sample *samples, size_t count)
{
	for (const struct health_sample *sample = samples; sample < samples + count; sample++) {
		AUTO(freep) char *name = xasprintf("tracectld_%s", sample->name);
		AUTO(buffer_release) struct buffer labels = {};
		enum metric_type type = strstr(name, "_total") ? METRIC_UNTYPED : METRIC_GAUGE;
		struct metric_family *family = metrics_family(metrics, name, type, sample->help);

		if (trace)
			metrics_add_label(&labels, "trace", trace);
		if (probe)
			metrics_add_label(&labels, "probe", probe);
		if (sample->cause)
			metrics_add_label(&labels, "cause", sample->cause);
		if (strstr(name, "_seconds"))
			metrics_add(family, "", buffer_text(&labels), "%llu.%09llu",
				    sample->value / NSEC_PER_SEC, sample->value % NSEC_PER_SEC);
		else
			metrics_add(family, "", buffer_text(&labels), "%llu", sample->value);
	}
}

char *metrics_counter_stem(const char *name)
{
	int length = (int)strlen(name) - (int)strlen("_total");

	return length > 0 && !strcmp(name + length, "_total") ? xasprintf("%.*s", length, name) :
								NULL;
}

static bool is_name_used(const struct metrics *metrics, const char *stem, const char *suffix)
{
	AUTO(freep) char *name = xasprintf("%s%s", stem, suffix);
	const struct metric_family *family = table_get_name(&metrics->by_name, name);

	return family && family->samples.size;
}

/* No series is renamed. A counter that OpenMetrics would not take as one loses its type instead. */
static void write_heading(const struct metrics *metrics, const struct metric_family *family,
			  struct buffer *to)
{
	AUTO(freep) char *stem = metrics_counter_stem(family->name);
	enum metric_type type = family->type;

	if (type == METRIC_COUNTER &&
	    (!metrics->is_only_openmetrics || !stem || family->is_no_counter ||
	     is_name_used(metrics, stem, "") || is_name_used(metrics, stem, "_created")))
		type = METRIC_UNTYPED;

	const char *name = type == METRIC_COUNTER ? stem : family->name;
	buffer_printf(to, "# HELP %s %s\n", name, family->help);
	if (type != METRIC_UNTYPED)
		buffer_printf(to, "# TYPE %s %s\n", name, metric_type_names[type]);
}

void metrics_write(const struct metrics *metrics, struct buffer *to)
{
	VEC_FOR_EACH(item, &metrics->families) {
		const struct metric_family *family = *item;

		if (!family->samples.size)
			continue;
		write_heading(metrics, family, to);
		buffer_add(to, family->samples.data, family->samples.size);
	}
	buffer_add_text(to, "# EOF\n");
}

const char *metrics_name(struct arena *arena, const char *text)
{
	char *name = arena_alloc(arena, 2 * strlen(text) + 1), *to = name;

	/* Names that start with two underscores are Prometheus's own. */
	while (*text && !isalpha((u8)*text))
		text++;
	for (const u8 *at = (const u8 *)text; *at; at++) {
		if (isupper(*at) && to > name && islower(at[-1]))
			*to++ = '_';
		*to++ = (char)(isalnum(*at) ? tolower(*at) : '_');
	}
	return name;
}

void metrics_add_label(struct buffer *labels, const char *name, const char *value)
{
	AUTO(buffer_release) struct buffer printable = {};

	buffer_add_printable(&printable, value, strlen(value), "\n");
	buffer_printf(labels, "%s%s=\"", labels->size ? "," : "", name);
	for (const char *at = buffer_text(&printable); *at;) {
		size_t plain = strcspn(at, "\"\\\n");

		buffer_add(labels, at, plain);
		at += plain;
		if (*at) {
			buffer_printf(labels, "\\%c", *at == '\n' ? 'n' : *at);
			at++;
		}
	}
	buffer_add_text(labels, "\"");
}

void metrics_add_trace_labels(const struct metrics *metrics, struct buffer *labels,
			      const char *trace)
{
	metrics_add_label(labels, "trace", trace);
	if (metrics->is_sampled)
		metrics_add_label(labels, "sampled", "true");
}
