/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What .function, .statement and .label share: their patterns, and making a site of an address. */
#pragma once

#include "translator/probes/debuginfo/functions.h"
#include "translator/probes/query/query.h"

struct line_range {
	u32 first, last;
};

/* NAME[@FILE[:LINES]] or NAME@FILE+LINES */
struct code_pattern {
	const char *name;
	const char *file; /* or NULL */
	VEC(struct line_range) lines;
	bool lines_are_relative; /* to the function's declaration */
};

struct code_search {
	struct query *query;
	const char *component; /* the one that has the pattern */
	struct code_pattern pattern;
	size_t found_before;
	struct table addresses; /* that have a site already */
	size_t refused_count;
	const char *refusal; /* why the last candidate that matched cannot be probed */
	/* The same for those without which the others would give a wrong count. */
	size_t inexact_count;
	const char *why_inexact;
	bool names_inexact; /* the pattern asks for all of such a function or line */
};

struct site_candidate {
	struct object_address address;
	const char *name;	     /* the function's */
	const struct symbol *symbol; /* NULL to look it up */
	struct instance instance;    /* zeroed if it is not known */
	bool is_call;		     /* it stands for calling the function */
	bool is_exact;		     /* the script has named this very instruction */
	bool is_optional_copy;	     /* as in struct probe_match */
	struct object_address jump;  /* unless 0: the site is at this jump to the function */
	u32 line;		     /* 0 for that of the function's declaration */
	const char *label;	     /* or NULL */
	const struct fetch *guard;   /* besides the query's; or NULL */
	u32 view;		     /* tells apart those at one address */
};

int code_search_start(struct code_search *search, struct query *query, const char *component);
void code_search_release(struct code_search *search);
bool code_search_has_found(const struct code_search *search);
/* Returns 0 if something was found. what is the kind of thing that was looked for. */
int code_search_conclude(struct code_search *search, const char *what);

/* The pattern's ranges for one function. */
struct line_range code_pattern_range(const struct code_pattern *pattern,
				     const struct line_range *range, struct instance *instance);

/*
 * Adds a match, unless there is one at that address or it is not safe to probe. The start of an
 * inlined copy stands for each of its entries.
 */
void code_search_add(struct code_search *search, struct site_candidate candidate);
/* The same for each copy of the candidate's line in its instance. */
void code_search_add_line(struct code_search *search, struct site_candidate candidate);
void code_search_refuse(struct code_search *search, const struct site_candidate *candidate,
			const char *reason);
/* For a candidate whose hits would not be its calls. Only a wildcard goes on, with a warning. */
void code_search_reject_inexact(struct code_search *search, const struct site_candidate *candidate,
				const char *reason);
PRINTF_LIKE(2, 3) void code_search_warn(struct code_search *search, const char *format, ...);

/* Fails if the point has a .maxactive() that is out of range. */
int check_maxactive(struct query *query);
