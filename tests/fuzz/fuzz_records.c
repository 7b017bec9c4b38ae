// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Whatever bytes the rings hold, the reader gets through them, writes well-formed journal entries,
 * and prints the next hit. The input is a byte of options, and then pieces: a lane, a count of
 * words, and those.
 */
#include <ctype.h>

#include "lib/output/journal_sink.h"
#include "lib/output/text_sink.h"
#include "tests/fuzz/support/fuzz.h"
#include "tests/unit/support/fake_trace.h"

#define LAST_WORDS "the next hit"

enum option { TO_JOURNAL = 1, EXPLAINS = 2, RECORDS = 4, FINISHES_STACKS = 8 };

static void keep_text(void *kept, enum text_stream stream, const char *data, size_t size)
{
	buffer_add(kept, data, size);
}

/* By systemd's description of journald's native protocol. */
static int keep_entry(void *kept, const void *entry, size_t size)
{
	u32 messages = 0;

	for (const char *at = entry, *end = at + size; at < end; at++) {
		const char *name = at;
		u64 length;

		while (at < end && (isupper((u8)*at) || isdigit((u8)*at) || *at == '_'))
			at++;
		require(at > name && at < end && *name != '_');
		messages += at - name == strlen("MESSAGE") && !memcmp(name, "MESSAGE", at - name);
		if (*at == '=') {
			at = memchr(at, '\n', end - at);
			require(at);
			continue;
		}
		require(*at++ == '\n' && end - at > (ssize_t)sizeof(length));
		memcpy(&length, at, sizeof(length));
		at += sizeof(length);
		require(length < (u64)(end - at) && at[length] == '\n');
		at += length;
	}
	require(messages == 1);
	buffer_add(kept, entry, size);
	return 0;
}

static void publish_bytes(struct tc_ring *ring, const u8 **data, size_t *left, u32 words)
{
	while (words-- && ring->next - ring->shared->tail < ring->size) {
		take_bytes(data, left, ring->data + ring->next % ring->size, sizeof(u64));
		ring->next += sizeof(u64);
	}
	ring->room_until = 0;
	tc_ring_publish(ring);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	AUTO(buffer_release) struct buffer kept = {};
	struct tc_frame frame = fake_frame(0x2014, TC_FOUND_BY_REGISTERS);
	struct fake_trace *trace;
	u8 options, piece[2];

	take_bytes(&data, &size, &options, sizeof(options));
	fake_trace_setup((void **)&trace);
	trace->config.explain_unwind = options & EXPLAINS;
	trace->config.flight_recorder = options & RECORDS ? 1024 : 0;
	trace->finish_error = options & FINISHES_STACKS ? 0 : -ENOENT;
	fake_add_stack_data(&trace->whole_stack, TC_END_COMPLETE, &frame, 1);
	fake_trace_open(
		trace, options & TO_JOURNAL ?
			       journal_sink_new(&(struct journal_config){
				       .trace_name = "fuzzed", .send = keep_entry, .arg = &kept }) :
			       text_sink_new(&(struct text_writer){ keep_text, NULL, &kept }));

	while (size) {
		take_bytes(&data, &size, piece, sizeof(piece));
		publish_bytes(&trace->rings[piece[0] % FAKE_LANES], &data, &size, piece[1]);
		if (piece[0] & 0x80)
			fake_trace_drain(trace);
	}
	fake_trace_drain(trace);
	fake_say(trace, FAKE_CONTROL_LANE, 1, LAST_WORDS "\n");
	fake_trace_drain(trace);
	require(options & RECORDS || output_is_empty(trace->output));
	fake_trace_teardown((void **)&trace);
	require(options & RECORDS ||
		memmem(buffer_text(&kept), kept.size, LAST_WORDS, strlen(LAST_WORDS)));
	return 0;
}
