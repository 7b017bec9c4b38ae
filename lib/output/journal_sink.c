// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdlib.h>
#include <syslog.h>
#include <time.h>

#include "base/cleanup.h"
#include "lib/output/cgroup_paths.h"
#include "lib/output/journal_entry.h"
#include "lib/output/journal_sink.h"
#include "lib/output/stack_dedup.h"
#include "lib/symbolizer/stack_id.h"
#include "lib/symbolizer/stack_json.h"

#define WINDOW_NS (DEDUP_WINDOW_SECONDS * NSEC_PER_SEC)
#define MAX_LINE (48U << 10) /* as journald's own LineMax */
/* Beyond this, hits wait in the rings. */
#define FULL_BACKLOG (1U << 20)
/* How long a silent journald may hold up the end of a trace, and the daemon's exit. */
#define END_TIMEOUT_NS (2 * NSEC_PER_SEC)
#define EXIT_TIMEOUT_NS (200 * NSEC_PER_MSEC)

/* A hit that is being logged. */
struct open_hit {
	struct sink_hit hit;
	u64 time_usec;	    /* real time */
	struct buffer line; /* still without its newline */
};

struct journal_sink {
	struct output_sink sink;
	struct journal_config config;
	struct journal_writer writer;
	struct buffer entry;
	struct cgroup_paths cgroup_paths;
	struct ratelimit lines;
	struct stack_dedup stack_dedup;
	bool limits_reports;

	struct open_hit open[2]; /* by is_event, as events may come between a report's pieces */
	u64 clock_offset_ns;	 /* from CLOCK_MONOTONIC to real time */

	u64 unreported_drops;
	u64 window_end_ns; /* 0 while there is nothing to fold or report */
	bool is_ending;
};

static struct journal_sink *journal_sink_of(struct output_sink *sink)
{
	return container_of(sink, struct journal_sink, sink);
}

/* Each reading of the offset differs a little, so it is kept until the clock is set. */
static u64 realtime_us(struct journal_sink *self, u64 monotonic_ns)
{
	u64 before_ns = tc_clock_ns(), after_ns, real_ns;
	struct timespec real;

	clock_gettime(CLOCK_REALTIME, &real);
	after_ns = tc_clock_ns();
	real_ns = real.tv_sec * NSEC_PER_SEC + real.tv_nsec;
	if (real_ns - self->clock_offset_ns - before_ns > after_ns - before_ns)
		self->clock_offset_ns = real_ns - before_ns - (after_ns - before_ns) / 2;
	return (self->clock_offset_ns + monotonic_ns) / 1000;
}

/* For a hit that is open. All its entries get the same time. */
static u64 time_usec_of(struct journal_sink *self, const struct sink_hit *hit)
{
	struct open_hit *open = &self->open[hit->is_event];

	if (!open->time_usec)
		open->time_usec = realtime_us(self, hit->time_ns);
	return open->time_usec;
}

static void begin_entry(struct journal_sink *self, struct buffer *entry, const char *id,
			int priority, const struct sink_hit *hit)
{
	const char *name = self->config.trace_name;

	journal_entry_add(entry, "MESSAGE_ID=%s", id);
	journal_entry_add(entry, "PRIORITY=%d", priority);
	journal_entry_add(entry, "SYSLOG_IDENTIFIER=" JOURNAL_IDENTIFIER);
	journal_entry_add_text(entry, "TRACE_NAME", name, strlen(name), "");
	if (hit) {
		journal_entry_add(entry, "TRACE_TIME=%llu", time_usec_of(self, hit));
		journal_entry_add(entry, "TRACE_HIT=%llu-%u", hit->time_ns, hit->lane);
		if (hit->is_sampled)
			journal_entry_add(entry, "TRACE_SAMPLED=1");
	}
}

/*
 * Saves how many entries would be lost if the daemon died now, so that the next one can report
 * them. That includes the drops in a TRACE_DROPPED entry that is still queued. Call it after any
 * change.
 */
static void save_unwritten(struct journal_sink *self)
{
	if (self->config.unwritten)
		WRITE_ONCE(*self->config.unwritten,
			   self->unreported_drops + self->stack_dedup.pending +
				   self->writer.queued_weight + !!self->open[0].line.size +
				   !!self->open[1].line.size);
}

static void drop(struct journal_sink *self, u64 count)
{
	self->sink.dropped += count;
	self->unreported_drops += count;
}

static void send_entry(struct journal_sink *self, struct buffer *entry, u64 count)
{
	self->sink.logged += journal_writer_put(&self->writer, entry, count);
	drop(self, MOVE_OUT(self->writer.lost_weight, 0));
}

static bool is_unlimited(const struct journal_sink *self, const struct sink_hit *hit)
{
	return hit->is_unlimited || (hit->is_periodic && !self->limits_reports);
}

static void log_message(struct journal_sink *self, const char *id, int priority,
			const struct sink_hit *hit, const char *text, size_t size)
{
	if (!is_unlimited(self, hit) && !ratelimit_allows(&self->lines, hit->time_ns)) {
		drop(self, 1);
		return;
	}
	begin_entry(self, &self->entry, id, priority, hit);
	journal_entry_add_text(&self->entry, "MESSAGE", text, size, "\t\n");
	send_entry(self, &self->entry, 1);
}

static void log_line(struct journal_sink *self, struct open_hit *open)
{
	log_message(self, JOURNAL_ID_OUTPUT, LOG_INFO, &open->hit, buffer_text(&open->line),
		    open->line.size);
	buffer_truncate(&open->line, 0);
}

static void log_unfinished_line(struct journal_sink *self, struct open_hit *open)
{
	if (open->line.size)
		log_line(self, open);
}

static void close_if_whole(struct journal_sink *self, struct open_hit *open)
{
	if (!open->hit.is_unfinished)
		log_unfinished_line(self, open);
}

static struct open_hit *switch_to_hit(struct journal_sink *self, const struct sink_hit *hit)
{
	struct open_hit *open = &self->open[hit->is_event];

	close_if_whole(self, &self->open[!hit->is_event]);
	if (!sink_hit_equal(hit, &open->hit)) {
		log_unfinished_line(self, open);
		open->time_usec = 0;
	}
	open->hit = *hit;
	return open;
}

static void take_text(struct output_sink *sink, const struct sink_hit *hit, const char *text,
		      size_t size)
{
	struct journal_sink *self = journal_sink_of(sink);
	struct open_hit *open = switch_to_hit(self, hit);

	while (size) {
		size_t room = min_t(size_t, size, MAX_LINE - open->line.size);
		const char *newline = memchr(text, '\n', room);
		size_t length = newline ? (size_t)(newline - text) : room;

		buffer_add(&open->line, text, length);
		if (newline || open->line.size == MAX_LINE)
			log_line(self, open);
		length += newline != NULL;
		text += length;
		size -= length;
	}
	save_unwritten(self);
}

static void take_diagnostic(struct output_sink *sink, const struct sink_hit *hit,
			    enum sink_severity severity, const char *message)
{
	struct journal_sink *self = journal_sink_of(sink);

	log_unfinished_line(self, switch_to_hit(self, hit));
	log_message(self, JOURNAL_ID_DIAGNOSTIC, severity == SINK_ERROR ? LOG_ERR : LOG_WARNING,
		    hit, message, strlen(message));
	save_unwritten(self);
}

static void describe_task(struct journal_sink *self, struct buffer *entry,
			  const struct tc_stack_record *task)
{
	const char *cgroup =
		task->cgroup_id ? cgroup_paths_get(&self->cgroup_paths, task->cgroup_id) : "";

	journal_entry_add(entry, "TRACE_PID=%u", task->pid);
	journal_entry_add_text(entry, "TRACE_COMM", task->comm,
			       strnlen(task->comm, sizeof(task->comm)), "");
	if (cgroup)
		journal_entry_add_text(entry, "TRACE_CGROUP", cgroup, strlen(cgroup), "");
	else
		journal_entry_add(entry, "TRACE_CGROUP=%llu", task->cgroup_id);
}

static void add_frame_details(struct buffer *entry, const struct symbolized_stack *stack)
{
	AUTO(buffer_release) struct buffer json = {};

	stack_json_add_frames(&json, stack);
	journal_entry_add_text(entry, "TRACE_FRAME_DETAILS", json.data, json.size, "");
}

/* Every field but TRACE_COUNT. */
static void describe_stack(struct journal_sink *self, struct buffer *entry,
			   const struct sink_hit *hit, const struct sink_stack *stack)
{
	struct symbolized_stack *symbolized = stack->symbolized;
	const char *addresses = stack_object_addresses(symbolized);
	struct stack_text text = sink_stack_text(stack);

	begin_entry(self, entry, JOURNAL_ID_STACK, LOG_INFO, hit);
	journal_entry_add_text(entry, "MESSAGE", text.data,
			       text.size - (text.size && text.data[text.size - 1] == '\n'), "\n");
	journal_entry_add_text(entry, "TRACE_PROBE", hit->point, strlen(hit->point), "");
	if (stack->record)
		describe_task(self, entry, stack->record);
	journal_entry_add_text(entry, "TRACE_FRAMES", addresses, strlen(addresses), "");
	if (symbolized->level == SYMBOLIZE_SOURCE)
		add_frame_details(entry, symbolized);
	journal_entry_add(entry, "TRACE_STACK_ID=%016llx", stack_id(symbolized));
	journal_entry_add(entry, "TRACE_STACK_END=%s", stack_end_name(symbolized->end));
}

static void send_stack(void *arg, struct buffer *entry, u64 count)
{
	journal_entry_add(entry, "TRACE_COUNT=%llu", count);
	send_entry(arg, entry, count);
	save_unwritten(arg);
}

static void take_stack(struct output_sink *sink, const struct sink_hit *hit,
		       const struct sink_stack *stack)
{
	struct journal_sink *self = journal_sink_of(sink);
	struct buffer *first_repeat = NULL;

	log_unfinished_line(self, switch_to_hit(self, hit));
	switch (is_unlimited(self, hit) ?
			DEDUP_LOG :
			stack_dedup_check(&self->stack_dedup, hit, stack, &first_repeat)) {
	case DEDUP_LOG:
		describe_stack(self, &self->entry, hit, stack);
		send_stack(self, &self->entry, 1);
		break;
	case DEDUP_COUNTED:
		sink->folded++;
		if (first_repeat)
			describe_stack(self, first_repeat, hit, stack);
		break;
	case DEDUP_DROP:
		drop(self, 1);
	}
	save_unwritten(self);
}

/* self->entry has its MESSAGE already. If this entry is lost too, a later one counts these. */
static void report_drops(struct journal_sink *self, u64 count)
{
	begin_entry(self, &self->entry, JOURNAL_ID_DROPPED, LOG_WARNING, NULL);
	journal_entry_add(&self->entry, "TRACE_DROPPED=%llu", count);
	journal_writer_put(&self->writer, &self->entry, count);
	self->unreported_drops += MOVE_OUT(self->writer.lost_weight, 0);
	save_unwritten(self);
}

static void report_restart(struct output_sink *sink, u64 lost, bool may_repeat)
{
	struct journal_sink *self = journal_sink_of(sink);

	lost += self->config.unwritten ? READ_ONCE(*self->config.unwritten) : 0;
	if (!lost && !may_repeat)
		return;
	sink->dropped += lost;
	journal_entry_add(&self->entry,
			  "MESSAGE=Up to %llu entries were lost when the daemon stopped%s", lost,
			  may_repeat ? ", and one hit may be repeated" : "");
	journal_entry_add(&self->entry, "TRACE_REPEATED=%d", may_repeat);
	report_drops(self, lost);
}

static void end_window(struct journal_sink *self)
{
	stack_dedup_end_window(&self->stack_dedup, send_stack, self);
	if (self->unreported_drops) {
		journal_entry_add(&self->entry,
				  "MESSAGE=%llu entries were dropped; the log rate is %u a second",
				  self->unreported_drops, self->config.rate);
		report_drops(self, MOVE_OUT(self->unreported_drops, 0));
	}
	self->window_end_ns = 0;
}

static bool is_full(struct output_sink *sink)
{
	const struct journal_sink *self = journal_sink_of(sink);

	return journal_writer_backlog(&self->writer) >= FULL_BACKLOG &&
	       !(self->is_ending && journal_writer_stalled_ns(&self->writer) > END_TIMEOUT_NS);
}

static void begin_shutdown(struct output_sink *sink)
{
	journal_sink_of(sink)->is_ending = true;
}

static u64 flush(struct output_sink *sink, u64 now_ns)
{
	struct journal_sink *self = journal_sink_of(sink);
	bool was_full = is_full(sink);
	u64 retry_ns;

	for (size_t i = 0; i < ARRAY_SIZE(self->open) && !was_full; i++)
		close_if_whole(self, &self->open[i]);

	/* While journald takes nothing, the window only grows. */
	if (self->window_end_ns && now_ns >= self->window_end_ns) {
		self->window_end_ns = 0;
		if (!was_full)
			end_window(self);
	}
	retry_ns = journal_writer_flush(&self->writer);
	drop(self, MOVE_OUT(self->writer.lost_weight, 0));
	save_unwritten(self);
	if (!self->window_end_ns && (self->stack_dedup.seen.count || self->unreported_drops))
		self->window_end_ns = now_ns + WINDOW_NS;

	if (was_full)
		return is_full(sink) ? retry_ns : now_ns;
	return min_t(u64, retry_ns, self->window_end_ns ?: U64_MAX);
}

/* If the trace goes on, the count of what cannot be written is saved for the next daemon. */
static void free_sink(struct output_sink *sink)
{
	struct journal_sink *self = journal_sink_of(sink);

	for (size_t i = 0; i < ARRAY_SIZE(self->open); i++) {
		log_unfinished_line(self, &self->open[i]);
		buffer_release(&self->open[i].line);
	}
	end_window(self);
	if (self->is_ending && self->config.fallback) {
		journal_writer_move_queue(&self->writer, self->config.fallback);
		self->config.fallback->lost_weight += MOVE_OUT(self->unreported_drops, 0);
	}
	journal_writer_wait(&self->writer, EXIT_TIMEOUT_NS);
	save_unwritten(self);

	journal_writer_release(&self->writer);
	stack_dedup_release(&self->stack_dedup);
	buffer_release(&self->entry);
	cgroup_paths_release(&self->cgroup_paths);
	free((char *)self->config.trace_name);
	free(self);
}

struct output_sink *journal_sink_new(const struct journal_config *config)
{
	struct journal_sink *self = NEW(struct journal_sink);
	u32 rate = config->rate ?: JOURNAL_DEFAULT_RATE;

	self->config = *config;
	self->config.trace_name = xstrdup(config->trace_name);
	self->config.rate = rate;
	self->limits_reports = config->rate;
	self->writer = (struct journal_writer){ .send = config->send, .arg = config->arg };
	self->lines = ratelimit_new(rate, DEDUP_WINDOW_SECONDS);
	/* A new stack is what a trace is there to show, so a low rate does not hold it back. */
	stack_dedup_init(&self->stack_dedup, max_t(u32, rate, JOURNAL_DEFAULT_RATE), rate);
	self->sink = (struct output_sink){
		.text = take_text,
		.stack = take_stack,
		.diagnostic = take_diagnostic,
		.flush = flush,
		.is_full = is_full,
		.report_restart = report_restart,
		.begin_shutdown = begin_shutdown,
		.free = free_sink,
	};
	return &self->sink;
}
