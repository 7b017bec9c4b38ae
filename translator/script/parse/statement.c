// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/script/parse/parser.h"

static struct node *parse_statement(struct parser *p);

static bool starts_definition(const struct parser *p)
{
	return parser_sees(p, TOKEN_PROBE) || parser_sees(p, TOKEN_FUNCTION) ||
	       parser_sees(p, TOKEN_GLOBAL) || parser_sees(p, TOKEN_PRIVATE);
}

/* block: "{" statement* "}" */
struct node *parse_block(struct parser *p)
{
	const struct token *opener = p->next;
	node_list statements = {};

	parser_expect(p, TOKEN_OPEN_BRACE);
	while (!parser_sees(p, TOKEN_CLOSE_BRACE) && !parser_sees(p, TOKEN_END) &&
	       !starts_definition(p)) {
		if (!parser_accept(p, TOKEN_SEMICOLON))
			T_PUSH(p->t, &statements, parse_statement(p));
	}
	parser_close(p, TOKEN_CLOSE_BRACE, opener);
	return node_with(p->t, NODE_BLOCK, &opener->at, statements.items, statements.count);
}

struct node *parse_condition(struct parser *p)
{
	const struct token *opener = p->next;

	parser_expect(p, TOKEN_OPEN_PAREN);
	struct node *condition = parse_expression(p);
	parser_close(p, TOKEN_CLOSE_PAREN, opener);
	return condition;
}

/* if: "if" "(" expression ")" statement ["else" statement] */
static struct node *parse_if(struct parser *p, const struct location *at)
{
	struct node *condition = parse_condition(p);
	struct node *then = parse_statement(p);
	struct node *otherwise = parser_accept(p, TOKEN_ELSE) ? parse_statement(p) : NULL;

	return NODE(p->t, NODE_IF, at, condition, then, otherwise);
}

static struct node *parse_loop_body(struct parser *p)
{
	p->loop_depth++;
	struct node *body = parse_statement(p);
	p->loop_depth--;
	return body;
}

/* while: "while" "(" expression ")" statement */
static struct node *parse_while(struct parser *p, const struct location *at)
{
	struct node *condition = parse_condition(p);
	struct node *body = parse_loop_body(p);

	return NODE(p->t, NODE_LOOP, at, condition, body, NULL);
}

static struct node *parse_clause(struct parser *p, enum token_kind end)
{
	struct node *clause = parser_sees(p, end) ? NULL : parse_expression(p);

	parser_expect(p, end);
	return clause;
}

/* for: "for" "(" [expression] ";" [expression] ";" [expression] ")" statement */
static struct node *parse_for(struct parser *p, const struct location *at)
{
	parser_expect(p, TOKEN_OPEN_PAREN);

	struct node *start = parse_clause(p, TOKEN_SEMICOLON);
	struct node *condition = parse_clause(p, TOKEN_SEMICOLON);
	struct node *step = parse_clause(p, TOKEN_CLOSE_PAREN);
	struct node *body = parse_loop_body(p);
	struct node *loop = NODE(p->t, NODE_LOOP, at, condition, body, step);

	return start ? NODE(p->t, NODE_BLOCK, at, start, loop) : loop;
}

/* ["+" | "-"], after what stands for this column */
static void parse_order(struct parser *p, u32 column, s64 *order)
{
	if (!parser_sees(p, TOKEN_PLUS) && !parser_sees(p, TOKEN_MINUS))
		return;
	if (*order != TC_UNSORTED)
		parser_fail(p, &p->next->at, "a foreach can be sorted by one thing only");
	*order = column | (parser_take(p)->kind == TOKEN_MINUS ? TC_DESCENDING : 0);
}

static bool sees_foreach_value(const struct parser *p)
{
	if (!parser_sees(p, TOKEN_WORD))
		return false;

	const struct token *after = p->next + 1;
	if (after->kind == TOKEN_PLUS || after->kind == TOKEN_MINUS)
		after++;
	return after->kind == TOKEN_ASSIGN || after->kind == TOKEN_UPDATE;
}

/* [name [order] "="], where the lexer makes one token of `+=` */
static struct node *parse_foreach_value(struct parser *p, s64 *order)
{
	if (!sees_foreach_value(p))
		return NULL;

	struct node *value = parse_name(p, "a variable");
	if (parser_sees(p, TOKEN_UPDATE) &&
	    (p->next->op == TOKEN_PLUS || p->next->op == TOKEN_MINUS)) {
		*order = TC_COLUMN_VALUE | (parser_take(p)->op == TOKEN_MINUS ? TC_DESCENDING : 0);
	} else {
		parse_order(p, TC_COLUMN_VALUE, order);
		parser_expect(p, TOKEN_ASSIGN);
	}
	return value;
}

/* name [order] | "[" name [order], ... "]" */
static void parse_foreach_keys(struct parser *p, node_list *children, s64 *order)
{
	const struct token *opener = p->next;
	bool is_list = parser_accept(p, TOKEN_OPEN_BRACKET);
	u32 count = 0;

	do {
		if (count == TC_MAX_KEYS)
			parser_fail(p, &p->next->at, "an array has at most %d keys", TC_MAX_KEYS);
		T_PUSH(p->t, children, parse_name(p, "a variable for the key"));
		parse_order(p, TC_COLUMN_KEY(count++), order);
	} while (is_list && parser_accept(p, TOKEN_COMMA));
	if (is_list)
		parser_close(p, TOKEN_CLOSE_BRACKET, opener);
}

static void parse_array_order(struct parser *p, s64 *order)
{
	int extractor = extractor_of(p->next);

	if (extractor >= 0) {
		parser_take(p);
		if (!parser_sees(p, TOKEN_PLUS) && !parser_sees(p, TOKEN_MINUS))
			parser_expected(p, "'+' or '-'");
	}
	parse_order(p, extractor < 0 ? TC_COLUMN_VALUE : TC_COLUMN_EXTRACT(extractor), order);
}

/* histogram | name [indexes] [[EXTRACTOR] order] */
static struct node *parse_foreach_source(struct parser *p, s64 *order)
{
	node_list slice = {};

	if (parser_sees(p, TOKEN_AT_WORD))
		return parse_primary(p);

	struct node *array = parse_name(p, "the name of an array");
	parse_array_order(p, order);
	if (!parser_sees(p, TOKEN_OPEN_BRACKET))
		return array;
	T_PUSH(p->t, &slice, array);
	parse_indexes(p, &slice);
	parse_array_order(p, order);
	return node_with(p->t, NODE_INDEX, array->at, slice.items, slice.count);
}

/* foreach: "foreach" "(" value keys "in" source ["limit" expression] ")" statement */
static struct node *parse_foreach(struct parser *p, const struct location *at)
{
	const struct token *opener = p->next;
	s64 order = TC_UNSORTED;
	node_list children = {};

	for (u32 i = 0; i < FOREACH_KEYS; i++)
		T_PUSH(p->t, &children, NULL);
	parser_expect(p, TOKEN_OPEN_PAREN);
	children.items[FOREACH_VALUE] = parse_foreach_value(p, &order);
	parse_foreach_keys(p, &children, &order);
	parser_expect(p, TOKEN_IN);
	children.items[FOREACH_SOURCE] = parse_foreach_source(p, &order);
	if (token_is_word(p->next, "limit")) {
		parser_take(p);
		children.items[FOREACH_LIMIT] = parse_expression(p);
	}
	parser_close(p, TOKEN_CLOSE_PAREN, opener);
	children.items[FOREACH_BODY] = parse_loop_body(p);

	struct node *node = node_with(p->t, NODE_FOREACH, at, children.items, children.count);
	node->number = order;
	return node;
}

/* try: "try" block "catch" ["(" name ")"] block */
static struct node *parse_try(struct parser *p, const struct location *at)
{
	struct node *body = parse_block(p), *message = NULL;

	parser_expect(p, TOKEN_CATCH);
	if (parser_accept(p, TOKEN_OPEN_PAREN)) {
		message = parse_name(p, "a variable for the message");
		parser_expect(p, TOKEN_CLOSE_PAREN);
	}

	struct node *handler = parse_block(p);
	return NODE(p->t, NODE_TRY, at, body, handler, message);
}

/* return: "return" [expression] */
static struct node *parse_return(struct parser *p, const struct location *at)
{
	struct node *value = NULL;

	if (!p->in_function)
		parser_fail(p, at, "'return' is for functions; leave a probe with 'next'");
	if (!parser_sees(p, TOKEN_SEMICOLON) && !parser_sees(p, TOKEN_CLOSE_BRACE))
		value = parse_expression(p);
	return NODE(p->t, NODE_RETURN, at, value);
}

static struct node *parse_expression_statement(struct parser *p)
{
	struct node *node = parse_expression(p);
	bool is_write =
		node->kind == NODE_ASSIGN || node->kind == NODE_UPDATE || node->kind == NODE_SAMPLE;

	node->should_act = location_in_script(node->at) && !is_write &&
			   node->kind != NODE_LOGICAL && node->kind != NODE_TERNARY;
	return node;
}

static struct node *parse_simple_statement(struct parser *p)
{
	const struct token *word = p->next;
	struct node *lvalue;

	if (parser_accept(p, TOKEN_BREAK) || parser_accept(p, TOKEN_CONTINUE)) {
		if (!p->loop_depth)
			parser_fail(p, &word->at, "'%s' is not inside a loop", word->name->text);
		return node_new(p->t, word->kind == TOKEN_BREAK ? NODE_BREAK : NODE_CONTINUE,
				&word->at, 0);
	}
	if (parser_accept(p, TOKEN_NEXT))
		return node_new(p->t, NODE_NEXT, &word->at, 0);
	if (parser_accept(p, TOKEN_RETURN))
		return parse_return(p, &word->at);
	if (!parser_accept(p, TOKEN_DELETE))
		return parse_expression_statement(p);
	lvalue = parse_expression(p);
	return NODE(p->t, NODE_DELETE, &word->at, lvalue);
}

static struct node *parse_any_statement(struct parser *p)
{
	const struct location *at = &p->next->at;

	if (parser_sees(p, TOKEN_OPEN_BRACE))
		return parse_block(p);
	if (parser_accept(p, TOKEN_SEMICOLON))
		return node_new(p->t, NODE_BLOCK, at, 0);
	if (parser_accept(p, TOKEN_IF))
		return parse_if(p, at);
	if (parser_accept(p, TOKEN_WHILE))
		return parse_while(p, at);
	if (parser_accept(p, TOKEN_FOR))
		return parse_for(p, at);
	if (parser_accept(p, TOKEN_FOREACH))
		return parse_foreach(p, at);
	if (parser_accept(p, TOKEN_TRY))
		return parse_try(p, at);

	struct node *statement = parse_simple_statement(p);
	parser_accept(p, TOKEN_SEMICOLON);
	return statement;
}

static struct node *parse_statement(struct parser *p)
{
	parser_descend(p);
	return parser_ascend(p, parse_any_statement(p));
}
