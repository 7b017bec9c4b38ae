/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One probe point on its way through a kind's resolver. */
#pragma once

#include "base/nearest.h"
#include "translator/probes/variables/scope.h"

#define MAX_COMPONENTS 8

struct query {
	struct probes *probes;
	/*
	 * With no wildcard left in their names. The first prefix_count say which object is meant.
	 */
	struct point_component components[MAX_COMPONENTS];
	size_t count, prefix_count;
	struct probe_matches *matches;
	struct error *error;

	/* What the prefix has come to. */
	struct binary *binary;
	const char *prefix_text;
	u32 pid;
	bool with_descendants;
	const struct fetch *guard;
};

/* Adds matches, and returns 0 if it has added any. */
typedef int resolver(struct query *query);

/* The component of that name, or NULL. */
const struct point_component *query_find(const struct query *query, const char *name);

/* The point as text, with `argument` in place of the string that the component `name` has. */
const char *query_text(const struct query *query, const char *name, const char *argument);
void query_suggest(struct query *query, const char *name, const char *argument);

/* False if the point asks for whatever matches, so that some may be left out. */
bool query_names_one(const struct query *query);

/* Returns the new match, which lasts until the next is added. */
struct probe_match *query_add(struct query *query, enum tc_site_kind kind, const char *point,
			      const char *function, struct probe_scope *scope);
/* Fills in where a site lies in query->binary; symbol holds it, and may be NULL in a file. */
void query_set_address(const struct query *query, struct probe_match *match,
		       struct object_address address, const struct symbol *symbol);

/* moved_code.c: for the matches from first on, if the query names a process. */
void warn_of_moved_code(const struct query *query, size_t first);

/* prefix.c: each calls resolve for every object that the first components name. */
int for_kernel(struct query *query, resolver *resolve);
int for_modules(struct query *query, resolver *resolve);
int for_processes(struct query *query, resolver *resolve);
/* Calls it with a guard that picks the tasks, and with no object. */
int for_tasks(struct query *query, resolver *resolve);
