// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/script/parse/parser.h"

/* The operators that start with @, other than the extractors. */
static const struct at_operator {
	const char *name;
	enum node_kind kind;
	u8 number;
	u8 expressions, strings; /* its arguments, in this order */
	bool takes_module;
} at_operators[] = {
	{ "@cast", NODE_CAST, .expressions = 1, .strings = 1, .takes_module = true },
	{ "@var", NODE_AT_VAR, .strings = 1, .takes_module = true },
	{ "@enum", NODE_ENUM, .strings = 1, .takes_module = true },
	{ "@enumname", NODE_ENUM_NAME, .expressions = 1, .strings = 1, .takes_module = true },
	{ "@defined", NODE_DEFINED, .expressions = 1 },
	{ "@entry", NODE_ENTRY, .expressions = 1 },
	{ "@__by_type", NODE_BY_TYPE, .expressions = 2 },
	{ "@probewrite", NODE_PROBEWRITE, .expressions = 1 },
	{ "@const", NODE_CONST, .strings = 1 },
	{ "@perf", NODE_PERF, .strings = 1 },
	{ "@hist_log", NODE_HISTOGRAM, TC_HISTOGRAM_LOG, .expressions = 1 },
	{ "@hist_linear", NODE_HISTOGRAM, TC_HISTOGRAM_LINEAR, .expressions = 4 },
};

static struct node *from_list(struct parser *p, enum node_kind kind, const struct location *at,
			      const node_list *children)
{
	return node_with(p->t, kind, at, children->items, children->count);
}

int extractor_of(const struct token *token)
{
	for (int i = 0; token->kind == TOKEN_AT_WORD && i < TC_EXTRACTORS; i++) {
		if (!strcmp(token->name->text, extractor_name(i)))
			return i;
	}
	return -ENOENT;
}

/* extraction: EXTRACTOR "(" expression ")" | "@variance" "(" expression "," expression ")" */
static struct node *parse_extraction(struct parser *p, enum tc_extractor extractor)
{
	const struct token *word = parser_take(p), *opener = p->next;
	struct node *shift = NULL;

	parser_expect(p, TOKEN_OPEN_PAREN);
	struct node *aggregate = parse_expression(p);
	if (extractor == TC_EXTRACT_VARIANCE && parser_accept(p, TOKEN_COMMA))
		shift = parse_expression(p);
	parser_close(p, TOKEN_CLOSE_PAREN, opener);

	struct node *node = NODE(p->t, NODE_EXTRACT, &word->at, aggregate, shift);
	node->number = extractor;
	return node;
}

static struct node *parse_at_operator(struct parser *p, const struct at_operator *form)
{
	const struct token *word = parser_take(p), *opener = p->next;
	node_list children = {};

	parser_expect(p, TOKEN_OPEN_PAREN);
	for (u32 i = 0; i < form->expressions; i++) {
		if (i)
			parser_expect(p, TOKEN_COMMA);
		T_PUSH(p->t, &children, parse_expression(p));
	}

	struct node *node = from_list(p, form->kind, &word->at, &children);
	node->number = form->number;
	/* The type of @enumname may be left out. */
	if (form->strings && (form->kind != NODE_ENUM_NAME || p->next->kind == TOKEN_COMMA)) {
		if (form->expressions)
			parser_expect(p, TOKEN_COMMA);
		node->text = parse_string(p);
	}
	if (form->takes_module && parser_accept(p, TOKEN_COMMA))
		node->module = parse_string(p);
	parser_close(p, TOKEN_CLOSE_PAREN, opener);
	return node;
}

static struct node *parse_at_word(struct parser *p)
{
	const struct token *word = p->next;
	struct nearest nearest = { .wanted = word->name->text };
	int extractor = extractor_of(word);

	if (extractor >= 0)
		return parse_extraction(p, extractor);
	for (size_t i = 0; i < ARRAY_SIZE(at_operators); i++) {
		if (!strcmp(at_operators[i].name, word->name->text))
			return parse_at_operator(p, &at_operators[i]);
	}

	const char *omission = p->t->macros->explain_omission(p->t, word->name->text);
	if (omission) {
		parser_fail(p, &word->at, "%s", omission);
		return node_number(p->t, &word->at, 0);
	}
	for (size_t i = 0; i < ARRAY_SIZE(at_operators); i++)
		nearest_offer(&nearest, at_operators[i].name);
	for (int i = 0; i < TC_EXTRACTORS; i++)
		nearest_offer(&nearest, extractor_name(i));
	p->t->macros->offer_names(p->t, &nearest);
	parser_fail(p, &word->at, "unknown macro or operator '%s'%s", word->name->text,
		    did_you_mean(p->t, &nearest));
	return node_number(p->t, &word->at, 0);
}

static struct node *with_pretty(struct parser *p, struct node *lvalue, size_t depth)
{
	if (!depth)
		return lvalue;

	struct node *node = NODE(p->t, NODE_PRETTY, lvalue->at, lvalue);
	node->number = depth > 1 ? 2 : 1;
	return node;
}

/* `$` may be part of a word, so the suffix that asks for pretty-printing is too. */
static struct node *with_text_and_suffix(struct parser *p, struct node *node, const char *word)
{
	size_t length = strlen(word);

	while (length && word[length - 1] == '$')
		length--;
	if (!length)
		parser_fail(p, node->at, "expected a name beside '$'");
	node->text = word[length] ? arena_strndup(&p->t->arena, word, length) : word;
	return with_pretty(p, node, strlen(word + length));
}

/* target: "$" name | "$$" name */
static struct node *parse_target(struct parser *p)
{
	const struct token *token = parser_take(p);
	const char *word = token->name->text;
	bool is_group = word[1] == '$';

	return with_text_and_suffix(
		p, node_new(p->t, is_group ? NODE_GROUP : NODE_TARGET, &token->at, 0),
		word + 1 + is_group);
}

/* call: name "(" [expression ("," expression)*] ")" */
static struct node *parse_call(struct parser *p)
{
	const struct token *word = parser_take(p), *opener = parser_take(p);
	node_list arguments = {};

	if (!parser_sees(p, TOKEN_CLOSE_PAREN)) {
		do
			T_PUSH(p->t, &arguments, parse_expression(p));
		while (parser_accept(p, TOKEN_COMMA));
	}
	parser_close(p, TOKEN_CLOSE_PAREN, opener);

	struct node *node = from_list(p, NODE_CALL, &word->at, &arguments);
	node->name = word->name;
	return node;
}

static struct node *parse_word(struct parser *p)
{
	if (p->next->name->text[0] == '$')
		return parse_target(p);
	return p->next[1].kind == TOKEN_OPEN_PAREN ? parse_call(p) : parse_name(p, "a name");
}

struct node *parse_embedded_c(struct parser *p, enum c_kind kind)
{
	const struct token *code = parser_take(p);
	struct node *node = node_new(p->t, NODE_EMBEDDED, &code->at, 0);

	if (p->file->origin == SOURCE_SCRIPT && !p->t->request->guru)
		parser_fail(p, node->at, "embedded C needs guru mode (-g)");
	node->number = kind;
	node->text = code->text;
	return node;
}

void parse_indexes(struct parser *p, node_list *to)
{
	const struct token *opener = parser_take(p);

	do {
		if (parser_sees(p, TOKEN_STAR))
			T_PUSH(p->t, to, node_new(p->t, NODE_WILDCARD, &parser_take(p)->at, 0));
		else
			T_PUSH(p->t, to, parse_expression(p));
	} while (parser_accept(p, TOKEN_COMMA));
	parser_close(p, TOKEN_CLOSE_BRACKET, opener);
}

/* After the keys, which follow a child that is kept for the array: "in" (name | histogram) */
static struct node *parse_membership(struct parser *p, node_list *children)
{
	const struct token *in = p->next;

	parser_expect(p, TOKEN_IN);
	if (parser_sees(p, TOKEN_AT_WORD) && !strncmp(p->next->name->text, "@hist_", 6))
		children->items[0] = parse_primary(p);
	else
		children->items[0] = parse_name(p, "the name of an array");
	return from_list(p, NODE_IN, &in->at, children);
}

/* primary: NUMBER | string | "(" expression ")" | indexes "in" name | call | name | target | ... */
struct node *parse_primary(struct parser *p)
{
	const struct token *token = p->next;
	node_list children = {};
	struct node *inner;

	switch (token->kind) {
	case TOKEN_NUMBER:
		return node_number(p->t, &token->at, parse_integer(p));
	case TOKEN_STRING:
		return node_string(p->t, &token->at, parse_string(p));
	case TOKEN_WORD:
		return parse_word(p);
	case TOKEN_AT_WORD:
		return parse_at_word(p);
	case TOKEN_EMBEDDED_C:
		return parse_embedded_c(p, C_EXPRESSION);
	case TOKEN_OPEN_PAREN:
		parser_take(p);
		inner = parse_expression(p);
		parser_close(p, TOKEN_CLOSE_PAREN, token);
		return inner;
	case TOKEN_OPEN_BRACKET:
		T_PUSH(p->t, &children, NULL);
		parse_indexes(p, &children);
		if (children.count == 2 && !parser_sees(p, TOKEN_IN))
			return children.items[1];
		return parse_membership(p, &children);
	default:
		parser_expected(p, "an expression");
		return node_number(p->t, &token->at, 0);
	}
}

static struct node *parse_member(struct parser *p, struct node *base)
{
	if (!token_is_word_or_keyword(p->next)) {
		parser_expected(p, "the name of a member");
		return base;
	}

	const struct token *word = parser_take(p);
	return with_text_and_suffix(p, NODE(p->t, NODE_MEMBER, &word->at, base), word->name->text);
}

static struct node *increment(struct parser *p, const struct token *op, struct node *lvalue,
			      bool gives_old_value)
{
	struct node *node = NODE(p->t, NODE_UPDATE, &op->at, lvalue, node_number(p->t, &op->at, 1));

	node->op = op->kind == TOKEN_INCREMENT ? TOKEN_PLUS : TOKEN_MINUS;
	node->number = gives_old_value;
	return node;
}

static bool may_be_assigned(const struct node *node)
{
	return node->kind == NODE_NAME || node->kind == NODE_INDEX || node->kind == NODE_TARGET ||
	       node->kind == NODE_MEMBER || node->kind == NODE_AT_VAR;
}

/*
 * postfix: primary ("->" name | indexes | "$" | "$$")* ["++" | "--"]
 * After what cannot be assigned, as in `f() ++x`, the operator starts the next statement.
 */
static struct node *parse_postfix(struct parser *p)
{
	struct node *node = parse_primary(p);

	for (;; parser_check_height(p, node)) {
		if (parser_accept(p, TOKEN_ARROW)) {
			node = parse_member(p, node);
		} else if (parser_sees(p, TOKEN_OPEN_BRACKET)) {
			node_list children = {};

			T_PUSH(p->t, &children, node);
			parse_indexes(p, &children);
			node = from_list(p, NODE_INDEX, node->at, &children);
		} else if (token_is_word(p->next, "$") || token_is_word(p->next, "$$")) {
			node = with_pretty(p, node, strlen(parser_take(p)->name->text));
		} else {
			break;
		}
	}
	if ((parser_sees(p, TOKEN_INCREMENT) || parser_sees(p, TOKEN_DECREMENT)) &&
	    may_be_assigned(node))
		return increment(p, parser_take(p), node, true);
	return node;
}

static struct node *with_prefix(struct parser *p, const struct token *op, struct node *operand)
{
	if (op->kind == TOKEN_INCREMENT || op->kind == TOKEN_DECREMENT)
		return increment(p, op, operand, false);
	if (op->kind == TOKEN_AMPERSAND)
		return NODE(p->t, NODE_ADDRESS, &op->at, operand);
	if (op->kind == TOKEN_MINUS && operand->kind == NODE_NUMBER)
		return node_number(p->t, &op->at, (s64)(0 - (u64)operand->number));

	struct node *node = NODE(p->t, NODE_UNARY, &op->at, operand);
	node->op = op->kind;
	return node;
}

/* unary: ("+" | "-" | "!" | "~" | "&" | "++" | "--") unary | postfix */
static struct node *parse_unary(struct parser *p)
{
	const struct token *op = p->next;

	switch (op->kind) {
	case TOKEN_PLUS:
	case TOKEN_MINUS:
	case TOKEN_BANG:
	case TOKEN_TILDE:
	case TOKEN_AMPERSAND:
	case TOKEN_INCREMENT:
	case TOKEN_DECREMENT:
		parser_take(p);
		parser_descend(p);
		return parser_ascend(p, with_prefix(p, op, parse_unary(p)));
	default:
		return parse_postfix(p);
	}
}

static struct node *parse_match(struct parser *p, struct node *subject)
{
	const struct token *op = parser_take(p);
	struct node *node = NODE(p->t, NODE_MATCH, &p->next->at, subject);

	node->text = parse_string(p);
	if (op->kind == TOKEN_MATCHES)
		return node;
	node = NODE(p->t, NODE_UNARY, &op->at, node);
	node->op = TOKEN_BANG;
	return node;
}

/* binary: unary (OPERATOR binary | "in" name | ("=~" | "!~") string)*, by precedence */
static struct node *parse_binary(struct parser *p, enum precedence loosest)
{
	struct node *left = parse_unary(p);

	for (; token_precedence(p->next->kind) >= loosest; parser_check_height(p, left)) {
		const struct token *op = p->next;

		if (op->kind == TOKEN_IN) {
			struct node *pair[] = { NULL, left };

			left = parse_membership(p, &(node_list){ pair, 2, 2 });
		} else if (op->kind == TOKEN_MATCHES || op->kind == TOKEN_NOT_MATCHES) {
			left = parse_match(p, left);
		} else {
			parser_take(p);
			parser_descend(p);
			left = parser_ascend(
				p, node_binary(p->t, &op->at, op->kind, left,
					       parse_binary(p, token_precedence(op->kind) + 1)));
		}
	}
	return left;
}

/* ternary: binary ["?" expression ":" ternary] */
static struct node *parse_ternary(struct parser *p)
{
	struct node *condition = parse_binary(p, BINDS_OR_ELSE);
	const struct token *question = p->next;

	if (!parser_accept(p, TOKEN_QUESTION))
		return condition;

	struct node *then = parse_expression(p);
	parser_close(p, TOKEN_COLON, question);
	parser_descend(p);
	struct node *otherwise = parse_ternary(p);
	return parser_ascend(p,
			     NODE(p->t, NODE_TERNARY, &question->at, condition, then, otherwise));
}

/* expression: ternary [("=" | UPDATE | "<<<") expression] */
struct node *parse_expression(struct parser *p)
{
	parser_descend(p);

	struct node *node = parse_ternary(p);
	const struct token *op = p->next;
	if (parser_accept(p, TOKEN_ASSIGN) || parser_accept(p, TOKEN_UPDATE) ||
	    parser_accept(p, TOKEN_SAMPLE)) {
		struct node *value = parse_expression(p);

		node = NODE(p->t,
			    op->kind == TOKEN_ASSIGN ? NODE_ASSIGN :
			    op->kind == TOKEN_UPDATE ? NODE_UPDATE :
						       NODE_SAMPLE,
			    &op->at, node, value);
		node->op = op->op;
	}
	return parser_ascend(p, node);
}
