/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Text into tokens: the lexer, and the preprocessor that runs on its result. */
#pragma once

#include "translator/script/ir/token.h"

/*
 * Appends the tokens of a range of text, with the script's arguments pasted in, and no
 * TOKEN_END. Stops early once there are more than MAX_TOKENS.
 */
void lex_range(struct translation *t, const struct location *range, token_list *to);

/*
 * Lexes, and then expands macros and conditionals. Returns tokens that last as long as the
 * translation and end with TOKEN_END, or NULL after reporting an error.
 */
const struct token *preprocess(struct translation *t, const struct location *range);

/* What stands between %( and %?, which is `end`. Returns 0 or 1, or -EINVAL after reporting. */
int condition_evaluate(struct translation *t, const struct token *tokens, size_t count,
		       const struct token *end);
