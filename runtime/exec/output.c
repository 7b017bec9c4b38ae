// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtime/exec/output.h"

#include "runtime/exec/run.h"
#include "runtime/exec/string.h"
#include "runtime/stack/stack.h"

#define READ_COST 180
/* The reader makes text of a whole piece at once. */
#define PIECE_SIZE (32U << 10)

static void publish(struct tc_context *context)
{
	if (unlikely(tc_ring_publish(&context->ring)))
		tc_host_wake_reader(context);
}

void tc_output_finish(struct tc_context *context)
{
	struct tc_lane *lane = tc_lane_of(context);

	context->has_output = false;
	if (unlikely(lane->context.is_losing_output)) {
		lane->context.is_losing_output = false;
		tc_ring_discard(&context->ring);
		context->lost_output += !lane->has_withdrawn_output;
		context->has_lost_output |= !lane->has_withdrawn_output;
		lane->has_withdrawn_output = false;
		return;
	}
	publish(context);
}

void tc_output_withdraw(struct tc_lane *lane)
{
	struct tc_context *context = &lane->context;

	if (context->lane < tc_report_lane(context->program))
		context->has_output = context->is_losing_output = lane->has_withdrawn_output = true;
}

static bool needs_hit_record(const struct tc_lane *lane)
{
	const struct tc_context *context = &lane->context;

	return context->ring.next == context->ring.head ||
	       (context->lane >= tc_report_lane(context->program) &&
		context->ring.next - lane->piece_start >= PIECE_SIZE);
}

/* Puts a HIT record first if none is waiting to be published, or its piece is full. */
static void *reserve(struct tc_lane *lane, enum tc_record_type type, u32 detail, u32 size)
{
	struct tc_ring *ring = &lane->context.ring;
	struct tc_hit_record *hit = NULL;
	u64 start = ring->next;
	void *record;

	if (needs_hit_record(lane)) {
		hit = tc_ring_reserve(ring, TC_RECORD_HIT, *lane->context.site_number,
				      sizeof(*hit));
		if (!hit)
			return NULL;
		hit->time_ns = lane->hit_time_ns;
	}
	record = tc_ring_reserve(ring, type, detail, size);
	if (!record) {
		ring->next = start;
	} else if (hit) {
		if (start != ring->head)
			lane->piece->header.type = TC_RECORD_PIECE;
		lane->piece = hit;
		lane->piece_start = start;
	}
	return record;
}

/* Whether an empty ring has room for it, wherever the ring's end falls. */
static bool always_fits(const struct tc_ring *ring, u64 size)
{
	return size <= ring->size / 2 - sizeof(struct tc_hit_record);
}

/* A hit is passed on in pieces only if it is large, so that a stalled reader tears no other. */
static bool wait_for_room(struct tc_context *context, u32 size)
{
	struct tc_ring *ring = &context->ring;
	bool has_room;

	if (ring->next != ring->head && !always_fits(ring, ring->next - ring->head + size)) {
		tc_lane_of(context)->piece->header.type = TC_RECORD_PIECE;
		tc_ring_publish(ring);
	}
	tc_host_wake_reader(context);
	tc_host_preempt_enable(context);
	has_room = tc_host_wait_for_reader(context);
	tc_host_preempt_disable(context);
	return has_room;
}

void *tc_output_reserve(struct tc_context *context, enum tc_record_type type, u32 detail, u32 size)
{
	struct tc_lane *lane = tc_lane_of(context);

	if (!context->has_output) {
		context->has_output = true;
		lane->hit_time_ns = tc_clock_ns();
	}
	size = ALIGN(size, 8);
	while (!lane->context.is_losing_output) {
		void *record = reserve(lane, type, detail, size);

		if (likely(record))
			return record;
		if (context->may_sleep && !always_fits(&context->ring, size)) {
			/* The rest of a report is worth more than nothing. */
			context->lost_output++;
			context->has_lost_output = true;
			return NULL;
		}
		context->is_losing_output = !context->may_sleep || !wait_for_room(context, size);
	}
	return NULL;
}

void tc_output_expect(struct tc_lane *lane, u64 size)
{
	const struct tc_ring *ring = &lane->context.ring;

	/* The ring's end may waste as much again. */
	if (lane->can_suspend &&
	    tc_ring_used(ring) + 2 * (size + sizeof(*lane->piece)) > ring->size)
		tc_fail(lane, TC_FAILURE_SUSPEND);
}

/* Room for a string and its NUL, which is already there. */
static char *reserve_string(struct tc_context *context, enum tc_record_type type, u32 detail,
			    u32 length)
{
	struct tc_record *record =
		tc_output_reserve(context, type, detail, sizeof(*record) + length + 1);
	char *string;

	if (!record)
		return NULL;
	string = (char *)(record + 1);
	string[length] = 0;
	return string;
}

void tc_output_text(struct tc_context *context, const char *text, u32 length)
{
	char *to = reserve_string(context, TC_RECORD_TEXT, length, length);

	if (to)
		memcpy(to, text, length);
}

void tc_output_message(struct tc_context *context, enum tc_record_type type, u32 detail,
		       const char *message)
{
	u32 length = strlen(message);
	char *to = reserve_string(context, type, detail, length);

	if (to)
		memcpy(to, message, length + 1);
}

static __always_inline void *open_record(struct tc_lane *lane, const struct tc_printer *printer,
					 struct tc_record *record)
{
	*record = printer->header;
	lane->open_record = record;
	return record + 1;
}

/* Its own function, with little to keep across the call of the clock. */
static noinline void *stamp_hit(struct tc_hit_record *hit)
{
	hit->time_ns = tc_clock_ns();
	return (struct tc_record *)(hit + 1) + 1;
}

static __always_inline void *open_in_room(struct tc_lane *lane, const struct tc_printer *printer)
{
	struct tc_ring *ring = &lane->context.ring;
	struct tc_hit_record *hit = tc_ring_next(ring);

	if (lane->context.has_output)
		return open_record(lane, printer, (void *)hit);
	ring->next += sizeof(*hit);
	lane->context.has_output = true;
	hit->header = tc_record_header(TC_RECORD_HIT, *lane->context.site_number, sizeof(*hit));
	open_record(lane, printer, (void *)(hit + 1));
	return stamp_hit(hit);
}

static noinline void *find_room_and_open(struct tc_lane *lane, const struct tc_printer *printer)
{
	struct tc_ring *ring = &lane->context.ring;

	/* A hit that comes in pieces, or is being lost, needs more than is done here. */
	if (lane->context.lane >= tc_report_lane(lane->context.program) ||
	    lane->context.is_losing_output)
		return NULL;
	tc_ring_find_room(ring);
	return tc_ring_has_room(ring, printer->max_size) ? open_in_room(lane, printer) : NULL;
}

void *tc_print_open(struct tc_lane *lane, const struct tc_printer *printer)
{
	if (unlikely(!tc_ring_has_room(&lane->context.ring, printer->max_size)))
		return find_room_and_open(lane, printer);
	return open_in_room(lane, printer);
}

/* Picks each resolved stack once. It could otherwise appear between measuring and writing. */
static u32 measure_values(union tc_value *value, const char *type)
{
	u32 size = 0;

	for (; *type; type++, value++) {
		if (*type == 'l') {
			size += sizeof(s64);
		} else if (*type == 's') {
			size += tc_string_words(value->string) * sizeof(u64);
		} else {
			value->stack = tc_stack_current(value->stack);
			size += tc_stack_data_size(value->stack);
		}
	}
	return size;
}

void tc_print(struct tc_lane *lane, const struct tc_printer *printer)
{
	const union tc_value *value = lane->values;
	u32 size = sizeof(struct tc_record) + measure_values(lane->values, printer->types);
	char *at = tc_output_reserve(&lane->context, TC_RECORD_PRINT, printer->header.detail, size);

	if (!at)
		return;
	if (!printer->max_size)
		tc_charge(lane, size);
	at += sizeof(struct tc_record);
	for (const char *type = printer->types; *type; type++, value++) {
		if (*type == 'l') {
			*(tc_word *)at = value->number;
			at += sizeof(s64);
		} else if (*type == 's') {
			at = tc_string_put(at, value->string);
		} else {
			tc_stack_write(value->stack, (struct tc_stack_data *)at);
			at += tc_stack_data_size(value->stack);
		}
	}
}

static bool read_byte(void *data, u64 address, bool user, u8 *ret)
{
	struct tc_lane *lane = data;

	*ret = user ? tc_builtin_read_user(&lane->context, address, 1) :
		      tc_builtin_read_kernel(&lane->context, address, 1);
	return !lane->failure;
}

static bool pay_and_read_byte(void *lane, u64 address, bool user, u8 *ret)
{
	return tc_spend(lane, 2 * READ_COST) && read_byte(lane, address, user, ret);
}

static size_t format_values(struct tc_lane *lane, const struct tc_printer *printer,
			    struct tc_sink sink, bool is_paid)
{
	struct tc_memory_reader memory = { is_paid ? read_byte : pay_and_read_byte, lane };

	tc_format_into(&sink, printer->text, lane->values, &memory);
	return tc_sink_end(&sink);
}

void tc_sprint(struct tc_lane *lane, const struct tc_printer *printer, char *to)
{
	format_values(lane, printer, TC_SINK(to, lane->context.string_size), false);
}

/* Memory has to be read at the hit, so these formats cannot be left to the reader. */
void tc_print_formatted(struct tc_lane *lane, const struct tc_printer *printer)
{
	size_t length = format_values(lane, printer, TC_SINK(NULL, 0), false);
	char *to;

	if (lane->failure || !tc_spend(lane, 2 * length))
		return;
	to = reserve_string(&lane->context, TC_RECORD_TEXT, length, length);
	if (!to)
		return;
	/* The second reading may fail where the first did not. */
	memset(to, 0, length);
	format_values(lane, printer, TC_SINK(to, length + 1), true);
}
