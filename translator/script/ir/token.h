/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Tokens and identifiers. */
#pragma once

#include "translator/script/ir/translation.h"

/* How tightly a binary operator binds. */
enum precedence {
	BINDS_NOT,
	BINDS_OR_ELSE,
	BINDS_AND_ALSO,
	BINDS_OR,
	BINDS_XOR,
	BINDS_AND,
	BINDS_IN,
	BINDS_COMPARISON,
	BINDS_SHIFT,
	BINDS_CONCAT,
	BINDS_SUM,
	BINDS_PRODUCT,
};

/* X(name, spelling, precedence, whether "=" may follow to assign). Longer spellings come first. */
#define PUNCTUATION(X)                                    \
	X(OPEN_PAREN, "(", BINDS_NOT, false)              \
	X(CLOSE_PAREN, ")", BINDS_NOT, false)             \
	X(COMMA, ",", BINDS_NOT, false)                   \
	X(OPEN_BRACE, "{", BINDS_NOT, false)              \
	X(CLOSE_BRACE, "}", BINDS_NOT, false)             \
	X(OPEN_BRACKET, "[", BINDS_NOT, false)            \
	X(CLOSE_BRACKET, "]", BINDS_NOT, false)           \
	X(SEMICOLON, ";", BINDS_NOT, false)               \
	X(COLON, ":", BINDS_NOT, false)                   \
	X(QUESTION, "?", BINDS_NOT, false)                \
	X(DOT, ".", BINDS_CONCAT, true)                   \
	X(EQUAL, "==", BINDS_COMPARISON, false)           \
	X(MATCHES, "=~", BINDS_COMPARISON, false)         \
	X(ASSIGN, "=", BINDS_NOT, false)                  \
	X(ARROW, "->", BINDS_NOT, false)                  \
	X(DECREMENT, "--", BINDS_NOT, false)              \
	X(MINUS, "-", BINDS_SUM, true)                    \
	X(INCREMENT, "++", BINDS_NOT, false)              \
	X(PLUS, "+", BINDS_SUM, true)                     \
	X(STAR, "*", BINDS_PRODUCT, true)                 \
	X(SLASH, "/", BINDS_PRODUCT, true)                \
	X(PP_OPEN, "%(", BINDS_NOT, false)                \
	X(PP_THEN, "%?", BINDS_NOT, false)                \
	X(PP_ELSE, "%:", BINDS_NOT, false)                \
	X(PP_CLOSE, "%)", BINDS_NOT, false)               \
	X(PERCENT, "%", BINDS_PRODUCT, true)              \
	X(NOT_EQUAL, "!=", BINDS_COMPARISON, false)       \
	X(NOT_MATCHES, "!~", BINDS_COMPARISON, false)     \
	X(BANG, "!", BINDS_NOT, false)                    \
	X(TILDE, "~", BINDS_NOT, false)                   \
	X(SAMPLE, "<<<", BINDS_NOT, false)                \
	X(SHIFT_LEFT, "<<", BINDS_SHIFT, true)            \
	X(LESS_EQUAL, "<=", BINDS_COMPARISON, false)      \
	X(LESS, "<", BINDS_COMPARISON, false)             \
	X(SHIFT_RIGHT_UNSIGNED, ">>>", BINDS_SHIFT, true) \
	X(SHIFT_RIGHT, ">>", BINDS_SHIFT, true)           \
	X(GREATER_EQUAL, ">=", BINDS_COMPARISON, false)   \
	X(GREATER, ">", BINDS_COMPARISON, false)          \
	X(AND_ALSO, "&&", BINDS_AND_ALSO, false)          \
	X(AMPERSAND, "&", BINDS_AND, true)                \
	X(OR_ELSE, "||", BINDS_OR_ELSE, false)            \
	X(BAR, "|", BINDS_OR, true)                       \
	X(CARET, "^", BINDS_XOR, true)

/* `limit`, `long` and `string` mean something only in their places, and are plain words here. */
#define KEYWORDS(X)             \
	X(BREAK, "break")       \
	X(CATCH, "catch")       \
	X(CONTINUE, "continue") \
	X(DELETE, "delete")     \
	X(ELSE, "else")         \
	X(FOR, "for")           \
	X(FOREACH, "foreach")   \
	X(FUNCTION, "function") \
	X(GLOBAL, "global")     \
	X(IF, "if")             \
	X(IN, "in")             \
	X(NEXT, "next")         \
	X(PRIVATE, "private")   \
	X(PROBE, "probe")       \
	X(RETURN, "return")     \
	X(TRY, "try")           \
	X(WHILE, "while")

/* clang-format off */
enum token_kind {
	TOKEN_END,
	TOKEN_INVALID, /* an error, unless the preprocessor drops it */
	TOKEN_WORD,    /* target variables too */
	TOKEN_AT_WORD, /* its name includes the @ */
	TOKEN_NUMBER,
	TOKEN_STRING,
	TOKEN_EMBEDDED_C,
	TOKEN_UPDATE, /* such as += */
#define X(name, ...) TOKEN_##name,
	PUNCTUATION(X)
	KEYWORDS(X)
#undef X
	TOKEN_KIND_COUNT
};
/* clang-format on */

/* An identifier. Equal ones are the same pointer. */
struct name {
	const char *text;
	enum token_kind kind; /* TOKEN_WORD, or a keyword */
	bool is_alias;
	bool is_collection;		/* used as an array or an aggregate, outside the tapset */
	bool is_named;			/* as a variable, by anything that has been parsed */
	struct definition *definitions; /* of this name, as far as they have been parsed */
	struct tapset_definition *in_tapset; /* the library's that have not */
	struct macro *macros;
};

struct token {
	enum token_kind kind : 8;
	enum token_kind op : 8; /* of TOKEN_UPDATE */
	bool follows_space;
	union {
		struct name *name; /* words and keywords */
		s64 number;
		const char *text; /* a string's value, embedded C, or why the token is invalid */
	};
	struct location at;
};

/* On the heap. */
typedef VEC(struct token) token_list;

void names_init(struct translation *t);
struct name *name_intern(struct translation *t, const char *text, size_t length);

static inline struct name *name_of(struct translation *t, const char *text)
{
	return name_intern(t, text, strlen(text));
}

/* Punctuation and keywords. */
struct fixed_token {
	char spelling[9];
	u8 precedence;
	bool may_assign;
};

extern const struct fixed_token fixed_tokens[TOKEN_KIND_COUNT];

static inline const char *token_spelling(enum token_kind kind)
{
	return fixed_tokens[kind].spelling;
}

enum precedence token_precedence(enum token_kind kind);

static inline bool token_is_comparison(enum token_kind kind)
{
	return token_precedence(kind) == BINDS_COMPARISON && kind != TOKEN_MATCHES &&
	       kind != TOKEN_NOT_MATCHES;
}

static inline bool token_is_division(enum token_kind kind)
{
	return kind == TOKEN_SLASH || kind == TOKEN_PERCENT;
}

/* For two values whose order is below, at or above 0, as from strcmp(). */
static inline bool comparison_holds(enum token_kind op, int order)
{
	if (order < 0)
		return op == TOKEN_LESS || op == TOKEN_LESS_EQUAL || op == TOKEN_NOT_EQUAL;
	if (order > 0)
		return op == TOKEN_GREATER || op == TOKEN_GREATER_EQUAL || op == TOKEN_NOT_EQUAL;
	return op == TOKEN_EQUAL || op == TOKEN_LESS_EQUAL || op == TOKEN_GREATER_EQUAL;
}

static inline bool token_is_word_or_keyword(const struct token *token)
{
	return token->kind == TOKEN_WORD || token->kind >= TOKEN_BREAK;
}

static inline bool token_is_word(const struct token *token, const char *word)
{
	return token->kind == TOKEN_WORD && !strcmp(token->name->text, word);
}

static inline bool is_word_character(char c)
{
	return (c >= 'a' && c <= 'z') || c == '_' || (c >= 'A' && c <= 'Z') ||
	       (c >= '0' && c <= '9') || c == '$';
}

/* Whether --compatible asks for the language as it was before that version. */
static inline bool language_predates(const struct translation *t, const struct source *file,
				     const char *version)
{
	return t->request->compatible && file->origin != SOURCE_TAPSET &&
	       strverscmp(t->request->compatible, version) < 0;
}
