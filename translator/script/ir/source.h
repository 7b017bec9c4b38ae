/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The texts that are translated, and locations in them. */
#pragma once

#include "base/vec.h"
#include "runtime/platform.h"

enum source_origin {
	SOURCE_SCRIPT,	 /* the script itself, and each -E */
	SOURCE_INCLUDED, /* from a -I folder */
	SOURCE_TAPSET,	 /* our own library */
};

struct source {
	const char *name;
	const char *text; /* with a NUL after it */
	u32 size;
	enum source_origin origin;
	bool exports_macros;	      /* a .stpm file */
	bool is_used;		      /* a library file, by the script */
	VEC(u32) line_starts;	      /* made on first use */
	u32 last_offset, last_column; /* so that a very long line is not counted again and again */
};

/* One step of the way by which a piece of text came to be used: a macro, an alias or a call. */
struct expansion_site {
	const char *kind; /* such as "macro" */
	const char *name;
	const struct location *used_at;
};

struct location {
	struct source *source;
	u32 offset, length;
	const struct expansion_site *expanded_from; /* or NULL */
};

/* Numbers count from 1, and columns count characters. */
struct source_line {
	u32 number, column;
	const char *text;
	u32 length; /* without the newline */
};

/* Copies the text, without a byte-order mark and with every kind of line end as a newline. */
struct source *source_new(struct arena *arena, const char *name, enum source_origin origin,
			  const char *text, size_t size);

struct source_line location_line(struct arena *arena, const struct location *location);

/* The same location, with that site added to the end of its chain. NULL changes nothing. */
const struct location *location_through(struct arena *arena, const struct location *location,
					const struct expansion_site *expanded_from);

static inline bool location_in_script(const struct location *location)
{
	return location->source->origin == SOURCE_SCRIPT;
}
