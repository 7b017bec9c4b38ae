/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The ways to write the wanted globals of a loaded dump. docs/results.md shows each. */
#pragma once

#include "lib/dump/dump.h"
#include "lib/dump/metrics.h"

/* recorded is what a flight recorder has just written out, or NULL. */
void dump_write_text(struct dump *dump, const struct buffer *recorded, struct buffer *to);
void dump_write_json(struct dump *dump, const struct buffer *recorded, struct buffer *to);

/* Adds at most max_entries of each global, the highest first, and returns how many are left out. */
u64 dump_add_metrics(struct dump *dump, size_t max_entries, struct metrics *to);

/* What an aggregate counts for in a flame graph. */
enum dump_weight { WEIGHT_SUM, WEIGHT_COUNT };

/* Frames with semicolons between, outermost first, and their weight. */
struct folded_stack {
	const char *frames;
	const char *kinds; /* an enum frame_kind for each frame */
	u64 weight;
};

enum frame_kind { FRAME_KEY = 'x', FRAME_USER = 'u', FRAME_KERNEL = 'k' };

/* No two are equal, and each sorts directly before those that continue it. */
struct folded {
	struct arena arena;
	VEC(struct folded_stack) stacks;
};

bool dump_can_fold(const struct dump_global *global);
/* Adds a caveat if entries have to be left out. */
void dump_fold(struct dump *dump, enum dump_weight weight, struct folded *ret);
/* Appends the names of one stack's frames, as a folded stack has them. */
void dump_fold_stack(struct dump *dump, const struct tc_stack_data *stack, struct buffer *to);
void folded_release(struct folded *folded);

void folded_write_text(const struct folded *folded, struct buffer *to);
void folded_write_svg(const struct folded *folded, const struct dump *dump, struct buffer *to);
