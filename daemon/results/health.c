// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/loop/log.h"
#include "daemon/results/results.h"
#include "daemon/lifecycle/scope.h"

struct sample {
	const char *name; /* a counter's ends in _total */
	const char *help;
	u64 value;
	const char *cause; /* a label, or NULL */
};

/* probe, or both it and trace, may be NULL. */
static void add_samples(struct metrics *to, const char *trace, const char *probe,
			const struct sample *samples, size_t count)
{
	for (const struct sample *sample = samples; sample < samples + count; sample++) {
		AUTO(freep) char *name = xasprintf("tracectld_%s", sample->name);
		AUTO(buffer_release) struct buffer labels = {};
		enum metric_type type = strstr(name, "_total") ? METRIC_UNTYPED : METRIC_GAUGE;
		struct metric_family *family = metrics_family(to, name, type, sample->help);

		if (trace)
			metrics_add_label(&labels, "trace", trace);
		if (probe)
			metrics_add_label(&labels, "probe", probe);
		if (sample->cause)
			metrics_add_label(&labels, "cause", sample->cause);
		/* Times are given in nanoseconds. */
		if (strstr(name, "_seconds"))
			metrics_add(family, "", buffer_text(&labels), "%llu.%09llu",
				    sample->value / NSEC_PER_SEC, sample->value % NSEC_PER_SEC);
		else
			metrics_add(family, "", buffer_text(&labels), "%llu", sample->value);
	}
}

void health_add_trace(struct metrics *to, const struct trace *trace)
{
	static const char lost[] = "Events that were not handled, or whose output was lost.";
	const struct output_counters output = reader_counters(trace);
	const struct tc_slot_info *slot = &trace->slot;
	const struct sample samples[] = {
		{ "trace_running", "Whether the trace is running.",
		  trace->state == TRACE_RUNNING && !scope_why_missing(trace), NULL },
		{ "trace_probes", "The places at which its handlers run.", slot->sites, NULL },
		{ "trace_hits_total", "Events that reached a handler.", slot->hits, NULL },
		{ "trace_errors_total", "Handlers that ended in an error.", slot->errors, NULL },
		{ "trace_lost_total", lost, slot->lost_output, "ring" },
		{ "trace_lost_total", lost, slot->skipped_reentry, "reentry" },
		{ "trace_lost_total", lost, slot->skipped_lock, "lock" },
		{ "trace_lost_total", lost, slot->missed_returns, "return" },
		{ "trace_lost_total", lost, slot->skipped_budget, "budget" },
		{ "trace_cpu_seconds_total", "The time spent in its handlers.", slot->cpu_ns,
		  NULL },
		{ "trace_sampling", "It handles one event in this many; 0 while it is disarmed.",
		  slot->cpu_budget_ppm ? slot->one_in : 1, NULL },
		{ "trace_sampled_seconds_total", "The time in which it was sampled.",
		  slot->gaps.sampled_ns, NULL },
		{ "trace_disarmed_seconds_total", "The time in which it was disarmed.",
		  slot->gaps.disarmed_ns, NULL },
		{ "trace_memory_bytes", "Its memory in the module.", slot->memory, NULL },
		{ "trace_allocation_failures_total", "Times that its memory ran out.",
		  slot->pool_failures, NULL },
		{ "trace_log_entries_total", "Entries that it has given to the journal.",
		  output.logged, NULL },
		{ "trace_log_folded_total", "Repeats of stacks that were counted instead.",
		  output.folded, NULL },
		{ "trace_log_dropped_total", "Entries that were not logged.", output.dropped,
		  NULL },
	};

	add_samples(to, trace->name, NULL, samples, ARRAY_SIZE(samples));
}

static void add_probe(struct metrics *to, const char *trace, const struct tc_probe_stats *probe)
{
	struct sample samples[1 + TC_LOSS_COUNT] = {
		{ "probe_handled_total", "A probe's events that were handled.", probe->handled,
		  NULL },
	};

	for (int i = 0; i < TC_LOSS_COUNT; i++)
		samples[1 + i] =
			(struct sample){ "probe_lost_total", "A probe's events that were lost.",
					 probe->lost[i], loss_names[i].label };
	add_samples(to, trace, probe->name, samples, ARRAY_SIZE(samples));
}

void health_add_probes(struct metrics *to, const struct trace *trace, const struct buffer *accounts)
{
	for (size_t i = 0; i < accounts->size / sizeof(struct tc_probe_stats); i++)
		add_probe(to, trace->name, (const struct tc_probe_stats *)accounts->data + i);
}

void health_add_daemon(struct metrics *to, const struct trace_set *set)
{
	const struct trace *trace;
	struct tc_info info = {};
	u64 traces = 0;

	module_info(set->module, &info);
	TAILQ_FOREACH(trace, &set->traces, link)
		traces += !trace->is_hidden;

	const struct sample samples[] = {
		{ "traces", "Traces, in any state.", traces, NULL },
		{ "objects", "Objects whose tables the module holds.", info.objects, NULL },
		{ "table_bytes", "The size of those tables.", info.table_bytes, NULL },
		{ "table_limit_bytes", "The most that they may take.", info.table_bytes_max, NULL },
		{ "workers", "Worker processes.", set->workers->running_count, NULL },
		{ "waiting_jobs", "Jobs that wait for a worker.", set->workers->waiting_count,
		  NULL },
		{ "log_dropped_total", "The daemon's own entries that were not logged.", log_lost(),
		  NULL },
	};

	add_samples(to, NULL, NULL, samples, ARRAY_SIZE(samples));
}
