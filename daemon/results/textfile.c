// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The health counters, and the globals of the traces with Metrics=yes, for node_exporter. Only the
 * latter take a worker.
 */
#include <fcntl.h>
#include <sys/stat.h>

#include "daemon/loop/log.h"
#include "daemon/results/results.h"

#define DRAFT_PATH METRICS_FOLDER "/.draft"

#define INTERVAL_NS (10 * NSEC_PER_SEC)
#define SETTLE_NS (500 * NSEC_PER_MSEC) /* traces come in crowds */
#define TIME_LIMIT 60
/* An array keyed by something like a thread id could otherwise swamp the monitoring. */
#define MAX_ENTRIES 2000

struct textfile {
	struct manager *manager;
	struct timer timer;
	struct job *job;
	struct metrics metrics; /* the health counters, while a file is being made */
	u64 failures;
	bool is_failing;
};

static int write_file(const struct metrics *metrics, struct error *error)
{
	AUTO(buffer_release) struct buffer text = {};

	metrics_write(metrics, &text);
	if (!mkdir(METRICS_FOLDER, 0755))
		chmod(METRICS_FOLDER, 0755);

	AUTO(closep) int fd = open(DRAFT_PATH, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
	if (fd >= 0)
		errno = ENOSPC; /* for a short write */
	if (fd < 0 || write(fd, text.data, text.size) != (ssize_t)text.size ||
	    fchmod(fd, 0644) < 0 || rename(DRAFT_PATH, METRICS_PATH) < 0)
		return error_set(error, -errno, "cannot write " METRICS_PATH ": %m");
	return 0;
}

static void add_own(struct metrics *to, const char *name, enum metric_type type, const char *help,
		    const char *trace, u64 value)
{
	AUTO(buffer_release) struct buffer labels = {};

	if (trace)
		metrics_add_label(&labels, "trace", trace);
	metrics_add(metrics_family(to, name, type, help), "", buffer_text(&labels), "%llu", value);
}

static bool has_no_stacks(const struct dump_global *global)
{
	return !dump_holds_stacks(global);
}

static int add_globals(struct metrics *to, struct trace *trace, u64 *left_out, struct error *error)
{
	AUTO(results_release) struct results results;
	int err = results_init(&results, trace, error);

	if (err || !dump_want_all(&results.dump, has_no_stacks))
		return err;

	AUTO(closep) int fd = results_copy(&results, trace, error);
	err = fd < 0 ? fd : results_load(&results, fd, error);
	if (!err)
		*left_out += dump_add_metrics(&results.dump, MAX_ENTRIES, to);
	return err;
}

static bool is_exported(const struct trace *trace)
{
	return trace->settings.metrics && trace_has_results(trace);
}

/* One trace's failure costs the others nothing. The last becomes the job's note. */
static int export(void *arg, struct worker *worker, struct error *error)
{
	struct textfile *textfile = arg;
	struct metrics *metrics = &textfile->metrics;
	struct trace *trace;

	TAILQ_FOREACH(trace, &textfile->manager->traces, link) {
		u64 left_out = 0;
		int err;

		if (!is_exported(trace))
			continue;
		err = results_add_exposition(trace, metrics, &left_out, error);
		err = add_globals(metrics, trace, &left_out, error) ?: err;
		if (err)
			worker_set_note(worker, error->message, strlen(error->message));
		add_own(metrics, "tracectld_trace_export_success", METRIC_GAUGE,
			"Whether its own metrics could be read.", trace->name, !err);
		add_own(metrics, "tracectld_trace_export_left_out", METRIC_GAUGE,
			"Its entries and lines that are missing here.", trace->name, left_out);
	}
	return write_file(metrics, error);
}

/* problem is "" after a success. Of a run of failures, only the first is logged. */
static void conclude(struct textfile *textfile, const char *problem)
{
	if (*problem && !textfile->is_failing)
		log_warning("The metrics are incomplete: %s", problem);
	textfile->is_failing = *problem;
	textfile->failures += textfile->is_failing;
	metrics_release(&textfile->metrics);
	textfile->metrics = (struct metrics){};
	timer_fire_by(&textfile->timer, now_ns() + INTERVAL_NS);
}

static void on_exported(void *arg, struct job_result *result)
{
	struct textfile *textfile = arg;

	textfile->job = NULL;
	if (result->code)
		write_file(&textfile->metrics, NULL);
	conclude(textfile, result->message);
}

static void on_time(void *arg)
{
	static const struct job_type type = { "tracectl-export", export, NULL, on_exported };
	struct textfile *textfile = arg;
	struct manager *manager = textfile->manager;
	struct error error = { "" };
	bool has_exports = false;
	struct trace *trace;

	if (textfile->job)
		return timer_fire_by(&textfile->timer, now_ns() + SETTLE_NS);

	health_add_daemon(&textfile->metrics, manager);
	add_own(&textfile->metrics, "tracectld_export_failures_total", METRIC_UNTYPED,
		"Times that this file was incomplete, or not written.", NULL, textfile->failures);
	TAILQ_FOREACH(trace, &manager->traces, link) {
		/* Foreground traces come and go under names of their own, each a new series. */
		if (trace->is_hidden || (!trace->options.background && !trace->settings.metrics))
			continue;
		trace_refresh(trace);
		health_add_trace(&textfile->metrics, trace);
		has_exports |= is_exported(trace);
	}
	if (has_exports) {
		textfile->job =
			job_submit(&manager->workers, &type, textfile, JOB_URGENT, TIME_LIMIT);
		return;
	}
	write_file(&textfile->metrics, &error);
	conclude(textfile, error.message);
}

void textfile_start(struct manager *manager)
{
	manager->textfile = NEW(struct textfile);
	manager->textfile->manager = manager;
	timer_init(&manager->textfile->timer, manager->event, on_time, manager->textfile);
	textfile_refresh(manager);
}

void textfile_refresh(struct manager *manager)
{
	if (manager->textfile)
		timer_fire_by(&manager->textfile->timer, now_ns() + SETTLE_NS);
}

/* The file stays, so that a restart leaves no gap. The collector reports its age. */
void textfile_stop(struct manager *manager)
{
	AUTO(freep) struct textfile *textfile = MOVE(manager->textfile);

	if (!textfile)
		return;
	job_cancel(textfile->job);
	timer_release(&textfile->timer);
	metrics_release(&textfile->metrics);
}
