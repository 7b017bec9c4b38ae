// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/script/ir/token.h"

const struct fixed_token fixed_tokens[TOKEN_KIND_COUNT] = {
#define X(name, spelling, precedence, may_assign) \
	[TOKEN_##name] = { spelling, precedence, may_assign },
	PUNCTUATION(X)
#undef X
#define X(name, spelling) [TOKEN_##name] = { spelling, 0, false },
		KEYWORDS(X)
#undef X
};

enum precedence token_precedence(enum token_kind kind)
{
	return kind == TOKEN_IN ? BINDS_IN : fixed_tokens[kind].precedence;
}

struct name *name_intern(struct translation *t, const char *text, size_t length)
{
	struct name *name = table_get(&t->names, text, length);

	if (!name) {
		name = T_NEW(t, struct name);
		name->text = arena_strndup(&t->arena, text, length);
		name->kind = TOKEN_WORD;
		table_put(&t->names, text, length, name);
	}
	return name;
}

void names_init(struct translation *t)
{
	for (enum token_kind kind = TOKEN_BREAK; kind < TOKEN_KIND_COUNT; kind++)
		name_of(t, token_spelling(kind))->kind = kind;
}
