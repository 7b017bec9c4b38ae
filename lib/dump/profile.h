/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Arrays of numbers as a profile: paths through a call tree, each with a weight. */
#pragma once

#include "lib/dump/dump.h"

enum profile_frame_kind { PROFILE_KEY, PROFILE_USER, PROFILE_KERNEL };

/* A function, or an array's key that is no stack. */
struct profile_frame {
	const char *name; /* printable, and not empty */
	enum profile_frame_kind kind;
	bool is_inlined;
};

/* From the root: plain keys, then the user stack, then the kernel's. */
struct profile_path {
	const struct profile_frame **frames;
	u32 depth;
	u64 weight;
};

struct profile {
	/* No two have the same names, and each comes directly before those that continue it. */
	VEC(struct profile_path) paths;
	struct arena arena;
	struct table frames;
};

/* True for an array of longs or aggregates. */
bool dump_is_profile(const struct dump_global *global);

/* Takes the selected globals. Adds a caveat if entries have to be left out. */
void profile_from_dump(struct dump *dump, struct profile *ret);
/* One path of weight 0, and without inlined frames. */
void profile_from_stack(const struct dump *dump, const struct tc_stack_data *stack,
			struct profile *ret);
void profile_release(struct profile *profile);

/* Appends the names with semicolons between them. A semicolon within a name becomes a colon. */
void profile_path_fold(const struct profile_path *path, struct buffer *to);

static inline bool profile_frames_match(const struct profile_frame *a,
					const struct profile_frame *b)
{
	return a == b || !strcmp(a->name, b->name);
}
