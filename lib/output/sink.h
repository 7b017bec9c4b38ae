/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where a trace's output ends up: the terminal (text_sink.h) or the journal (journal_sink.h). */
#pragma once

#include "lib/symbolizer/stack_text.h"
#include "runtime/abi/record.h"

struct sink_hit {
	u64 time_ns; /* CLOCK_MONOTONIC */
	u32 lane;
	bool is_event;	    /* otherwise it may come in several pieces, of equal time and lane */
	bool is_unfinished; /* another piece is to come, perhaps after other hits */
	bool is_periodic;   /* a report, which the default log rate lets through whole */
	bool is_sampled;   /* it prints totals, and a budget has passed over some of their events */
	bool is_unlimited; /* free of the log rate */
	const char *point; /* pp(); it lasts as long as the trace */
};

/* A backtrace that a script has printed. It lasts until the drain ends. */
struct sink_stack {
	struct symbolized_stack *symbolized;
	enum tc_stack_style style;
	u32 text_flags; /* enum stack_text_flag */
	/* For the task that it was taken from. NULL if the stack is an argument of a printf. */
	const struct tc_stack_record *record;
	struct stack_text printf_text; /* then all that the printf prints */
};

/* What the script would have the terminal show. */
static inline struct stack_text sink_stack_text(const struct sink_stack *stack)
{
	return stack->record ? stack_text(stack->symbolized, stack->style, stack->text_flags) :
			       stack->printf_text;
}

enum sink_severity { SINK_WARNING, SINK_ERROR };

static inline bool sink_hit_equal(const struct sink_hit *a, const struct sink_hit *b)
{
	return a->time_ns == b->time_ns && a->lane == b->lane;
}

struct output_sink {
	void (*text)(struct output_sink *sink, const struct sink_hit *hit, const char *text,
		     size_t size);
	void (*stack)(struct output_sink *sink, const struct sink_hit *hit,
		      const struct sink_stack *stack);
	/* The message is ready to print, and has no final newline. */
	void (*diagnostic)(struct output_sink *sink, const struct sink_hit *hit,
			   enum sink_severity severity, const char *message);
	/* Passes on what is due. Returns when more will be, or U64_MAX. */
	u64 (*flush)(struct output_sink *sink, u64 now_ns);
	bool (*is_full)(struct output_sink *sink); /* may be NULL */
	/* The last daemon lost so many hits, and may have written the next one. May be NULL. */
	void (*report_restart)(struct output_sink *sink, u64 lost, bool may_repeat);
	/* No more hits will be published, so waiting for room must end somewhere. May be NULL. */
	void (*begin_shutdown)(struct output_sink *sink);
	/* Passes on all that is left. */
	void (*free)(struct output_sink *sink);

	u64 logged, folded, dropped; /* as in struct output_counters */
};
