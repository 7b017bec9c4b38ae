// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdlib.h>

#include "base/buffer.h"
#include "base/table.h"
#include "lib/output/text_sink.h"

#define GATHERED_SIZE (32U << 10)
#define MAX_REMEMBERED_WARNINGS 1024
#define SAMPLED_MARK \
	"WARNING: these totals are too low: over its CPU budget, the trace was sampled or paused\n"

struct text_sink {
	struct output_sink sink;
	struct text_writer writer;
	struct buffer gathered; /* for stdout */
	struct sink_hit marked; /* the last that was said to be sampled */
	struct table warnings;	/* that have been shown */
};

static struct text_sink *text_sink_of(struct output_sink *sink)
{
	return container_of(sink, struct text_sink, sink);
}

static void write_gathered(struct text_sink *self)
{
	if (!self->gathered.size)
		return;
	self->writer.write(self->writer.arg, TEXT_STDOUT, self->gathered.data, self->gathered.size);
	buffer_truncate(&self->gathered, 0);
}

/* Before each report, and once a second for events. */
static void mark_as_sampled(struct text_sink *self, const struct sink_hit *hit)
{
	if (sink_hit_equal(hit, &self->marked) ||
	    (hit->is_event && self->marked.time_ns &&
	     hit->time_ns < self->marked.time_ns + NSEC_PER_SEC))
		return;
	self->marked = *hit;
	write_gathered(self);
	self->writer.write(self->writer.arg, TEXT_STDERR, SAMPLED_MARK, strlen(SAMPLED_MARK));
}

static void take_text(struct output_sink *sink, const struct sink_hit *hit, const char *text,
		      size_t size)
{
	struct text_sink *self = text_sink_of(sink);

	if (hit->is_sampled)
		mark_as_sampled(self, hit);
	if (self->gathered.size + size > GATHERED_SIZE)
		write_gathered(self);
	buffer_add(&self->gathered, text, size);
}

static void take_stack(struct output_sink *sink, const struct sink_hit *hit,
		       const struct sink_stack *stack)
{
	struct stack_text text = sink_stack_text(stack);

	take_text(sink, hit, text.data, text.size);
}

static bool is_repeated(struct text_sink *self, const char *warning)
{
	if (table_get_name(&self->warnings, warning))
		return true;
	if (self->warnings.count == MAX_REMEMBERED_WARNINGS)
		table_release(&self->warnings, NULL);
	table_put_name(&self->warnings, warning, self);
	return false;
}

static void take_diagnostic(struct output_sink *sink, const struct sink_hit *hit,
			    enum sink_severity severity, const char *message)
{
	struct text_sink *self = text_sink_of(sink);

	if (severity == SINK_WARNING && is_repeated(self, message))
		return;

	char *line = xasprintf("%s\n", message);
	write_gathered(self);
	self->writer.write(self->writer.arg, TEXT_STDERR, line, strlen(line));
	free(line);
}

static u64 flush(struct output_sink *sink, u64 now_ns)
{
	write_gathered(text_sink_of(sink));
	return U64_MAX;
}

static bool is_full(struct output_sink *sink)
{
	const struct text_writer *writer = &text_sink_of(sink)->writer;

	return writer->is_full && writer->is_full(writer->arg);
}

static void free_sink(struct output_sink *sink)
{
	struct text_sink *self = text_sink_of(sink);

	write_gathered(self);
	buffer_release(&self->gathered);
	table_release(&self->warnings, NULL);
	free(self);
}

struct output_sink *text_sink_new(const struct text_writer *writer)
{
	struct text_sink *self = NEW(struct text_sink);

	self->writer = *writer;
	self->sink = (struct output_sink){
		.text = take_text,
		.stack = take_stack,
		.diagnostic = take_diagnostic,
		.flush = flush,
		.is_full = is_full,
		.free = free_sink,
	};
	return &self->sink;
}
