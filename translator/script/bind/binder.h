/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Shared by the files that bind. Binding copies a parsed tree for one use in the program: names
 * become variables and routines, and target variables the expressions that fetch them.
 */
#pragma once

#include "translator/probes/variables/variables.h"
#include "translator/script/ir/program.h"

/* Something that binding asked about the site. Sites with equal answers can share a handler. */
struct site_question {
	const struct node *expression; /* as parsed */
	const struct node *root;       /* of its chain of -> and [] */
	bool at_entry;
};

typedef VEC(struct site_question) site_question_list;

/* The probe that is being bound, at its site or at that site's function entry. */
struct context {
	struct probe_scope *scope;
	const char *point;
	enum tc_site_kind site_kind;
	struct routine *handler;
	const struct node *probe_body; /* as parsed, for @probewrite */
	site_question_list *questions;
	const struct location *value_read_at,
		*value_written_at; /* procfs's $value, by the script */
	bool is_entry;
	struct context *entry; /* made on first use */
	struct table locals;   /* the handler's */
};

/* context may be NULL. */
static inline bool context_visits_processes(const struct context *context)
{
	return context && context->site_kind == TC_SITE_EXISTING_PROCESSES;
}

struct binder {
	struct translation *t;
	struct context *context;
	struct routine *routine;
	struct table *locals;		   /* NULL where only globals may be named */
	const struct definition *function; /* NULL in a handler */
	struct source *file;
	const struct expansion_site *expanded_from;
	u32 depth;
	u32 decisions; /* how many @defined there have been */
};

/* NULL gives NULL. After an error it gives some tree all the same. */
struct node *bind_node(struct binder *b, const struct node *parsed);
/* A node of that kind with the parsed one's fields, and its children from `first` on, bound. */
struct node *bind_as(struct binder *b, enum node_kind kind, const struct node *parsed, u32 first);
const struct location *bound_location(struct binder *b, const struct node *parsed);
/* A node that fits anywhere, for use after an error has been reported. */
struct node *bind_failed(struct binder *b, const struct node *parsed);

/* Reports, and returns such a node. */
PRINTF_LIKE(3, 4)
struct node *bind_error(struct binder *b, const struct node *parsed, const char *format, ...);
/* An error only if the node is never optimised away. */
struct node *bind_deferred_error(struct binder *b, const struct node *parsed,
				 enum deferred_error deferred_error, const char *message);
/* Returns false after reporting that it is not one. */
bool bind_constant(struct binder *b, const struct node *parsed, s64 *ret);

/* variable.c */
struct variable *find_global(struct binder *b, struct name *name);
/* NULL if the name is a global's; else a message that `what`, such as "an array", must be one. */
const char *why_not_global(struct binder *b, const struct node *parsed, const char *what);
bool is_known_variable(struct binder *b, struct name *name);
bool is_array_element(struct binder *b, const struct node *parsed);
struct variable *add_local(struct binder *b, const char *name, const struct location *at);
struct node *bind_variable(struct binder *b, const struct node *parsed);
struct node *bind_assignment(struct binder *b, const struct node *parsed);
struct node *bind_membership(struct binder *b, const struct node *parsed);
struct node *bind_delete(struct binder *b, const struct node *parsed);
struct node *bind_foreach(struct binder *b, const struct node *parsed);

/* aggregate.c */
struct node *bind_sample(struct binder *b, const struct node *parsed);
struct node *bind_extraction(struct binder *b, const struct node *parsed);
struct node *bind_histogram(struct binder *b, const struct node *parsed);
struct node *bind_bucket(struct binder *b, const struct node *parsed);
struct node *bind_bucket_loop(struct binder *b, const struct node *parsed);

/* call.c and print.c */
void limit_sharing(struct routine *routine, enum sharing sharing);
struct node *bind_call(struct binder *b, const struct node *parsed);
struct node *bind_next_overload(struct binder *b, const struct node *parsed);
/* NULL if that is not the name of a print function. */
struct node *bind_print(struct binder *b, const struct node *parsed);
bool is_print_function(const char *name);
void offer_print_names(struct nearest *nearest);

/* target.c. parsed may also be an assignment to a target variable. */
struct node *bind_target(struct binder *b, const struct node *parsed);
struct node *bind_entry(struct binder *b, const struct node *parsed);
/* Appends bytes that are equal for two sites just if their answers are. */
void answer_question(struct translation *t, const struct site_question *question,
		     struct probe_scope *scope, struct buffer *to);

/* embedded.c */

struct node *bind_embedded(struct binder *b, const struct node *parsed);
/* For a NODE_CONST that only the headers know. */
struct node *bind_c_constant(struct binder *b, const struct node *parsed);

/* store.c */
/* operands has room for one more than count, which stands for the new value in the store. */
struct node *bind_store(struct binder *b, const struct node *parsed, const struct fetch *old,
			const struct probe_store *store, struct node **operands, size_t count);
bool is_procfs_value(const struct binder *b, const struct node *parsed);
/* parsed is $value, or an assignment to it. */
struct node *bind_procfs_value(struct binder *b, const struct node *parsed);

/* entry_values.c */

enum { KEY_THREAD, KEY_FRAME, KEY_SAVER, KEY_COUNT };

/* The element of the hidden array for the current thread's call whose CFA is frame. */
struct node *entry_value_element(struct translation *t, const struct location *at,
				 const struct fetch *frame, s64 saver);
/* The value of a FETCH_ENTRY_VALUE. */
struct node *expand_entry_value(struct translation *t, const struct location *at,
				const struct fetch *fetch);

/* fetch.c: a fetch tree or a text as an expression. Each operand is a constant or a variable. */
struct node *expand_fetch(struct translation *t, const struct location *at,
			  const struct fetch *fetch, struct node *const *operands);
/* The name that the value has among those, or else its digits. */
struct node *expand_enumerator_name(struct translation *t, const struct location *at,
				    const struct probe_enumerators *names, struct node *value);
struct node *expand_text(struct translation *t, const struct location *at,
			 const struct probe_text *text, struct node *const *operands);
