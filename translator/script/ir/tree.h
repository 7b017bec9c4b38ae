/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Statements and expressions. The parser's trees are never changed: binding copies one for each
 * handler or function that it becomes part of, and the later passes rewrite the copy.
 */
#pragma once

#include "runtime/image/bytecode.h"
#include "translator/script/ir/token.h"

enum value_type {
	TYPE_UNKNOWN,
	TYPE_LONG,
	TYPE_STRING,
	/* Strings of which the stacks pass knows more. */
	TYPE_EMPTY_STRING,
	TYPE_STACK,	   /* a stack value that stands for its addresses in hex */
	TYPE_KERNEL_NAMES, /* a stack value that stands for sprint_syms() of it */
	TYPE_USER_NAMES,
};

/*
 * Each comment gives the fields that matter, and then the children. [Brackets] mark what may be
 * NULL.
 */
enum node_kind {
	/* Only from the parser. */
	NODE_NAME,	 /* name */
	NODE_CALL,	 /* name: arguments */
	NODE_INDEX,	 /* base, indexes */
	NODE_IN,	 /* array, keys */
	NODE_TARGET,	 /* text, without the $ */
	NODE_GROUP,	 /* text, without the $$ */
	NODE_AT_VAR,	 /* text, module */
	NODE_CAST,	 /* text, module: pointer */
	NODE_ENUM,	 /* text, module */
	NODE_ENUM_NAME,	 /* [text], module: value */
	NODE_MEMBER,	 /* text: base */
	NODE_ADDRESS,	 /* lvalue */
	NODE_PRETTY,	 /* number, of $ signs: lvalue */
	NODE_DEFINED,	 /* lvalue */
	NODE_PROBEWRITE, /* variable */
	NODE_CONST,	 /* text */
	NODE_PERF,	 /* text */

	/* Only from binding. */
	NODE_VARIABLE, /* variable: keys, if it is an array's element */
	NODE_HAS,      /* variable: keys */
	NODE_INVOKE,   /* routine: arguments */
	NODE_BUILTIN,  /* number: arguments */
	NODE_PRINT,    /* print: arguments */
	NODE_BUCKET,   /* aggregate, index */
	NODE_LET,      /* variable: its value, the expression that reads it */
	NODE_SEQUENCE, /* statement, value */
	NODE_FALLBACK, /* value, the value if that fails */

	NODE_NUMBER, /* number */
	NODE_STRING, /* text */
	NODE_WILDCARD,
	NODE_DEFERRED_ERROR, /* text, number: reported unless optimised away */
	NODE_EMBEDDED,	     /* text, number (enum c_kind), and once bound c_call: its variables */
	NODE_UNARY,	     /* op: operand */
	NODE_BINARY,	     /* op: left, right */
	NODE_LOGICAL,	     /* op: left, right */
	NODE_TERNARY,	     /* condition, then, otherwise */
	NODE_MATCH,	     /* text: subject */
	NODE_ASSIGN,	     /* lvalue, value */
	NODE_UPDATE,	     /* op, number (whether it gives the old value): lvalue, value */
	NODE_SAMPLE,	     /* aggregate, value */
	NODE_EXTRACT,	     /* number (enum tc_extractor): aggregate, and before binding [shift] */
	NODE_HISTOGRAM, /* number (enum tc_histogram): aggregate, and before binding its bounds */
	NODE_BY_TYPE,	/* a long, a string: type inference leaves the one that fits */
	NODE_ENTRY,	/* routine, the entry handler: value */

	/* Statements. Any expression is one too. */
	NODE_BLOCK,   /* statements */
	NODE_IF,      /* condition, [then], [otherwise] */
	NODE_LOOP,    /* [condition], [body], [step] */
	NODE_FOREACH, /* number (an order of bytecode.h): see enum foreach_child */
	NODE_BREAK,
	NODE_CONTINUE,
	NODE_NEXT,
	NODE_RETURN, /* [value] */
	NODE_TRY,    /* [body], [handler], [the variable for the message] */
	NODE_DELETE, /* lvalue, with no keys for all of it */
};

enum foreach_child {
	FOREACH_SOURCE, /* an array with no keys or with a slice's, or a histogram */
	FOREACH_LIMIT,
	FOREACH_BODY,
	FOREACH_VALUE,
	FOREACH_KEYS,
};

enum deferred_error {
	DEFERRED_OTHER,
	DEFERRED_BAD_VARIABLE, /* --skip-badvars forgives it. `module` is the probe point. */
	DEFERRED_SIDE_EFFECT,  /* it stands for an effect, and so is never dropped */
};

/* One of printf, print, println, printd, printdln and their sprint forms. */
struct print {
	const char *format; /* or NULL, and then one is made from the types and what follows */
	const char *delimiter, *ending;
	bool to_string;
};

struct node {
	enum node_kind kind : 8;
	enum token_kind op : 8;
	enum value_type type : 8;
	bool assigns_local; /* it or anything below; known to code generation only */
	bool should_act;    /* a statement of the script's that is there for what it does */
	bool is_untyped;    /* nothing settles its type, which is an error unless it is dropped */
	u32 height;	    /* known to the parser only */
	u32 count;
	struct node **children;
	const struct location *at;
	s64 number;
	const char *text;
	union {
		struct name *name;
		const char *module;
		struct variable *variable;
		struct routine *routine;
		const struct print *print;
		const struct c_call *c_call;
	};
	union {
		const struct probe_type *pointee; /* while binding: what `->` would look into */
		struct type_cell *cell;		  /* while inferring types */
	};
};

typedef VEC(struct node *) node_list;

/* The children start as NULL. */
struct node *node_new(struct translation *t, enum node_kind kind, const struct location *at,
		      u32 count);
struct node *node_with(struct translation *t, enum node_kind kind, const struct location *at,
		       struct node *const *children, u32 count);

#define NODE(t, kind, at, ...)                                   \
	node_with(t, kind, at, (struct node *[]){ __VA_ARGS__ }, \
		  sizeof((struct node *[]){ __VA_ARGS__ }) / sizeof(struct node *))

struct node *node_number(struct translation *t, const struct location *at, s64 number);
struct node *node_string(struct translation *t, const struct location *at, const char *text);
/* 0, "" or the empty stack. */
struct node *node_zero(struct translation *t, const struct location *at, enum value_type type);
/* Its type is a long's, except that of `.`. */
struct node *node_binary(struct translation *t, const struct location *at, enum token_kind op,
			 struct node *left, struct node *right);
/* The statement may be NULL. */
struct node *node_sequence(struct translation *t, struct node *statement, struct node *value);

/* Shows the node, which may be NULL, and then all below it. */
void node_walk(struct node *node, void (*visit)(struct node *node, void *arg), void *arg);

/* Whether its text is looked up in the debug info of `module`. */
static inline bool node_takes_module(const struct node *node)
{
	return node->kind == NODE_AT_VAR || node->kind == NODE_CAST || node->kind == NODE_ENUM ||
	       (node->kind == NODE_ENUM_NAME && node->text);
}

static inline bool type_is_stack(enum value_type type)
{
	return type >= TYPE_STACK;
}

const char *value_type_name(enum value_type type);
/* Such as "@count". */
const char *extractor_name(enum tc_extractor extractor);
const char *histogram_name(enum tc_histogram histogram);
