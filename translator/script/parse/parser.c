// SPDX-License-Identifier: GPL-2.0-or-later
/* The parser's cursor, its errors, and the rules of a single token. */
#include "translator/script/parse/parser.h"

#include "base/cleanup.h"
#include "translator/script/parse/lexer.h"

enum { LONGEST_QUOTE = 40, MISSPELLING_REACH = 24 };

int parser_start(struct parser *p, struct translation *t, const struct location *range)
{
	const struct token *tokens = preprocess(t, range);

	*p = (struct parser){ .t = t, .file = range->source, .first = tokens, .next = tokens };
	return tokens ? 0 : -EINVAL;
}

void parser_fail(struct parser *p, const struct location *at, const char *format, ...)
{
	va_list args;

	if (p->has_failed)
		return;
	va_start(args, format);
	AUTO(freep) char *message = xvasprintf(format, args);
	va_end(args);
	report_error(p->t, at, "%s", message);
	p->has_failed = true;
	while (!parser_sees(p, TOKEN_END))
		p->next++;
}

static const char *describe(struct parser *p, const struct token *token)
{
	struct arena *arena = &p->t->arena;

	switch (token->kind) {
	case TOKEN_END:
		return "the end of the script";
	case TOKEN_STRING:
		return "a string";
	case TOKEN_NUMBER:
		return arena_printf(arena, "the number %lld", token->number);
	case TOKEN_EMBEDDED_C:
		return "embedded C";
	case TOKEN_WORD:
	case TOKEN_AT_WORD:
		return arena_printf(arena, "'%.*s'", LONGEST_QUOTE, token->name->text);
	case TOKEN_UPDATE:
		return arena_printf(arena, "'%s='", token_spelling(token->op));
	default:
		return arena_printf(arena, "'%s'", token_spelling(token->kind));
	}
}

/* A misspelt keyword reads as a call or a variable, so the error comes a little after it. */
static void note_misspelt_keyword(struct parser *p, const struct token *token)
{
	static const enum token_kind keywords[] = { TOKEN_FOREACH, TOKEN_WHILE, TOKEN_CATCH,
						    TOKEN_DELETE, TOKEN_ELSE };

	for (u32 i = 0; i < MISSPELLING_REACH && token > p->first; i++, token--) {
		if (i && (token->kind == TOKEN_OPEN_BRACE || token->kind == TOKEN_CLOSE_BRACE))
			return;
		if (token->kind != TOKEN_WORD)
			continue;

		struct nearest nearest = { .wanted = token->name->text };
		for (size_t k = 0; k < ARRAY_SIZE(keywords); k++)
			nearest_offer(&nearest, token_spelling(keywords[k]));
		if (nearest.best && nearest.distance <= 1) {
			report_note(p->t, &token->at, "did you mean '%s'?", nearest.best);
			return;
		}
	}
}

void parser_expected(struct parser *p, const char *what)
{
	const struct token *found = p->next;

	if (p->has_failed)
		return;
	parser_fail(p, &found->at, "expected %s, but found %s", what, describe(p, found));
	if (p->depth)
		note_misspelt_keyword(p, found);
}

const struct token *parser_take(struct parser *p)
{
	return parser_sees(p, TOKEN_END) ? p->next : p->next++;
}

bool parser_accept(struct parser *p, enum token_kind kind)
{
	if (!parser_sees(p, kind))
		return false;
	parser_take(p);
	return true;
}

void parser_expect(struct parser *p, enum token_kind kind)
{
	if (!parser_accept(p, kind))
		parser_expected(p, arena_printf(&p->t->arena, "'%s'", token_spelling(kind)));
}

void parser_close(struct parser *p, enum token_kind kind, const struct token *opener)
{
	if (p->has_failed)
		return;
	parser_expect(p, kind);
	if (p->has_failed)
		report_note(p->t, &opener->at, "add a '%s' to match this '%s'",
			    token_spelling(kind), token_spelling(opener->kind));
}

static void fail_too_deep(struct parser *p, const struct location *at)
{
	parser_fail(p, at, "statements and expressions nest more than %d deep", MAX_NESTING);
}

void parser_descend(struct parser *p)
{
	if (++p->depth > MAX_NESTING)
		fail_too_deep(p, &p->next->at);
}

struct node *parser_ascend(struct parser *p, struct node *result)
{
	p->depth--;
	return parser_check_height(p, result);
}

struct node *parser_check_height(struct parser *p, struct node *node)
{
	if (node->height > MAX_NESTING)
		fail_too_deep(p, node->at);
	return node;
}

struct name *parse_identifier(struct parser *p, const char *what)
{
	if (parser_sees(p, TOKEN_WORD) && p->next->name->text[0] != '$')
		return parser_take(p)->name;
	parser_expected(p, what);
	return name_of(p->t, "?");
}

struct node *parse_name(struct parser *p, const char *what)
{
	struct node *node = node_new(p->t, NODE_NAME, &p->next->at, 0);

	node->name = parse_identifier(p, what);
	node->name->is_named = true;
	return node;
}

/* string: STRING+ */
const char *parse_string(struct parser *p)
{
	if (!parser_sees(p, TOKEN_STRING)) {
		parser_expected(p, "a string literal");
		return "";
	}
	if (p->next[1].kind != TOKEN_STRING)
		return parser_take(p)->text;

	AUTO(buffer_release) struct buffer joined = {};
	while (parser_sees(p, TOKEN_STRING) && joined.size <= MAX_SOURCE_SIZE)
		buffer_add_text(&joined, parser_take(p)->text);
	if (joined.size > MAX_SOURCE_SIZE)
		parser_fail(p, &p->next->at, "this string is longer than %d bytes",
			    MAX_SOURCE_SIZE);
	return arena_strdup(&p->t->arena, buffer_text(&joined));
}

/* number: ["-"] NUMBER */
s64 parse_integer(struct parser *p)
{
	bool is_negative = parser_accept(p, TOKEN_MINUS);

	if (!parser_sees(p, TOKEN_NUMBER)) {
		parser_expected(p, "a number");
		return 0;
	}

	u64 number = parser_take(p)->number;
	return (s64)(is_negative ? -number : number);
}
