// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/results/dump_job.h"

#include <sys/mman.h>

#include "daemon/results/dump_objects.h"

#define POLL_NS (20 * NSEC_PER_MSEC)
/* On a host that keeps starting new programs, some stack may always be waiting. */
#define STACKS_TIMEOUT_NS (5 * NSEC_PER_SEC)
#define RECORDER_TIMEOUT_NS (20 * NSEC_PER_SEC)
#define SYMBOLS_TIMEOUT_NS (20 * NSEC_PER_SEC)
#define LINES_TIMEOUT_NS (60 * NSEC_PER_SEC)
#define MAX_NOTE 4000

enum stage {
	STAGE_WAITING_FOR_TRACES,
	STAGE_COPYING,
	STAGE_LOADING_SYMBOLS,
	STAGE_READING_LINES,
	STAGE_WRITING,
};

struct dumps {
	struct trace_set *traces;
	TAILQ_HEAD(, dump_job) jobs; /* oldest first */
};

struct dump_job {
	TAILQ_ENTRY(dump_job) link;
	struct dumps *dumps;
	struct dump_job_spec spec; /* without its traces */
	VEC(struct dump_source) sources;
	u64 began_ns;

	enum stage stage;
	u64 stage_began_ns;
	struct timer timer;
	struct job *worker;
	int addresses; /* a file in which the first worker lists the frames */
	int copy;      /* the globals, once that worker has handed them back; or -1 */
	struct dump_objects objects;
};

/*
 * In the worker. Its note is a u32 and then the warnings. The u32 is 0 if the result is the dump,
 * and otherwise counts the addresses that it has listed; the result is then the copy.
 */

static int write_in_format(struct dump_job *job, struct collected_dump *collected,
			   struct buffer *text, struct buffer *warnings, struct error *error)
{
	const struct dump_format *format = job->spec.request.format;
	struct dump *dump = &collected->dump;

	if (collected->err)
		return error_set(error, collected->err, "%s", collected->error.message);
	if (*collected->exposition_error.message)
		dump_add_caveat(dump, "Metrics are missing: %s.",
				collected->exposition_error.message);
	if (job->stage == STAGE_WRITING)
		dump_objects_attach(&job->objects, dump);

	format->write(dump, text);
	if (!(format->flags & DUMP_WITH_CAVEATS))
		VEC_FOR_EACH(caveat, &dump->caveats)
			buffer_printf(warnings, "%s\n", *caveat);
	return 0;
}

static int write_dumps(struct dump_job *job, struct collected_dump *dumps, struct worker *worker,
		       struct error *error)
{
	AUTO(buffer_release) struct buffer text = {}, note = {};
	int err = 0;

	for (size_t i = 0; i < job->sources.count; i++)
		collect_exposition(&dumps[i]);
	buffer_extend(&note, sizeof(u32));
	if (job->spec.write)
		job->spec.write(job->spec.arg, dumps, job->sources.count, &text, &note);
	else
		err = write_in_format(job, dumps, &text, &note, error);
	if (err)
		return err;
	worker_set_note(worker, note.data, min_t(size_t, note.size, MAX_NOTE));
	return worker_give_bytes(text.data, text.size, error);
}

static int collect_and_write(struct dump_job *job, struct collected_dump *dumps,
			     struct worker *worker, struct error *error)
{
	bool with_offsets = job->spec.request.format->flags & DUMP_WITH_SOURCE;
	int count = 0, err = worker_confine(worker, error);

	if (err)
		return err;
	for (size_t i = 0; i < job->sources.count; i++)
		collect_globals(&dumps[i]);
	if (job->stage == STAGE_COPYING && !dumps->err)
		count = dump_objects_write_addresses(&dumps->dump, with_offsets, job->addresses,
						     error);
	if (count <= 0)
		return count ?: write_dumps(job, dumps, worker, error);

	worker_set_note(worker, &count, sizeof(count));
	return MOVE_FD(dumps->copy);
}

static int run_worker(void *arg, struct worker *worker, struct error *error)
{
	struct dump_job *job = arg;
	AUTO(freep) struct collected_dump *dumps = xzalloc(job->sources.count * sizeof(*dumps));
	int result;

	for (size_t i = 0; i < job->sources.count; i++)
		collect_open(&dumps[i], &job->sources.items[i], &job->spec.request, job->copy);
	result = collect_and_write(job, dumps, worker, error);
	for (size_t i = 0; i < job->sources.count; i++)
		collect_release(&dumps[i]);
	return result;
}

/* In the daemon. */

void dump_job_cancel(struct dump_job *job)
{
	if (!job)
		return;
	TAILQ_REMOVE(&job->dumps->jobs, job, link);
	job_cancel(job->worker);
	timer_release(&job->timer);
	dump_objects_release(&job->objects);
	VEC_FOR_EACH(source, &job->sources)
		dump_source_release(source);
	VEC_FREE(&job->sources);
	closep(&job->addresses);
	closep(&job->copy);
	free((char *)job->spec.request.global);
	free(job);
}

static void finish(struct dump_job *job, int code, const char *message, int fd)
{
	job->spec.done(job->spec.arg, &(struct dump_result){ code, message, fd });
	dump_job_cancel(job);
}

static void enter_stage(struct dump_job *job, enum stage stage)
{
	job->stage = stage;
	job->stage_began_ns = now_ns();
	timer_fire_soon(&job->timer);
}

static void on_worker_done(void *arg, struct job_result *result)
{
	struct dump_job *job = arg;
	struct error error;
	u32 count;
	int err;

	job->worker = NULL;
	if (result->code || result->message_size < sizeof(count))
		return finish(job, result->code ?: -EBADMSG, result->message, -1);
	memcpy(&count, result->message, sizeof(count));
	if (!count || job->stage == STAGE_WRITING)
		return finish(job, 0, result->message + sizeof(count), result->fd);

	err = dump_objects_read_addresses(&job->objects, job->addresses, count, &error);
	if (err)
		return finish(job, err, error.message, -1);
	job->copy = MOVE_FD(result->fd);
	enter_stage(job, STAGE_LOADING_SYMBOLS);
}

static void start_worker(struct dump_job *job, enum stage stage)
{
	static const struct job_type type = { "tracectl-dump", run_worker, NULL, on_worker_done };

	job->stage = stage;
	job->worker = job_submit(job->dumps->traces->workers, &type, job, JOB_URGENT,
				 job->spec.time_limit);
}

static void start_copying(struct dump_job *job)
{
	struct error error;

	job->addresses = memfd_create("addresses", MFD_CLOEXEC);
	if (job->addresses < 0) {
		int err = error_set(&error, -errno, "cannot make a file in memory: %m");

		return finish(job, err, error.message, -1);
	}
	VEC_FOR_EACH(source, &job->sources)
		dump_source_capture(source, job->dumps->traces, job->spec.with_probes);
	start_worker(job, STAGE_COPYING);
	job_lend_fd(job->worker, job->addresses);
}

static void lend_tables(void *arg, bool is_before)
{
	const struct dump_job *job = arg;

	object_store_lend_to_workers(&job->objects.mapped_objects->object_store, is_before);
}

static void start_writing(struct dump_job *job)
{
	const struct dump_source *source = job->sources.items;
	struct error error;

	/* All else is in the copy, but its prometheus probes have yet to run. */
	if (job->spec.request.format->flags & DUMP_WITH_EXPOSITION &&
	    dump_source_has_ended(source, job->dumps->traces)) {
		error_set(&error, 0, "trace '%s' ended during the dump", source->info.name);
		return finish(job, -ESRCH, error.message, -1);
	}
	dump_objects_stop_lines(&job->objects);
	start_worker(job, STAGE_WRITING);
	job_around_fork(job->worker, lend_tables);
	job_lend_fd(job->worker, job->copy);
}

static bool sources_are_ready(const struct dump_job *job, u64 waited_ns)
{
	bool waits_for_stacks = !job->spec.request.without_stacks && waited_ns < STACKS_TIMEOUT_NS;

	VEC_FOR_EACH(source, &job->sources)
		if (!dump_source_is_ready(source, job->dumps->traces, waits_for_stacks))
			return false;
	return true;
}

static void advance(void *arg)
{
	struct dump_job *job = arg;
	u64 waited_ns = now_ns() - job->stage_began_ns;

	switch (job->stage) {
	case STAGE_WAITING_FOR_TRACES:
		if (sources_are_ready(job, waited_ns) || waited_ns >= RECORDER_TIMEOUT_NS)
			return start_copying(job);
		break;
	case STAGE_LOADING_SYMBOLS:
		if (!dump_objects_request_symbols(&job->objects) && waited_ns < SYMBOLS_TIMEOUT_NS)
			break;
		if (job->spec.request.format->flags & DUMP_WITH_SOURCE)
			dump_objects_start_lines(&job->objects);
		return enter_stage(job, STAGE_READING_LINES);
	case STAGE_READING_LINES:
		if (!dump_objects_is_reading_lines(&job->objects) || waited_ns >= LINES_TIMEOUT_NS)
			return start_writing(job);
		break;
	case STAGE_COPYING:
	case STAGE_WRITING:
		return;
	}
	timer_fire_by(&job->timer, now_ns() + POLL_NS);
}

struct dump_job *dump_job_start(struct dumps *dumps, const struct dump_job_spec *spec)
{
	const struct dump_request *request = &spec->request;
	struct dump_job *job = NEW(struct dump_job);

	*job = (struct dump_job){ .dumps = dumps,
				  .spec = *spec,
				  .began_ns = now_ns(),
				  .addresses = -1,
				  .copy = -1,
				  .objects.mapped_objects = &dumps->traces->mapped_objects };
	job->spec.traces = NULL;
	job->spec.request.global = request->global ? xstrdup(request->global) : NULL;
	for (size_t i = 0; i < spec->trace_count; i++) {
		struct dump_source source;

		dump_source_init(&source, spec->traces[i],
				 request->format->flags & DUMP_WITH_RECORDER && !request->global);
		VEC_PUSH(&job->sources, source);
	}
	TAILQ_INSERT_TAIL(&dumps->jobs, job, link);
	timer_init(&job->timer, dumps->traces->event, advance, job);
	enter_stage(job, STAGE_WAITING_FOR_TRACES);
	return job;
}

struct dumps *dumps_new(struct trace_set *traces)
{
	struct dumps *dumps = NEW(struct dumps);

	dumps->traces = traces;
	TAILQ_INIT(&dumps->jobs);
	return dumps;
}

void dumps_free(struct dumps *dumps)
{
	struct dump_job *next = dumps ? TAILQ_FIRST(&dumps->jobs) : NULL;

	while (next) {
		struct dump_job *job = next;

		next = TAILQ_NEXT(job, link);
		finish(job, -ECANCELED, "the daemon is stopping", -1);
	}
	free(dumps);
}

u64 dumps_oldest_ns(const struct dumps *dumps)
{
	return TAILQ_EMPTY(&dumps->jobs) ? U64_MAX : TAILQ_FIRST(&dumps->jobs)->began_ns;
}
