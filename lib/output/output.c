// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/cleanup.h"
#include "lib/output/flight_recorder.h"
#include "lib/output/report_tracker.h"

/* How long a handler may take between reading the clock and publishing, with order kept. */
#define SETTLE_NS (20 * NSEC_PER_MSEC)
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
struct front {
	u32 lane;
	struct lane_hit hit;
};

struct output {
	struct output_config config;
	struct hit_printer printer;
	struct lane *lanes;
	struct front *fronts;
	u32 front_count;
	u64 hits;
	struct recorder recorder;
	struct reports reports;
	struct buffer playback;
	bool is_playing_back;
};

/* Tells the sink what an earlier reader of these rings left undone. */
static void inherit(struct output *output)
{
	struct output_sink *sink = output->config.sink;
	bool may_repeat = false;
	u64 lost = 0;

	for (u32 i = 0; i < output->config.lanes; i++) {
		lost += MOVE_OUT(output->lanes[i].shared->spilled, 0);
		may_repeat |= MOVE_OUT(output->lanes[i].shared->is_in_hit, 0);
	}
	if (sink->inherit)
		sink->inherit(sink, lost, may_repeat);
}

int output_new(const struct output_config *config, struct output **ret, struct error *error)
{
	struct output *output = NEW(struct output);

	output->config = *config;
	output->recorder.size = config->flight_recorder;
	output->reports.config = &output->config;
	output->lanes = xzalloc(config->lanes * sizeof(*output->lanes));
	output->fronts = xzalloc(config->lanes * sizeof(*output->fronts));
	for (u32 i = 0; i < config->lanes; i++)
		lane_init(&output->lanes[i], config->rings, config->lanes, config->ring_size, i);

	if (hit_printer_init(&output->printer, &output->config)) {
		output_free(output);
		return error_set(error, -EINVAL, "the script's image is malformed");
	}
	inherit(output);
	*ret = output;
	return 0;
}

void output_free(struct output *output)
{
	if (!output)
		return;
	output->config.sink->free(output->config.sink);
	hit_printer_release(&output->printer);
	reports_release(&output->reports);
	for (u32 i = 0; i < output->config.lanes; i++)
		lane_release(&output->lanes[i]);
	buffer_release(&output->playback);
	free(output->lanes);
	free(output->fronts);
	free(output);
}

static void fetch(struct output *output)
{
	output->front_count = 0;
	for (u32 i = 0; i < output->config.lanes; i++) {
		struct front *front = &output->fronts[output->front_count];

		lane_fetch(&output->lanes[i]);
		front->lane = i;
		output->front_count += lane_peek(&output->lanes[i], &front->hit);
	}
}

static struct front *oldest_front(struct output *output)
{
	struct front *oldest = NULL;

	for (struct front *front = output->fronts; front < output->fronts + output->front_count;
	     front++)
		if (!oldest || front->hit.start->time_ns < oldest->hit.start->time_ns)
			oldest = front;
	return oldest;
}

/* Waiting for stragglers must not be what makes a ring overflow. */
static bool is_under_pressure(const struct output *output)
{
	for (u32 i = 0; i < output->front_count; i++) {
		const struct lane *lane = &output->lanes[output->fronts[i].lane];

		if (lane_queued(lane) >= lane->size / 4)
			return true;
	}
	return false;
}

static bool is_too_recent(const struct output *output, u64 time_ns, u64 now_ns)
{
	/* A time far in the future is damaged, and waiting for it would stop all output. */
	return time_ns + SETTLE_NS > now_ns && time_ns < now_ns + RETRY_NS &&
	       !is_under_pressure(output);
}

static size_t backlog(const struct output *output)
{
	size_t bytes = 0;

	for (u32 i = 0; i < output->front_count; i++)
		bytes += lane_queued(&output->lanes[output->fronts[i].lane]);
	return bytes;
}

static bool is_control(const struct output *output, u32 lane)
{
	return lane == TC_CONTROL_LANE(output->config.lanes);
}

/* Half of each ring is left for what comes before the next drain. */
static bool recorder_is_overfull(const struct output *output)
{
	for (u32 i = 0; i < output->front_count; i++) {
		const struct lane *lane = &output->lanes[output->fronts[i].lane];

		if (lane_queued(lane) > lane->size / 2)
			return true;
	}
	return backlog(output) > output->recorder.size;
}

/* Begin, end and error probes run once, and what they print is the trace's result. */
static u32 print_flags(const struct output *output, const struct front *front)
{
	if (is_control(output, front->lane))
		return PRINT_URGENT | PRINT_OUTPUT | PRINT_UNLIMITED;
	if (!output->recorder.size)
		return PRINT_URGENT | PRINT_OUTPUT;
	return PRINT_OUTPUT |
	       (front->hit.start->time_ns <= output->recorder.unlimited_until_ns ? PRINT_UNLIMITED :
										   0);
}

static void pass_front(struct output *output, struct front *front)
{
	struct lane *lane = &output->lanes[front->lane];

	lane_consume(lane, &front->hit);
	if (!lane_peek(lane, &front->hit))
		*front = output->fronts[--output->front_count];
}

static bool print_front(struct output *output, struct front *front)
{
	struct tc_ring_shared *shared = output->lanes[front->lane].shared;
	u32 flags = print_flags(output, front) |
		    reports_judge(&output->reports, &front->hit, front->lane);
	bool is_printed;

	/* A script that has its flight recorder written out must not get round the log rate. */
	if (output->recorder.size)
		flags &= ~PRINT_PERIODIC;
	WRITE_ONCE(shared->is_in_hit, true);
	is_printed = hit_print(&output->printer, &front->hit, front->lane, flags);
	if (is_printed)
		pass_front(output, front);
	WRITE_ONCE(shared->is_in_hit, false);
	output->hits += is_printed;
	return is_printed;
}

static enum pause print_in_order(struct output *output, u64 now_ns, bool writers_stopped)
{
	struct output_sink *sink = output->config.sink;
	struct front *front;
	size_t bytes = 0;

	while ((front = oldest_front(output))) {
		if (recorder_holds(&output->recorder, &front->hit) &&
		    !is_control(output, front->lane)) {
			if (!recorder_is_overfull(output))
				return PAUSE_RECORDING;
			output->recorder.discarded++;
			pass_front(output, front);
			continue;
		}
		if (bytes >= BYTES_PER_DRAIN)
			return PAUSE_YIELD;
		if (sink->is_full && sink->is_full(sink))
			return PAUSE_SINK_FULL;
		if (!writers_stopped && is_too_recent(output, front->hit.start->time_ns, now_ns))
			return PAUSE_TOO_RECENT;

		bytes += front->hit.end - (const char *)front->hit.start;
		if (!print_front(output, front))
			return PAUSE_STACK_WAITS;
	}
	return PAUSE_EMPTY;
}

/* A report keeps others waiting while it waits for room, so it is taken in however slow the sink.
 */
static bool takes_in_report(const struct output *output, u32 number)
{
	const struct lane *lane = &output->lanes[number];

	return number == TC_REPORT_LANE(output->config.lanes) && !output->recorder.size &&
	       lane_queued(lane) < output->config.report_memory &&
	       (lane->spilled || lane_holds_long_hit(lane));
}

static void serve_writers(struct output *output, enum pause pause)
{
	bool spills = pause == PAUSE_STACK_WAITS && backlog(output) < MAX_BACKLOG;
	bool wakes_when_filling = pause == PAUSE_TOO_RECENT || spills;

	for (u32 i = 0; i < output->config.lanes; i++) {
		struct lane *lane = &output->lanes[i];
		bool takes_in = takes_in_report(output, i);

		lane_make_room(lane, spills || takes_in);
		lane_wake_after(lane, wakes_when_filling || takes_in ? lane->size / 4 :
								       pause == PAUSE_EMPTY);
	}
	/* A writer that missed the new wake_at has published before the host's next poll(). */
	smp_mb();
}

static bool is_fetched(const struct output *output)
{
	for (u32 i = 0; i < output->config.lanes; i++)
		if (!lane_is_fetched(&output->lanes[i]))
			return false;
	return true;
}

/* Returns whether anything has come since the last time. */
static bool scan_for_recorder(struct output *output)
{
	bool has_news = false;

	for (u32 i = 0; output->recorder.size && !is_control(output, i); i++)
		has_news |=
			recorder_scan(&output->recorder, &output->printer, &output->lanes[i], i);
	return has_news;
}

u64 output_drain(struct output *output, bool writers_stopped)
{
	struct output_sink *sink = output->config.sink;
	/* Read before the heads, so that all that settled by then is fetched. */
	u64 now_ns = tc_clock_ns();
	u64 deadline_ns;
	enum pause pause;
	bool has_news;

	fetch(output);
	has_news = scan_for_recorder(output);
	pause = print_in_order(output, now_ns, writers_stopped);
	output->is_playing_back &= pause != PAUSE_EMPTY && pause != PAUSE_RECORDING;
	/* A busy recorder is looked at now and then, and an idle one when its next hit comes. */
	if (pause == PAUSE_RECORDING)
		pause = has_news ? PAUSE_TOO_RECENT : PAUSE_EMPTY;
	stack_namer_end_drain(&output->printer.namer);
	deadline_ns = sink->flush(sink, now_ns);
	serve_writers(output, pause);

	switch (pause) {
	case PAUSE_EMPTY:
		return is_fetched(output) ? deadline_ns : now_ns;
	case PAUSE_TOO_RECENT:
		return min_t(u64, deadline_ns, now_ns + SETTLE_NS);
	case PAUSE_YIELD:
		return now_ns;
	default:
		return min_t(u64, deadline_ns, now_ns + RETRY_NS);
	}
}

void output_hurry(struct output *output)
{
	recorder_release(&output->recorder, U64_MAX, false);
	if (output->config.sink->hurry)
		output->config.sink->hurry(output->config.sink);
}

void output_begin_playback(struct output *output)
{
	recorder_release(&output->recorder, tc_clock_ns(), false);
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
		if (lane_queued(&output->lanes[i]))
			return false;
	return is_fetched(output);
}

u64 output_oldest_ns(struct output *output)
{
	const struct front *front;

	fetch(output);
	front = oldest_front(output);
	return front ? front->hit.start->time_ns : U64_MAX;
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
		counters.damaged += output->lanes[i].damaged;
	return counters;
}
