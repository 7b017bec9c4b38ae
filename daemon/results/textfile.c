// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The health counters, and the globals of the traces with Metrics=yes, for node_exporter. Only the
 * latter take a worker, which hands the text to the daemon.
 */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "daemon/loop/log.h"
#include "daemon/results/results.h"
#include "lib/bus_api.h"

#define DRAFT_PATH METRICS_FOLDER "/.draft"

#define GROUP_VARIABLE "TRACECTL_METRICS_GROUP"
#define DEFAULT_GROUP "prometheus" /* node_exporter's, on Debian */

#define INTERVAL_NS (10 * NSEC_PER_SEC)
#define SETTLE_NS (500 * NSEC_PER_MSEC) /* traces come in crowds */
#define TIME_LIMIT 60
/* An array keyed by something like a thread id could otherwise swamp the monitoring. */
#define MAX_ENTRIES 2000

struct textfile {
	struct trace_set *set;
	struct trace_listener listener;
	struct timer timer;
	struct job *job;
	struct metrics metrics; /* the health counters, while a file is being made */
	u64 failures;
	bool is_failing, lacks_group;
};

static int write_file(struct iovec text, mode_t mode, gid_t group, struct error *error)
{
	if (!mkdir(METRICS_FOLDER, 0755))
		chmod(METRICS_FOLDER, 0755);
	/* Somebody may have opened a draft that was left behind. */
	unlink(DRAFT_PATH);

	AUTO(closep) int fd = open(DRAFT_PATH, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd >= 0)
		errno = ENOSPC; /* for a short write */
	if (fd < 0 || write(fd, text.iov_base, text.iov_len) != (ssize_t)text.iov_len ||
	    fchown(fd, 0, group) < 0 || fchmod(fd, mode) < 0 ||
	    rename(DRAFT_PATH, METRICS_PATH) < 0)
		return error_set(error, -errno, "cannot write " METRICS_PATH ": %m");
	return 0;
}

/* Health counters tell nothing of the traced programs, so every user may read them. */
static int write_health(const struct textfile *textfile, struct error *error)
{
	AUTO(buffer_release) struct buffer text = {};

	metrics_write(&textfile->metrics, &text);
	return write_file((struct iovec){ text.data, text.size }, 0644, 0, error);
}

/* Keys and values may be paths, arguments or kernel addresses. */
static int write_exports(struct textfile *textfile, int fd, struct error *error)
{
	const char *name = getenv(GROUP_VARIABLE) ?: DEFAULT_GROUP;
	struct iovec text;
	gid_t group = 0;
	int err = job_map_result(fd, &text);

	if (err)
		return error_set(error, err, "cannot map the worker's result: %s", strerror(-err));

	bool has_group = group_by_name(name, &group);
	if (!MOVE_OUT(textfile->lacks_group, !has_group) && !has_group)
		log_info("Only root can read " METRICS_PATH
			 ", as there is no group '%s'; " GROUP_VARIABLE " names the collector's.",
			 name);
	err = write_file(text, has_group ? 0640 : 0600, group, error);
	munmap(text.iov_base, text.iov_len);
	return err;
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

static bool is_exported(const struct trace *trace)
{
	return trace->spec->settings.metrics && trace_has_results(trace);
}

/* What a worker opens for one trace while it has its privileges. */
struct export
{
	struct trace *trace;
	struct results results;
	int exposition, copy;
	int err;
};

static void open_export(struct export *export, struct error *error)
{
	export->exposition = results_open_exposition(export->trace);
	export->copy = -1;
	export->err = results_init(&export->results, export->trace, error);
	if (export->err || !dump_select_all(&export->results.dump, has_no_stacks))
		return;
	export->copy = results_copy(&export->results, export->trace, error);
	export->err = min_t(int, export->copy, 0);
}

static void add_export(struct metrics *to, struct export *export, struct error *error)
{
	const char *name = export->trace->name;
	u64 left_out = 0;
	int err = results_add_exposition(export->trace, export->exposition, to, &left_out, error);

	if (export->copy >= 0)
		export->err = results_load(&export->results, export->copy, error);
	if (export->copy >= 0 && !export->err)
		left_out += dump_add_metrics(&export->results.dump, MAX_ENTRIES, to);
	add_own(to, "tracectld_trace_export_success", METRIC_GAUGE,
		"Whether its own metrics could be read.", name, !err && !export->err);
	add_own(to, "tracectld_trace_export_left_out", METRIC_GAUGE,
		"Its entries and lines that are missing here.", name, left_out);

	results_release(&export->results);
	closep(&export->copy);
	closep(&export->exposition);
}

/* One trace's failure costs the others nothing. The last becomes the job's note. */
static int export_all(void *arg, struct worker *worker, struct error *error)
{
	struct textfile *textfile = arg;
	AUTO(arena_release) struct arena arena = {};
	AUTO(buffer_release) struct buffer text = {};
	VEC(struct export) exports = {};
	struct trace *trace;

	TAILQ_FOREACH(trace, &textfile->set->traces, link)
		if (is_exported(trace))
			VEC_PUSH_IN(&arena, &exports, (struct export){ .trace = trace });
	VEC_FOR_EACH(export, &exports)
		open_export(export, error);

	int err = worker_confine(worker, error);
	if (err)
		return err;

	VEC_FOR_EACH(export, &exports)
		add_export(&textfile->metrics, export, error);
	worker_set_note(worker, error->message, strlen(error->message));
	metrics_write(&textfile->metrics, &text);
	return worker_give_bytes(text.data, text.size, error);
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
	struct error error;

	textfile->job = NULL;
	error_set(&error, 0, "%s", result->message);
	if (result->code || write_exports(textfile, result->fd, &error))
		write_health(textfile, NULL);
	conclude(textfile, error.message);
}

static void on_time(void *arg)
{
	static const struct job_type type = { "tracectl-export", export_all, NULL, on_exported };
	struct textfile *textfile = arg;
	struct trace_set *set = textfile->set;
	struct error error = { "" };
	bool has_exports = false;
	struct trace *trace;

	if (textfile->job)
		return timer_fire_by(&textfile->timer, now_ns() + SETTLE_NS);

	health_add_daemon(&textfile->metrics, set);
	add_own(&textfile->metrics, "tracectld_export_failures_total", METRIC_UNTYPED,
		"Times that this file was incomplete, or not written.", NULL, textfile->failures);
	TAILQ_FOREACH(trace, &set->traces, link) {
		/* Foreground traces come and go under names of their own, each a new series. */
		if (trace->is_hidden ||
		    (!trace->spec->options.background && !trace->spec->settings.metrics))
			continue;
		trace_refresh(trace);
		health_add_trace(&textfile->metrics, trace);
		has_exports |= is_exported(trace);
	}
	if (has_exports) {
		textfile->job = job_submit(set->workers, &type, textfile, JOB_URGENT, TIME_LIMIT);
		return;
	}
	write_health(textfile, &error);
	conclude(textfile, error.message);
}

static void on_output_changed(void *arg, const struct trace *trace)
{
	struct textfile *textfile = arg;

	if (trace->spec->options.background || trace->spec->settings.metrics)
		timer_fire_by(&textfile->timer, now_ns() + SETTLE_NS);
}

struct textfile *textfile_new(struct trace_set *set)
{
	static const struct trace_listener_ops ops = { .output_changed = on_output_changed };
	struct textfile *textfile = NEW(struct textfile);

	textfile->set = set;
	timer_init(&textfile->timer, set->event, on_time, textfile);
	timer_fire_by(&textfile->timer, now_ns() + SETTLE_NS);
	trace_set_listen(set, &textfile->listener, &ops, textfile);
	return textfile;
}

/* The file stays, so that a restart leaves no gap. The collector reports its age. */
void textfile_free(struct textfile *textfile)
{
	if (!textfile)
		return;
	trace_set_unlisten(&textfile->listener);
	job_cancel(textfile->job);
	timer_release(&textfile->timer);
	metrics_release(&textfile->metrics);
	free(textfile);
}
