// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/results/textfile.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "daemon/loop/log.h"
#include "daemon/trace/trace.h"
#include "lib/bus_api.h"
#include "lib/dump/openmetrics.h"

#define DRAFT_PATH METRICS_FOLDER "/.draft"

#define GROUP_VARIABLE "TRACECTL_METRICS_GROUP"
#define DEFAULT_GROUP "prometheus" /* node_exporter's, on Debian */

#define INTERVAL_NS (10 * NSEC_PER_SEC)
#define SETTLE_NS (500 * NSEC_PER_MSEC) /* traces come in crowds */
#define TIME_LIMIT 60
/* An array keyed by something like a thread id could otherwise swamp the monitoring. */
#define MAX_ENTRIES 2000

struct textfile {
	struct trace_set *traces;
	struct dumps *dumps;
	struct trace_listener listener;
	struct timer timer;
	struct dump_job *job;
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

static void add_export(struct metrics *to, struct collected_dump *collected)
{
	u64 left_out = dump_add_metrics(&collected->dump, collected->err ? 0 : MAX_ENTRIES, to);
	const struct health_sample samples[] = {
		{ "trace_export_success", "Whether its own metrics could be read.",
		  !collected->err && !*collected->exposition_error.message, NULL },
		{ "trace_export_left_out", "Its entries and lines that are missing here.", left_out,
		  NULL },
	};

	metrics_add_health(to, collected->dump.info.name, NULL, samples, ARRAY_SIZE(samples));
}

/* In the worker. One trace's failure costs the others nothing, and the last is the warning. */
static void format_exports(void *arg, struct collected_dump *dumps, size_t count,
			   struct buffer *text, struct buffer *warnings)
{
	struct textfile *textfile = arg;
	const char *problem = "";

	for (struct collected_dump *collected = dumps; collected < dumps + count; collected++) {
		if (collected->err == -ESRCH)
			continue;
		add_export(&textfile->metrics, collected);
		if (collected->err)
			problem = collected->error.message;
		else if (*collected->exposition_error.message)
			problem = collected->exposition_error.message;
	}
	buffer_add_text(warnings, problem);
	metrics_write(&textfile->metrics, text);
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

static void on_exported(void *arg, const struct dump_result *result)
{
	struct textfile *textfile = arg;
	struct error error;

	textfile->job = NULL;
	error_set(&error, 0, "%s", result->message);
	if (result->code || write_exports(textfile, result->fd, &error))
		write_health(textfile, NULL);
	conclude(textfile, error.message);
}

static void start_export(struct textfile *textfile, struct trace **traces, size_t count)
{
	struct dump_job_spec spec = { .traces = traces,
				      .trace_count = count,
				      .time_limit = TIME_LIMIT,
				      .write = format_exports,
				      .done = on_exported,
				      .arg = textfile };

	must_succeed(dump_request_parse("", "openmetrics", "sum", &spec.request, NULL));
	spec.request.without_stacks = true;
	textfile->job = dump_job_start(textfile->dumps, &spec);
}

static struct tc_info module_counters(struct module *module)
{
	struct tc_info info = {};

	module_info(module, &info);
	return info;
}

static void add_daemon_health(struct textfile *textfile)
{
	const struct trace_set *traces = textfile->traces;
	const struct tc_info info = module_counters(traces->module);
	const struct health_sample samples[] = {
		{ "traces", "Traces, in any state.", trace_set_count(traces), NULL },
		{ "objects", "Objects whose tables the module holds.", info.objects, NULL },
		{ "table_bytes", "The size of those tables.", info.table_bytes, NULL },
		{ "table_limit_bytes", "The most that they may take.", info.table_bytes_max, NULL },
		{ "workers", "Worker processes.", traces->workers->running_count, NULL },
		{ "waiting_jobs", "Jobs that wait for a worker.", traces->workers->waiting_count,
		  NULL },
		{ "log_dropped_total", "The daemon's own entries that were not logged.", log_lost(),
		  NULL },
		{ "export_failures_total", "Times that this file was incomplete, or not written.",
		  textfile->failures, NULL },
	};

	metrics_add_health(&textfile->metrics, NULL, NULL, samples, ARRAY_SIZE(samples));
}

/* Foreground traces come and go under names of their own, and each would be a new series. */
static bool is_listed(const struct trace *trace)
{
	return trace->spec->options.background || trace->spec->settings.metrics;
}

static void on_time(void *arg)
{
	struct textfile *textfile = arg;
	VEC(struct trace *) exported = {};
	struct error error = { "" };
	struct trace *trace;

	if (textfile->job)
		return timer_fire_by(&textfile->timer, now_ns() + SETTLE_NS);

	add_daemon_health(textfile);
	TAILQ_FOREACH(trace, &textfile->traces->traces, link) {
		if (trace->is_hidden || !is_listed(trace))
			continue;
		trace_refresh(trace);

		struct dump_trace_info info = trace_dump_info(trace);
		trace_info_add_metrics(&info, &textfile->metrics);
		if (trace->spec->settings.metrics && trace_can_be_dumped(trace))
			VEC_PUSH(&exported, trace);
	}
	if (exported.count) {
		start_export(textfile, exported.items, exported.count);
	} else {
		write_health(textfile, &error);
		conclude(textfile, error.message);
	}
	VEC_FREE(&exported);
}

static void on_output_changed(void *arg, const struct trace *trace)
{
	struct textfile *textfile = arg;

	if (is_listed(trace))
		timer_fire_by(&textfile->timer, now_ns() + SETTLE_NS);
}

struct textfile *textfile_new(struct trace_set *traces, struct dumps *dumps)
{
	static const struct trace_listener_ops ops = { .output_changed = on_output_changed };
	struct textfile *textfile = NEW(struct textfile);

	textfile->traces = traces;
	textfile->dumps = dumps;
	trace_set_listen(traces, &textfile->listener, &ops, textfile);
	timer_init(&textfile->timer, traces->event, on_time, textfile);
	timer_fire_by(&textfile->timer, now_ns() + SETTLE_NS);
	return textfile;
}

void textfile_free(struct textfile *textfile)
{
	if (!textfile)
		return;
	trace_set_unlisten(&textfile->listener);
	dump_job_cancel(textfile->job);
	timer_release(&textfile->timer);
	metrics_release(&textfile->metrics);
	free(textfile);
}
