// SPDX-License-Identifier: GPL-2.0-or-later
#include "runtime/stack/snapshot.h"

/* Stands in for every word that was not kept: neither code nor stack lies there. */
#define NOT_A_POINTER 1
/* The same for a register, which a rule may also use as an index. */
#define NOT_KEPT (TC_MAX_CFA_INDEX + 2)

/* A function may keep registers this far below the stack pointer. */
#define RED_ZONE 128
#define SMALLEST_PAGE 4096

struct capture {
	struct tc_snapshot *snapshot;
	struct tc_walk *walk;
	struct tc_stack_span spans[2];
	u32 span_count;
	struct tc_code code;
};

static bool points_into_stack(const struct capture *capture, u64 value)
{
	/* Pointers beyond what is searched are kept too, so that a walk can tell why it is cut. */
	for (u32 i = 0; i < capture->span_count; i++)
		if (value >= capture->spans[i].sp && value <= capture->spans[i].top &&
		    value - capture->spans[i].sp < 64 * (u64)TC_SNAPSHOT_SPAN)
			return true;
	return false;
}

static bool points_into_code(struct capture *capture, u64 value)
{
	struct tc_walk *walk = capture->walk;

	/* A call may be the last instruction of its mapping. */
	return value >= SMALLEST_PAGE && (value - capture->code.start < capture->code.size ||
					  walk->ops->locate(walk, value - 1, &capture->code));
}

static void consider_word(struct capture *capture, u64 address, u64 value)
{
	struct tc_snapshot *snapshot = capture->snapshot;
	struct tc_walk *walk = capture->walk;
	bool follows_call = false;

	if (!points_into_stack(capture, value)) {
		value = tc_walk_strip(walk, value);
		/* On arm64, a word's own address may be the CFA of the next frame in. */
		if (walk->is_diverted)
			value = walk->ops->recover_address(
				walk, address + tc_is_arm64(walk->machine), value);
		if (!points_into_code(capture, value))
			return;
		follows_call = walk->ops->follows_call(walk, value);
	}
	snapshot->words[snapshot->count++] = (struct tc_snapshot_word){
		.address = address,
		.follows_call = follows_call,
		.value = value,
	};
}

/* A page may be in swap, or lie untouched in a large frame. Returns the next one's address. */
static u64 pass_gap(struct tc_snapshot *snapshot, u64 address)
{
	struct tc_snapshot_word *gap = &snapshot->words[snapshot->count];

	if (snapshot->count && gap[-1].is_gap && gap[-1].value == address)
		gap--;
	else
		snapshot->words[snapshot->count++] =
			(struct tc_snapshot_word){ .address = address, .is_gap = true };
	gap->value = ALIGN(address + 1, SMALLEST_PAGE);
	return gap->value;
}

static void search_span(struct capture *capture, struct tc_stack_span span)
{
	struct tc_snapshot *snapshot = capture->snapshot;
	u32 word_size = capture->walk->registers.word_size;
	u64 address = (span.sp - RED_ZONE) & ~((u64)word_size - 1);
	u64 value, end = span.top;

	if (span.top - span.sp > TC_SNAPSHOT_SPAN) {
		end = span.sp + TC_SNAPSHOT_SPAN;
		snapshot->is_cut = true;
	}
	while (address < end) {
		if (snapshot->count == TC_SNAPSHOT_MAX_WORDS) {
			snapshot->is_cut = true;
			return;
		}
		if (capture->walk->ops->read(capture->walk, address, &value)) {
			consider_word(capture, address, value);
			address += word_size;
		} else {
			address = pass_gap(snapshot, address);
		}
	}
}

/* Samples differ anyway. A probe in a loop must not get a new snapshot for each count. */
static u64 kept_register(struct capture *capture, u32 number, bool is_sample)
{
	struct tc_walk *walk = capture->walk;
	u64 value;

	if (!walk->ops->read_register(walk, number, &value))
		return NOT_KEPT;
	if (is_sample && value <= TC_MAX_CFA_INDEX)
		return value;
	if (tc_is_arm64(walk->machine) && number == TC_ARM64_LR) {
		value = tc_walk_strip(walk, value);
		if (walk->is_diverted)
			value = walk->ops->recover_address(walk, capture->snapshot->sp, value);
	}
	return points_into_stack(capture, value) || points_into_code(capture, value) ? value :
										       NOT_KEPT;
}

void tc_snapshot_take(struct tc_snapshot *snapshot, struct tc_walk *walk,
		      const struct tc_walk_start *start, const struct tc_stack_span *spans,
		      u32 span_count)
{
	struct capture capture = { .snapshot = snapshot, .walk = walk };
	bool is_reversed = span_count > 1 && spans[1].sp < spans[0].sp;

	*snapshot = (struct tc_snapshot){
		.pc = walk->frames[0].pc,
		.sp = start->sp,
		.stack_base = start->stack_base,
		.machine = start->machine,
		.address_bits = start->address_bits,
		.in_system_call = start->in_system_call,
	};
	for (u32 i = 0; i < span_count && i < ARRAY_SIZE(capture.spans); i++) {
		struct tc_stack_span span = spans[i ^ is_reversed];

		/* Keep the address arithmetic from wrapping, whatever a program puts in sp. */
		if (span.sp >= SMALLEST_PAGE && span.sp <= span.top && span.sp < 1ULL << 61)
			capture.spans[capture.span_count++] = span;
	}
	/* A signal stack may be a local array of the ordinary one. No word is searched twice. */
	if (capture.span_count > 1 && capture.spans[1].sp < capture.spans[0].top &&
	    capture.spans[1].sp - capture.spans[0].sp < TC_SNAPSHOT_SPAN + RED_ZONE) {
		capture.spans[0].top = max_t(u64, capture.spans[0].top, capture.spans[1].top);
		capture.span_count = 1;
	}

	for (u32 i = 0; i < TC_SNAPSHOT_REGISTERS; i++)
		snapshot->registers[i] = kept_register(&capture, i, start->is_sample);
	for (u32 i = 0; i < capture.span_count; i++)
		search_span(&capture, capture.spans[i]);
}

static struct tc_snapshot_walk *replay_of(struct tc_walk *walk)
{
	return container_of(walk, struct tc_snapshot_walk, walk);
}

static bool replay_read(struct tc_walk *walk, u64 address, u64 *ret)
{
	struct tc_snapshot_walk *replay = replay_of(walk);
	const struct tc_snapshot *snapshot = replay->snapshot;
	const struct tc_snapshot_word *word;
	u32 low = 0, high = snapshot->count;

	while (low < high) {
		u32 middle = (low + high) / 2;

		if (snapshot->words[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	word = low ? &snapshot->words[low - 1] : NULL;
	replay->last_read = word && !word->is_gap && word->address == address ? word : NULL;
	*ret = replay->last_read ? word->value : NOT_A_POINTER;
	return !word || !word->is_gap || address >= word->value;
}

static bool replay_locate(struct tc_walk *walk, u64 address, struct tc_code *ret)
{
	struct tc_snapshot_walk *replay = replay_of(walk);

	return replay->locate(replay->snapshot->mappings, address, ret);
}

static bool replay_read_register(struct tc_walk *walk, u32 number, u64 *ret)
{
	if (number >= TC_SNAPSHOT_REGISTERS)
		return false;
	*ret = replay_of(walk)->snapshot->registers[number];
	return true;
}

/* The walker asks about the word that it has just read. */
static bool replay_follows_call(struct tc_walk *walk, u64 address)
{
	struct tc_snapshot_walk *replay = replay_of(walk);

	return replay->last_read && replay->last_read->follows_call;
}

static const struct tc_walk_ops replay_ops = {
	.read = replay_read,
	.locate = replay_locate,
	.read_register = replay_read_register,
	.follows_call = replay_follows_call,
};

enum tc_stack_end tc_snapshot_walk(struct tc_snapshot_walk *replay)
{
	const struct tc_snapshot *snapshot = replay->snapshot;
	const struct tc_walk_start start = {
		.machine = snapshot->machine,
		.address_bits = snapshot->address_bits,
		.pc = snapshot->pc,
		.sp = snapshot->sp,
		.stack_base = snapshot->stack_base,
		.in_system_call = snapshot->in_system_call,
	};
	enum tc_stack_end end;

	replay->walk.ops = &replay_ops;
	replay->walk.is_diverted = false;
	replay->last_read = NULL;
	end = tc_walk(&replay->walk, &start);

	if ((end == TC_END_BAD_RETURN || end == TC_END_STUCK) && !replay->last_read &&
	    snapshot->is_cut)
		return TC_END_COPY_LIMIT;
	return end;
}
