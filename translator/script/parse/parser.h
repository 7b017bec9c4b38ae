/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Shared by the parser's files, which are plain recursive descent. After its first error a
 * parser sees only the end of the input, so every rule returns at once, with a tree of no worth.
 */
#pragma once

#include "translator/companion/embedded_c.h"
#include "translator/script/parse/parse.h"

struct parser {
	struct translation *t;
	struct source *file;
	const struct token *first, *next;
	u32 depth, loop_depth;
	u32 points; /* with those that were only steps towards others */
	bool in_function, has_failed;
};

/* Returns -EINVAL if the preprocessor has reported an error. */
int parser_start(struct parser *p, struct translation *t, const struct location *range);

PRINTF_LIKE(3, 4)
void parser_fail(struct parser *p, const struct location *at, const char *format, ...);
/* Fails with "expected WHAT, but found ...". */
void parser_expected(struct parser *p, const char *what);

static inline bool parser_sees(const struct parser *p, enum token_kind kind)
{
	return p->next->kind == kind;
}

const struct token *parser_take(struct parser *p);
bool parser_accept(struct parser *p, enum token_kind kind);
void parser_expect(struct parser *p, enum token_kind kind);
/* As parser_expect(), for the token that matches `opener`. */
void parser_close(struct parser *p, enum token_kind kind, const struct token *opener);

/* Brackets each rule that may come back to itself. */
void parser_descend(struct parser *p);
struct node *parser_ascend(struct parser *p, struct node *result);

/* Fails if the tree has grown too high. */
struct node *parser_check_height(struct parser *p, struct node *node);

struct name *parse_identifier(struct parser *p, const char *what);
const char *parse_string(struct parser *p);
s64 parse_integer(struct parser *p);
struct node *parse_name(struct parser *p, const char *what);

struct node *parse_expression(struct parser *p);
struct node *parse_primary(struct parser *p);
struct node *parse_embedded_c(struct parser *p, enum c_kind kind);
/* "[" (expression | "*"), ... "]", appended to the list */
void parse_indexes(struct parser *p, node_list *to);
/* Returns an enum tc_extractor, or -ENOENT. */
int extractor_of(const struct token *token);

/* "(" expression ")" */
struct node *parse_condition(struct parser *p);
struct node *parse_block(struct parser *p);
void parse_points(struct parser *p, point_list *to);
