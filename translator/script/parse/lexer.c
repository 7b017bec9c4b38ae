// SPDX-License-Identifier: GPL-2.0-or-later
/* Text into tokens. Mistakes become invalid tokens, since a conditional may yet drop them. */
#include <ctype.h>

#include "base/cleanup.h"
#include "base/printable.h"
#include "translator/script/parse/lexer.h"

struct lexer {
	struct translation *t;
	const char *at, *end;
	struct source *source;
	const struct location *pasted_at; /* the $1 whose text this is; or NULL */
	token_list *to;
	bool is_in_pattern; /* only strings have come since =~ or !~ */
};

static void invalidate(struct token *token, const char *why)
{
	token->kind = TOKEN_INVALID;
	token->text = why;
}

/* Moves past the next `closer`. Returns false, at the end, if there is none. */
static bool skip_past(struct lexer *lexer, const char *closer)
{
	const char *found = memmem(lexer->at, lexer->end - lexer->at, closer, strlen(closer));

	lexer->at = found ? found + strlen(closer) : lexer->end;
	return found;
}

/* Stops at a comment that never ends. */
static void skip_blanks(struct lexer *lexer)
{
	while (lexer->at < lexer->end) {
		const char *at = lexer->at;

		if (*at == ' ' || (*at >= '\t' && *at <= '\r')) {
			lexer->at++;
		} else if (*at == '#' || (at[0] == '/' && at[1] == '/')) {
			skip_past(lexer, "\n");
		} else if (at[0] == '/' && at[1] == '*') {
			lexer->at += 2;
			if (!skip_past(lexer, "*/")) {
				lexer->at = at;
				return;
			}
		} else {
			return;
		}
	}
}

static void skip_word(struct lexer *lexer)
{
	while (is_word_character(*lexer->at))
		lexer->at++;
}

static void lex_word(struct lexer *lexer, struct token *token)
{
	const char *start = lexer->at++;

	skip_word(lexer);
	token->name = name_intern(lexer->t, start, lexer->at - start);
	token->kind = *start == '@' ? TOKEN_AT_WORD : token->name->kind;
	if (token->kind == TOKEN_PRIVATE && language_predates(lexer->t, lexer->source, "3.0"))
		token->kind = TOKEN_WORD;
}

static void lex_number(struct lexer *lexer, struct token *token)
{
	const char *start = lexer->at;
	bool is_binary = start[0] == '0' && tolower((u8)start[1]) == 'b' && isdigit((u8)start[2]);
	char *end;

	skip_word(lexer);
	errno = 0;
	token->kind = TOKEN_NUMBER;
	token->number = (s64)strtoull(is_binary ? start + 2 : start, &end, is_binary ? 2 : 0);
	if (end != lexer->at)
		invalidate(token, "this is not a decimal, octal or hexadecimal number");
	else if (errno)
		invalidate(token, "this number does not fit in 64 bits");
}

static char lex_escaped_number(struct lexer *lexer, u32 base, u32 most_digits)
{
	static const char digits[] = "0123456789abcdef";
	u32 value = 0;

	for (const char *digit;
	     most_digits-- && (digit = memchr(digits, tolower((u8)*lexer->at), base)); lexer->at++)
		value = value * base + (digit - digits);
	return (char)value;
}

/* After a backslash. One that starts no escape is dropped, unless a regular expression needs it. */
static char lex_escape(struct lexer *lexer)
{
	static const char letters[] = "abfnrtv\\\"", meanings[] = "\a\b\f\n\r\t\v\\\"";
	const char *letter = memchr(letters, *lexer->at, sizeof(letters) - 1);

	if (letter) {
		lexer->at++;
		return meanings[letter - letters];
	}
	if (*lexer->at >= '0' && *lexer->at <= '7')
		return lex_escaped_number(lexer, 8, 3);
	if (*lexer->at == 'x' && language_predates(lexer->t, lexer->source, "2.3"))
		return *lexer->at++;
	if (*lexer->at == 'x' && isxdigit((u8)lexer->at[1])) {
		lexer->at++;
		return lex_escaped_number(lexer, 16, 2);
	}
	return lexer->is_in_pattern ? '\\' : *lexer->at++;
}

static void lex_string(struct lexer *lexer, struct token *token)
{
	const char *close = ++lexer->at;

	while (close < lexer->end && *close != '"' && *close != '\n')
		close += *close == '\\' && close + 1 < lexer->end ? 2 : 1;
	if (close == lexer->end || *close != '"') {
		lexer->at = close;
		invalidate(token, "this string has no closing quote on its line");
		return;
	}

	char *value = arena_alloc(&lexer->t->arena, close - lexer->at + 1);
	token->kind = TOKEN_STRING;
	token->text = value;
	while (lexer->at < close) {
		char c = *lexer->at++;

		if (c != '\\')
			*value++ = c;
		else if (*lexer->at == '\n')
			lexer->at++;
		else
			*value++ = lex_escape(lexer);
	}
	lexer->at = close + 1;
}

static void lex_embedded_c(struct lexer *lexer, struct token *token)
{
	const char *start = lexer->at += 2;

	if (!skip_past(lexer, "%}")) {
		invalidate(token, "this embedded C has no closing '%}'");
		return;
	}
	token->kind = TOKEN_EMBEDDED_C;
	token->text = arena_strndup(&lexer->t->arena, start, lexer->at - 2 - start);
}

static const char *explain_stray(struct lexer *lexer, const char *start)
{
	static const struct {
		const char *start, *why;
	} known[] = {
		{ "'", "strings take double quotes, and there are no character constants" },
		{ "\xe2\x80\x9c", "this is a typographic quote; strings take plain ones (\")" },
		{ "\xe2\x80\x9d", "this is a typographic quote; strings take plain ones (\")" },
		{ "\xc2\xa0", "this is a no-break space; use a plain one" },
		{ "\xff\xfe", "this file is in UTF-16; save it as UTF-8" },
		{ "\xfe\xff", "this file is in UTF-16; save it as UTF-8" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
		if (!strncmp(start, known[i].start, strlen(known[i].start)))
			return known[i].why;
	}
	if (isgraph((u8)*start))
		return arena_printf(&lexer->t->arena, "stray '%c'", *start);
	return arena_printf(&lexer->t->arena, "stray byte 0x%02x outside a string or comment",
			    (u8)*start);
}

static void lex_punctuation(struct lexer *lexer, struct token *token)
{
	const char *start = lexer->at;

	for (enum token_kind kind = TOKEN_OPEN_PAREN; kind < TOKEN_BREAK; kind++) {
		const char *spelling = token_spelling(kind);

		if (*spelling != *start || strncmp(start, spelling, strlen(spelling)) != 0)
			continue;
		lexer->at += strlen(spelling);
		token->kind = kind;
		if (fixed_tokens[kind].may_assign && *lexer->at == '=') {
			lexer->at++;
			token->kind = TOKEN_UPDATE;
			token->op = kind;
		}
		return;
	}
	do
		lexer->at++;
	while (lexer->at < lexer->end && utf8_is_continuation(*lexer->at));
	invalidate(token, explain_stray(lexer, start));
}

/* $#, @#, $N and @N. Returns the text to paste for $N, and otherwise NULL with the token made. */
static const char *lex_argument(struct lexer *lexer, struct token *token)
{
	const string_list *arguments = &lexer->t->request->arguments;
	bool is_quoted = *lexer->at++ == '@';
	char *end;

	token->kind = is_quoted ? TOKEN_STRING : TOKEN_NUMBER;
	if (*lexer->at == '#') {
		lexer->at++;
		if (is_quoted)
			token->text = arena_printf(&lexer->t->arena, "%zu", arguments->count);
		else
			token->number = (s64)arguments->count;
		return NULL;
	}

	unsigned long number = strtoul(lexer->at, &end, 10);
	lexer->at = end;
	if (lexer->pasted_at) {
		invalidate(token, "an argument cannot name another argument");
	} else if (number < 1 || number > arguments->count) {
		invalidate(token, arena_printf(&lexer->t->arena,
					       "the script needs argument %lu, but was given %zu",
					       number, arguments->count));
	} else {
		token->text = arguments->items[number - 1];
		lexer->t->used_arguments |= number <= 64 ? 1ULL << (number - 1) : 0;
		return is_quoted ? NULL : token->text;
	}
	return NULL;
}

/* Returns what lex_argument() does. */
static const char *lex_token(struct lexer *lexer, struct token *token)
{
	char first = lexer->at[0], second = lexer->at[1];

	if ((first == '$' || first == '@') && (second == '#' || isdigit((u8)second)))
		return lex_argument(lexer, token);

	if (isdigit((u8)first)) {
		lex_number(lexer, token);
	} else if (is_word_character(first) || (first == '@' && is_word_character(second))) {
		lex_word(lexer, token);
	} else if (first == '"') {
		lex_string(lexer, token);
	} else if (first == '%' && second == '{') {
		lex_embedded_c(lexer, token);
	} else if (first == '/' && second == '*') {
		lexer->at = lexer->end;
		invalidate(token, "this comment has no closing '*/'");
	} else {
		lex_punctuation(lexer, token);
	}
	return NULL;
}

static void lex_all(struct lexer *lexer, bool follows_space)
{
	while (lexer->to->count <= MAX_TOKENS) {
		const char *previous_end = lexer->at;

		skip_blanks(lexer);
		if (lexer->at >= lexer->end)
			return;

		const char *start = lexer->at;
		struct token token = { .follows_space = follows_space || start > previous_end };
		const char *pasted = lex_token(lexer, &token);

		follows_space = false;
		if (lexer->pasted_at)
			token.at = *lexer->pasted_at;
		else
			token.at = (struct location){ .source = lexer->source,
						      .offset = start - lexer->source->text,
						      .length = lexer->at - start };
		if (!pasted) {
			if (token.kind != TOKEN_STRING)
				lexer->is_in_pattern = token.kind == TOKEN_MATCHES ||
						       token.kind == TOKEN_NOT_MATCHES;
			VEC_PUSH(lexer->to, token);
			continue;
		}

		struct lexer inner = *lexer;
		inner.at = pasted;
		inner.end = pasted + strlen(pasted);
		inner.pasted_at = &token.at;
		lex_all(&inner, token.follows_space);
	}
}

void lex_range(struct translation *t, const struct location *range, token_list *to)
{
	const char *start = range->source->text + range->offset;
	struct lexer lexer = {
		.t = t,
		.at = start,
		.end = start + range->length,
		.source = range->source,
		.to = to,
	};

	lex_all(&lexer, true);
}
