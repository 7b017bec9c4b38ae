// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/cleanup.h"
#include "lib/output/flight_recorder.h"
#include "lib/output/report_tracker.h"

/* How long a handler may take between reading the clock and publishing, with order kept. */
#define REORDER_WINDOW_NS (20 * NSEC_PER_MSEC)
#define RETRY_NS (250 * NSEC_PER_MSEC)
#define BYTES_PER_DRAIN (256U << 10)
/* What may queue up outside the rings while a stack waits. */
#define MAX_BACKLOG (32U << 20)

enum pause {
	PAUSE_EMPTY,
	PAUSE_RECORDING,
	PAUSE_TOO_RECENT,
	PAUSE_STACK_WAITS,
	PAUSE_SINK_FULL,
	PAUSE_YIELD
};

/* A lane with something queued, and its oldest hit. */
struct lane_head {
	u32 lane;
	struct hit_records hit;
};

struct output {
	struct output_config config;
	struct hit_printer printer;
	struct ring_reader *readers; /* by lane */
	struct lane_head *heads;
	u32 head_count;
	u64 hits;
	struct flight_recorder recorder;
	struct report_tracker report_tracker;
	struct buffer playback;
	bool is_playing_back;
};

/* Tells the sink what an earlier reader of these rings left undone. */
static void report_restart(struct output *output)
{
	struct output_sink *sink = output->config.sink;
	bool may_repeat = false;
	u64 lost = 0;

	for (u32 i = 0; i < output->config.lanes; i++) {
		lost += MOVE_OUT(output->readers[i].shared->spilled, 0);
		may_repeat |= MOVE_OUT(output->readers[i].shared->is_in_hit, 0);
	}
	if (sink->report_restart)
		sink->report_restart(sink, lost, may_repeat);
}

int output_new(const struct output_config *config, struct output **ret, struct error *error)
{
	struct output *output = NEW(struct output);

	output->config = *config;
	output->recorder.size = config->flight_recorder;
	output->report_tracker.config = &output->config;
	output->readers = xzalloc(config->lanes * sizeof(*output->readers));
	output->heads = xzalloc(config->lanes * sizeof(*output->heads));
	for (u32 i = 0; i < config->lanes; i++)
		ring_reader_init(&output->readers[i], config->rings, config->lanes,
				 config->ring_size, i);

	if (hit_printer_init(&output->printer, &output->config)) {
		output_free(output);
		return error_set(error, -EINVAL, "the script's image is malformed");
	}
	report_restart(output);
	*ret = output;
	return 0;
}

void output_free(struct output *output)
{
	if (!output)
		return;
	output->config.sink->free(output->config.sink);
	hit_printer_release(&output->printer);
	report_tracker_release(&output->report_tracker);
	for (u32 i = 0; i < output->config.lanes; i++)
		ring_reader_release(&output->readers[i]);
	buffer_release(&output->playback);
	free(output->readers);
	free(output->heads);
	free(output);
}

static void fetch(struct output *output)
{
	output->head_count = 0;
	for (u32 i = 0; i < output->config.lanes; i++) {
		struct lane_head *head = &output->heads[output->head_count];

		ring_reader_fetch(&output->readers[i]);
		head->lane = i;
		output->head_count += ring_reader_peek(&output->readers[i], &head->hit);
	}
}

static struct lane_head *oldest_head(struct output *output)
{
	struct lane_head *oldest = NULL;

	for (struct lane_head *head = output->heads; head < output->heads + output->head_count;
	     head++)
		if (!oldest || head->hit.start->time_ns < oldest->hit.start->time_ns)
			oldest = head;
	return oldest;
}

/* Waiting for older hits from other CPUs must not be what makes a ring overflow. */
static bool is_under_pressure(const struct output *output)
{
	for (u32 i = 0; i < output->head_count; i++) {
		const struct ring_reader *reader = &output->readers[output->heads[i].lane];

		if (ring_reader_queued(reader) >= reader->size / 4)
			return true;
	}
	return false;
}

static bool is_too_recent(const struct output *output, u64 time_ns, u64 now_ns)
{
	/* A time far in the future is damaged, and waiting for it would stop all output. */
	return time_ns + REORDER_WINDOW_NS > now_ns && time_ns < now_ns + RETRY_NS &&
	       !is_under_pressure(output);
}

static size_t backlog(const struct output *output)
{
	size_t bytes = 0;

	for (u32 i = 0; i < output->head_count; i++)
		bytes += ring_reader_queued(&output->readers[output->heads[i].lane]);
	return bytes;
}

static bool is_control(const struct output *output, u32 lane)
{
	return lane == TC_CONTROL_LANE(output->config.lanes);
}

/* Half of each ring is left for what comes before the next drain. */
static bool recorder_is_overfull(const struct output *output)
{
	for (u32 i = 0; i < output->head_count; i++) {
		const struct ring_reader *reader = &output->readers[output->heads[i].lane];

		if (ring_reader_queued(reader) > reader->size / 2)
			return true;
	}
	return backlog(output) > output->recorder.size;
}

/* Begin, end and error probes run once, and what they print is the trace's result. */
static u32 print_flags(const struct output *output, const struct lane_head *head)
{
	if (is_control(output, head->lane))
		return PRINT_URGENT | PRINT_OUTPUT | PRINT_UNLIMITED;
	if (!output->recorder.size)
		return PRINT_URGENT | PRINT_OUTPUT;
	return PRINT_OUTPUT |
	       (head->hit.start->time_ns <= output->recorder.unlimited_until_ns ? PRINT_UNLIMITED :
										  0);
}

static void consume_head(struct output *output, struct lane_head *head)
{
	struct ring_reader *reader = &output->readers[head->lane];

	ring_reader_consume(reader, &head->hit);
	if (!ring_reader_peek(reader, &head->hit))
		*head = output->heads[--output->head_count];
}

static bool print_head(struct output *output, struct lane_head *head)
{
	struct tc_ring_shared *shared = output->readers[head->lane].shared;
	u32 flags = print_flags(output, head) |
		    report_tracker_flags(&output->report_tracker, &head->hit, head->lane);
	bool is_printed;

	/* A script that has its flight recorder written out must not get round the log rate. */
	if (output->recorder.size)
		flags &= ~PRINT_PERIODIC;
	WRITE_ONCE(shared->is_in_hit, true);
	is_printed = hit_print(&output->printer, &head->hit, head->lane, flags);
	if (is_printed)
		consume_head(output, head);
	WRITE_ONCE(shared->is_in_hit, false);
	output->hits += is_printed;
	return is_printed;
}

static enum pause print_in_order(struct output *output, u64 now_ns, bool writers_stopped)
{
	struct output_sink *sink = output->config.sink;
	struct lane_head *head;
	size_t bytes = 0;

	while ((head = oldest_head(output))) {
		if (flight_recorder_holds(&output->recorder, &head->hit) &&
		    !is_control(output, head->lane)) {
			if (!recorder_is_overfull(output))
				return PAUSE_RECORDING;
			output->recorder.discarded++;
			consume_head(output, head);
			continue;
		}
		if (bytes >= BYTES_PER_DRAIN)
			return PAUSE_YIELD;
		if (sink->is_full && sink->is_full(sink))
			return PAUSE_SINK_FULL;
		if (!writers_stopped && is_too_recent(output, head->hit.start->time_ns, now_ns))
			return PAUSE_TOO_RECENT;

		bytes += head->hit.end - (const char *)head->hit.start;
		if (!print_head(output, head))
			return PAUSE_STACK_WAITS;
	}
	return PAUSE_EMPTY;
}

/* A report that waits for room holds up others, so it is buffered however slow the sink is. */
static bool buffers_report(const struct output *output, u32 number)
{
	const struct ring_reader *reader = &output->readers[number];

	return number == TC_REPORT_LANE(output->config.lanes) && !output->recorder.size &&
	       ring_reader_queued(reader) < output->config.report_memory &&
	       (reader->spilled || ring_reader_holds_long_hit(reader));
}

static void update_rings(struct output *output, enum pause pause)
{
	bool spills = pause == PAUSE_STACK_WAITS && backlog(output) < MAX_BACKLOG;
	bool wakes_when_filling = pause == PAUSE_TOO_RECENT || spills;

	for (u32 i = 0; i < output->config.lanes; i++) {
		struct ring_reader *reader = &output->readers[i];
		bool buffers = buffers_report(output, i);

		ring_reader_make_room(reader, spills || buffers);
		ring_reader_wake_after(reader, wakes_when_filling || buffers ?
						       reader->size / 4 :
						       pause == PAUSE_EMPTY);
	}
	/* A writer that missed the new wake_at has published before the host's next poll(). */
	smp_mb();
}

static bool is_fetched(const struct output *output)
{
	for (u32 i = 0; i < output->config.lanes; i++)
		if (!ring_reader_is_fetched(&output->readers[i]))
			return false;
	return true;
}

/* Returns whether anything has come since the last time. */
static bool scan_for_recorder(struct output *output)
{
	bool has_new_hits = false;

	for (u32 i = 0; output->recorder.size && !is_control(output, i); i++)
		has_new_hits |= flight_recorder_scan(&output->recorder, &output->printer,
						     &output->readers[i], i);
	return has_new_hits;
}

u64 output_drain(struct output *output, bool writers_stopped)
{
	struct output_sink *sink = output->config.sink;
	/* Read before the heads, so that all that settled by then is fetched. */
	u64 now_ns = tc_clock_ns();
	u64 deadline_ns;
	enum pause pause;
	bool has_new_hits;

	fetch(output);
	has_new_hits = scan_for_recorder(output);
	pause = print_in_order(output, now_ns, writers_stopped);
	output->is_playing_back &= pause != PAUSE_EMPTY && pause != PAUSE_RECORDING;
	/* A busy recorder is looked at now and then, and an idle one when its next hit comes. */
	if (pause == PAUSE_RECORDING)
		pause = has_new_hits ? PAUSE_TOO_RECENT : PAUSE_EMPTY;
	stack_cache_clear(&output->printer.stacks);
	deadline_ns = sink->flush(sink, now_ns);
	update_rings(output, pause);

	switch (pause) {
	case PAUSE_EMPTY:
		return is_fetched(output) ? deadline_ns : now_ns;
	case PAUSE_TOO_RECENT:
		return min_t(u64, deadline_ns, now_ns + REORDER_WINDOW_NS);
	case PAUSE_YIELD:
		return now_ns;
	default:
		return min_t(u64, deadline_ns, now_ns + RETRY_NS);
	}
}

void output_begin_shutdown(struct output *output)
{
	flight_recorder_flush(&output->recorder, U64_MAX, false);
	if (output->config.sink->begin_shutdown)
		output->config.sink->begin_shutdown(output->config.sink);
}

void output_begin_playback(struct output *output)
{
	flight_recorder_flush(&output->recorder, tc_clock_ns(), false);
	output->printer.transcript = &output->playback;
	output->is_playing_back = true;
}

bool output_is_playing_back(const struct output *output)
{
	return output->is_playing_back;
}

struct buffer output_take_playback(struct output *output)
{
	output->printer.transcript = NULL;
	return MOVE_OUT(output->playback, (struct buffer){});
}

bool output_is_empty(const struct output *output)
{
	for (u32 i = 0; i < output->config.lanes; i++)
		if (ring_reader_queued(&output->readers[i]))
			return false;
	return is_fetched(output);
}

u64 output_oldest_ns(struct output *output)
{
	const struct lane_head *head;

	fetch(output);
	head = oldest_head(output);
	return head ? head->hit.start->time_ns : U64_MAX;
}

struct output_counters output_counters(const struct output *output)
{
	struct output_counters counters = {
		.hits = output->hits,
		.errors = output->printer.errors,
		.damaged = output->printer.damaged,
		.discarded = output->recorder.discarded,
		.recorded_bytes = output->recorder.size ? backlog(output) : 0,
		.logged = output->config.sink->logged,
		.folded = output->config.sink->folded,
		.dropped = output->config.sink->dropped,
	};

	for (u32 i = 0; i < output->config.lanes; i++)
		counters.damaged += output->readers[i].damaged;
	return counters;
}
