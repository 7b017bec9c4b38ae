// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/object/elf/spans.h"

#include "base/cleanup.h"

enum { DIGIT_BITS = 8, DIGIT_COUNT = 1 << DIGIT_BITS };

static bool is_sorted(const struct spans *spans)
{
	for (size_t i = 1; i < spans->count; i++)
		if (spans->items[i].start < spans->items[i - 1].start)
			return false;
	return true;
}

static void sort_by_digit(const struct span *from, struct span *to, size_t count, int shift)
{
	size_t next[DIGIT_COUNT + 1] = {};

	for (size_t i = 0; i < count; i++)
		next[(from[i].start >> shift) % DIGIT_COUNT + 1]++;
	for (size_t digit = 1; digit < DIGIT_COUNT; digit++)
		next[digit] += next[digit - 1];
	for (size_t i = 0; i < count; i++)
		to[next[(from[i].start >> shift) % DIGIT_COUNT]++] = from[i];
}

/* A radix sort, since qsort(3) is not stable and a first event may be waiting. */
void spans_sort(struct spans *spans)
{
	if (is_sorted(spans))
		return;

	AUTO(freep) struct span *spare = xreallocarray(NULL, spans->count, sizeof(*spare));
	for (int shift = 0; shift < 32; shift += 2 * DIGIT_BITS) {
		sort_by_digit(spans->items, spare, spans->count, shift);
		sort_by_digit(spare, spans->items, spans->count, shift + DIGIT_BITS);
	}
}

/* The spans that have begun, with the winner first. They all point into one sorted array. */
struct heap {
	const struct span **items;
	size_t count, capacity;
};

static bool wins(const struct span *a, const struct span *b)
{
	return a->priority != b->priority ? a->priority > b->priority : a > b;
}

static void heap_push(struct heap *heap, const struct span *span)
{
	size_t at = heap->count;

	VEC_PUSH(heap, span);
	for (; at && wins(span, heap->items[(at - 1) / 2]); at = (at - 1) / 2)
		heap->items[at] = heap->items[(at - 1) / 2];
	heap->items[at] = span;
}

static void heap_pop(struct heap *heap)
{
	const struct span *last = heap->items[--heap->count];
	size_t at = 0;

	for (size_t child = 1; child < heap->count; at = child, child = 2 * at + 1) {
		if (child + 1 < heap->count && wins(heap->items[child + 1], heap->items[child]))
			child++;
		if (wins(last, heap->items[child]))
			break;
		heap->items[at] = heap->items[child];
	}
	heap->items[at] = last;
}

void spans_flatten(struct spans *spans)
{
	const struct span *previous = NULL;
	struct spans pieces = {};
	struct heap open = {};
	size_t next = 0;
	u32 at = 0;

	spans_sort(spans);
	while (next < spans->count || open.count) {
		if (!open.count)
			at = spans->items[next].start;
		while (next < spans->count && spans->items[next].start <= at)
			heap_push(&open, &spans->items[next++]);

		const struct span *winner = open.items[0];
		u32 end = winner->end;
		if (next < spans->count)
			end = min_t(u32, end, spans->items[next].start);

		if (end > at) {
			if (winner == previous)
				pieces.items[pieces.count - 1].end = end;
			else
				VEC_PUSH(&pieces, { at, end, winner->priority, winner->value });
			previous = winner;
			at = end;
		}
		while (open.count && open.items[0]->end <= at)
			heap_pop(&open);
	}
	VEC_FREE(&open);
	spans_release(spans);
	*spans = pieces;
}

const struct span *spans_after(const struct spans *spans, u32 address)
{
	size_t low = 0, high = spans->count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (spans->items[middle].end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low < spans->count ? &spans->items[low] : NULL;
}

void spans_release(struct spans *spans)
{
	VEC_FREE(spans);
}
