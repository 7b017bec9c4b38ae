/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From a probe's points, through aliases, to the sites where it runs. */
#pragma once

#include "translator/script/ir/program.h"

struct resolved_point {
	const struct handler_part *part; /* the innermost */
	struct probe_match match;
	const char *name; /* as the script might have written it, with no wildcard */
	s64 sequence;
	enum { RESOLVED_TO_SITE, RESOLVED_TO_NOTHING, RESOLVED_LATER } kind;
};

typedef VEC(struct resolved_point) resolved_point_list;

/* Appends to a list on the heap. Reports each point that has no match, unless it is optional. */
void resolve_probe(struct translation *t, const struct definition *probe, resolved_point_list *to);

/* derivation.c: where a resolved point comes from, as SystemTap says it. */

/* FILE:LINE:COLUMN of the probe, or of the point that names the innermost alias. */
const char *resolved_position(struct translation *t, const struct resolved_point *resolved);
/* The points from the site's own out to the probe's first, each after the prefix. */
const char *resolved_derivation(struct translation *t, const struct resolved_point *resolved,
				const char *prefix);
