/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From a probe's points, through aliases, to the places where it runs. */
#pragma once

#include "translator/script/ir/program.h"

struct placement {
	const struct layer *layer; /* the innermost */
	struct probe_match match;
	const char *name; /* as the script might have written it, with no wildcard */
	s64 sequence;
	enum { PLACED_AT_SITE, PLACED_NOWHERE, PLACED_LATER } kind;
};

typedef VEC(struct placement) placement_list;

/* Appends to a list on the heap. Reports each point that has no match, unless it is optional. */
void place_probe(struct translation *t, const struct definition *probe, placement_list *to);

/* derivation.c: where a placement comes from, as SystemTap says it. */

/* FILE:LINE:COLUMN of the probe, or of the point that names the innermost alias. */
const char *placement_position(struct translation *t, const struct placement *placement);
/* The points from the site's own out to the probe's first, each after the prefix. */
const char *placement_derivation(struct translation *t, const struct placement *placement,
				 const char *prefix);
