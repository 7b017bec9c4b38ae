/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The script once its names are bound: handlers, the functions they call, and their variables. */
#pragma once

#include "translator/companion/embedded_c.h"
#include "translator/script/ir/definition.h"

/* A type variable for inference, of a variable, one key of an array, a function's result. */
struct type_cell {
	enum value_type type;
	const struct location *why;    /* where it got that type */
	struct type_cell *same;	       /* inference: one that must have the same type */
	VEC(struct type_cell *) feeds; /* stacks: those that its values are stored in */
	u8 stack_marks;		       /* stack_keys.c */
};

enum variable_kind {
	VARIABLE_LOCAL,
	VARIABLE_PARAMETER,
	VARIABLE_LET, /* of a NODE_LET */
	VARIABLE_GLOBAL,
};

struct variable {
	enum variable_kind kind;
	const char *name;
	const struct location *at;
	struct type_cell value;
	const struct probe_type *pointee; /* of what was last assigned, in the order of the text */

	/* Globals. Each location is that of the first such use, or NULL. */
	struct type_cell *keys;
	u32 key_count;
	const struct location *shaped_at, *aggregate_at, *histogram_at, *shift_at;
	struct tc_global layout; /* size, flags, histogram and variance; the rest comes last */
	struct node *initial;	 /* or NULL */
	const char *key_names[TC_MAX_KEYS]; /* what dumps call them, or NULL */

	/* From the usage pass. */
	const struct location *read_at, *written_at;
	const struct location *deleted_at; /* of a local, for which that counts as neither */
	bool is_overwritten;		   /* and not just added to */
	bool may_go_unread;
	bool may_be_given; /* a global, by -G */
	u32 open_loops;

	/* From folding and pruning. */
	bool is_unused;
	bool is_constant; /* a scalar global that no handler writes */
	node_list idle_writes;

	/* From code generation. */
	bool is_present; /* something still names it */
	u32 operand;	 /* where it is, or a global's index */
};

typedef VEC(struct variable *) variable_list;

/* What a bound NODE_EMBEDDED knows of its children, which folding may turn into constants. */
struct c_call {
	c_variable_list variables;
	bool is_pure;
};

/* How far one binding of a function's body can be used again. */
enum sharing {
	SHARED_BY_ALL,
	SHARED_IN_CONTEXT, /* it looks at the probe's target variables */
	SHARED_BY_NONE,	   /* it may take or give a stack at one call and a string at another */
};

/* One of the things that a handler is put together from: the probe, an alias, or a condition. */
struct handler_part {
	const struct handler_part *outer; /* towards the probe, whose own part has none */
	const struct definition *definition;
	const struct node *condition; /* if set, this and not the definition's body */
	const struct expansion_site *expanded_from;
};

/* A handler, or a function. */
struct routine {
	const char *name;
	const struct location *at;
	variable_list parameters, locals;
	struct node *body;
	struct type_cell result;
	const struct probe_type *pointee; /* of the result */
	bool returns_value;

	const struct context *context; /* that it was bound in; NULL for an entry handler */

	/* Functions. */
	enum sharing sharing;
	bool is_being_bound;
	bool is_recursive; /* at least one function of each cycle is */

	/* Handlers. */
	bool is_handler, is_control;
	const struct handler_part *part; /* the innermost that it is put together from */
	const char *bad_variable; /* the first that it, or a function of its context, cannot read */
	const struct fetch *guard;
	struct routine *entry;		 /* a return site's entry handler; or NULL */
	struct routine *returns;	 /* the other way */
	VEC(const char *) dropped_names; /* of alias variables */

	bool is_reachable, has_effects;
	bool is_tried; /* may be called inside a `try` */
	u32 size;      /* in nodes, with all that is inlined */
	u32 number;    /* in the image */
};

typedef VEC(struct routine *) routine_list;

struct site {
	struct probe_match match;
	struct routine *handler;
	s64 sequence; /* of begin(N) and the like */
	size_t order;
};

struct program {
	routine_list routines; /* callees come first, recursion aside */
	variable_list globals;
	struct variable *entry_values; /* the hidden array of bind/entry_values.c; or NULL */
	VEC(struct site) sites;
	routine_list awaited; /* handlers for modules that have not come yet */
	string_list module_patterns;
	definition_list c_blocks; /* embedded C at the top level of any file */
	size_t probes_bound;	  /* of library->probes */
	size_t routines_typed;
	struct tc_limits limits;
	struct tc_histogram_style histogram_style;
	bool has_probes; /* `never` counts */
	bool uses_stacks, reads_matches, prints_lines;
};

struct routine *routine_new(struct translation *t, const char *name, const struct location *at);
/* Globals are added to the program; other variables are the caller's to list. */
struct variable *variable_new(struct translation *t, enum variable_kind kind, const char *name,
			      const struct location *at);
void variable_set_keys(struct translation *t, struct variable *array, u32 count,
		       const struct location *at);
/* With room for keys. */
struct node *node_variable(struct translation *t, const struct location *at,
			   struct variable *variable, u32 key_count);
struct node *node_builtin(struct translation *t, const struct location *at, u32 builtin,
			  struct node *first, struct node *second);
struct node *node_assign(struct translation *t, struct node *lvalue, struct node *value);
/* Of a new variable, a long. What reads it is left to the caller. */
struct node *node_let(struct translation *t, const struct location *at, const char *name,
		      struct node *value);
/* if (!condition) next */
struct node *node_filter(struct translation *t, struct node *condition);

/* Shows every node of every routine. */
void program_walk(struct program *program, void (*visit)(struct node *node, void *arg), void *arg);
/* Forgets the routines that no site leads to. */
void program_drop_unreachable(struct program *program);
/* The same, but handlers that have no site stay, so that they are still checked. */
void program_drop_uncalled(struct program *program);
