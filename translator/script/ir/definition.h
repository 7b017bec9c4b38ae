/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What stands at the top level of a file, as the parser gives it. */
#pragma once

#include "translator/probes/probes.h"
#include "translator/script/ir/tree.h"

typedef VEC(struct point_component) component_list;

/* A probe point, with braces multiplied out. */
struct point {
	component_list components;
	struct location at;
	struct node *condition; /* or NULL */
	bool is_optional;	/* ? or ! */
	bool is_sufficient;	/* ! */
};

typedef VEC(struct point) point_list;

struct parameter {
	struct name *name;
	const struct location *at;
	enum value_type type;
};

enum definition_kind {
	DEFINES_PROBE,
	DEFINES_ALIAS, /* one for each of its names, which are whole probe points */
	DEFINES_FUNCTION,
	DEFINES_GLOBAL,
	DEFINES_MACRO, /* only ever mentioned: the preprocessor keeps those */
	DEFINES_C,
};

struct definition {
	enum definition_kind kind;
	struct name *name;
	struct definition *next; /* of the same name, in order */
	struct source *file;
	const struct location *at;
	bool is_private;
	struct node *body; /* an alias's prologue, or a global's first value; either may be NULL */

	/* Probes and aliases. */
	point_list points;
	struct node *epilogue;
	const struct location *keyword_at; /* of a probe; or NULL */

	/* Functions. */
	VEC(struct parameter) parameters;
	enum value_type type; /* of the result, or of a global */
	s64 priority;
	struct routine *instance; /* the one that was bound last */

	/* Globals. */
	u32 size;
	bool wraps;
	struct variable *variable; /* once it is used */
};

typedef VEC(struct definition *) definition_list;

/* The components as they are written, such as `kernel.function("f")`. */
const char *point_text(struct translation *t, const struct point_component *components,
		       size_t count);

/* Whether a dotted name fits a pattern, in which `*` stops at a dot and `**` does not. */
bool point_name_matches(const char *pattern, const char *name);

static inline struct location source_whole(struct source *source)
{
	return (struct location){ .source = source, .length = source->size };
}
