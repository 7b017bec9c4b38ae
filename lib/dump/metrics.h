/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A set of metrics from several sources, grouped by family. Its text is both OpenMetrics and the
 * older Prometheus format that node_exporter reads. The two name a counter's family differently,
 * so our counters end in _total and declare no type. Nor do a script's, unless only OpenMetrics
 * matters.
 */
#pragma once

#include "base/buffer.h"
#include "base/table.h"
#include "base/vec.h"
#include "runtime/platform.h"

enum metric_type { METRIC_UNTYPED, METRIC_COUNTER, METRIC_GAUGE, METRIC_SUMMARY, METRIC_HISTOGRAM };

extern const char *const metric_type_names[METRIC_HISTOGRAM + 1];

struct metric_family {
	const char *name;
	const char *help; /* printable, and escaped */
	enum metric_type type;
	struct buffer samples;
	bool is_no_counter;	/* whatever its type says: a sample is negative, or not a number */
	const char *exposed_by; /* the last trace whose prometheus probe added some; or NULL */
};

/* Zeroed, it is empty. */
struct metrics {
	struct arena arena;
	VEC(struct metric_family *) families;
	struct table by_name; /* each name that a family's samples may have */
	bool is_sampled;      /* the trace whose series are being added lacks events */
	bool is_only_openmetrics;
};

void metrics_release(struct metrics *metrics);

/* Finds or makes one. NULL if a family of another type has a name that this one needs. */
struct metric_family *metrics_family(struct metrics *metrics, const char *name,
				     enum metric_type type, const char *help);
/* The labels are those that metrics_add_label() has made. The caller keeps them distinct. */
PRINTF_LIKE(4, 5)
void metrics_add(struct metric_family *family, const char *suffix, const char *labels,
		 const char *value_format, ...);
void metrics_write(const struct metrics *metrics, struct buffer *to);

/* A value of one of the daemon's own metrics. */
struct health_sample {
	/* After "tracectld_". A counter's ends in _total. With _seconds, the value is in ns. */
	const char *name;
	const char *help;
	u64 value;
	const char *cause; /* a label, or NULL */
};

/* probe, or both it and trace, may be NULL. */
void metrics_add_health(struct metrics *metrics, const char *trace, const char *probe,
			const struct health_sample *samples, size_t count);

/* The name without its _total, or NULL if it does not end so. The caller frees it. */
char *metrics_counter_stem(const char *name);
/* The text in lower case, with underscores for what a name cannot hold. */
const char *metrics_name(struct arena *arena, const char *text);
/* Appends name="value". The value may hold any bytes. */
void metrics_add_label(struct buffer *labels, const char *name, const char *value);
/* Appends those that each series of a trace's own has: `trace`, and perhaps `sampled`. */
void metrics_add_trace_labels(const struct metrics *metrics, struct buffer *labels,
			      const char *trace);

/*
 * Adds what a script's prometheus probe wrote, with a label for its trace. Returns how many lines
 * were left out: they made no sense, or repeated or clashed with others. The trace's name outlives
 * the metrics, and its globals are added next.
 */
u64 metrics_add_exposition(struct metrics *metrics, const char *trace, const char *text);
