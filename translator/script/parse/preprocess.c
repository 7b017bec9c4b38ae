// SPDX-License-Identifier: GPL-2.0-or-later
/* Macros and conditionals, in one pass. A branch that is not taken is not looked into. */
#include "translator/script/parse/lexer.h"
#include "translator/script/parse/parse.h"

struct span {
	const struct token *at, *end;
};

struct macro {
	struct macro *next; /* of the same name */
	struct source *file;
	struct location at;
	VEC(struct name *) parameters; /* with their @ */
	struct span body;
};

/* One use of a macro. Its arguments are expanded where the body names them, as the caller's. */
struct invocation {
	const struct macro *macro;
	const struct span *arguments;
	const struct invocation *caller;
	const struct expansion_site *expanded_from;
};

struct preprocessor {
	struct translation *t;
	struct source *file;
	token_list output;
	size_t steps;
	u32 depth;
};

static int expand(struct preprocessor *pp, struct span span, const struct invocation *inside);

static struct location *locate(struct preprocessor *pp, const struct token *token,
			       const struct invocation *inside)
{
	struct location *at = arena_memdup(&pp->t->arena, &token->at, sizeof(*at));

	at->expanded_from = inside ? inside->expanded_from : NULL;
	return at;
}

static bool accept(struct span *span, enum token_kind kind)
{
	if (span->at == span->end || span->at->kind != kind)
		return false;
	span->at++;
	return true;
}

/* Blames the next token, or the last if there is no next. */
static int expected(struct preprocessor *pp, const struct span *span, const char *what)
{
	report_error(pp->t, &(span->at < span->end ? span->at : span->at - 1)->at, "expected %s",
		     what);
	return -EINVAL;
}

/* Takes the tokens up to the next %?, %: or %) that is not inside a further %( %). */
static struct span take_section(struct preprocessor *pp, struct span *span)
{
	struct span section = { .at = span->at };

	for (u32 depth = 0; span->at < span->end; span->at++, pp->steps++) {
		enum token_kind kind = span->at->kind;

		if (!depth &&
		    (kind == TOKEN_PP_THEN || kind == TOKEN_PP_ELSE || kind == TOKEN_PP_CLOSE))
			break;
		depth += (kind == TOKEN_PP_OPEN) - (kind == TOKEN_PP_CLOSE);
	}
	section.end = span->at;
	return section;
}

static int take_close(struct preprocessor *pp, struct span *span, const struct token *opener)
{
	if (accept(span, TOKEN_PP_CLOSE))
		return 0;
	if (span->at < span->end)
		return expected(pp, span, "'%)'");
	report_error(pp->t, &opener->at, "this '%%(' has no closing '%%)'");
	return -EINVAL;
}

/* conditional: "%(" condition "%?" tokens ["%:" tokens] "%)" */
static int expand_conditional(struct preprocessor *pp, struct span *span,
			      const struct invocation *inside)
{
	const struct token *opener = span->at - 1;
	struct span condition = take_section(pp, span), otherwise = {};
	size_t mark = pp->output.count;

	if (!accept(span, TOKEN_PP_THEN))
		return expected(pp, span, "'%?' after the condition");
	struct span then = take_section(pp, span);
	if (accept(span, TOKEN_PP_ELSE))
		otherwise = take_section(pp, span);

	int err = take_close(pp, span, opener) ?: expand(pp, condition, inside);
	if (err)
		return err;

	size_t count = pp->output.count - mark;
	int holds = condition_evaluate(pp->t, count ? &pp->output.items[mark] : NULL, count,
				       condition.end);
	pp->output.count = mark;
	return holds < 0 ? holds : expand(pp, holds ? then : otherwise, inside);
}

static struct name *take_macro_name(struct preprocessor *pp, struct span *span)
{
	if (span->at == span->end || !token_is_word_or_keyword(span->at))
		return NULL;
	return name_of(pp->t, arena_printf(&pp->t->arena, "@%s", span->at++->name->text));
}

static int take_parameters(struct preprocessor *pp, struct span *span, struct macro *macro)
{
	if (!accept(span, TOKEN_OPEN_PAREN) || accept(span, TOKEN_CLOSE_PAREN))
		return 0;
	do {
		struct name *parameter = take_macro_name(pp, span);

		if (!parameter)
			return expected(pp, span, "the name of a parameter");
		if (macro->parameters.count == MAX_MACRO_PARAMETERS)
			return expected(pp, span, "fewer parameters");
		T_PUSH(pp->t, &macro->parameters, parameter);
	} while (accept(span, TOKEN_COMMA));
	return accept(span, TOKEN_CLOSE_PAREN) ? 0 : expected(pp, span, "',' or ')'");
}

/* definition: "@define" name ["(" names ")"] "%(" tokens "%)" */
static int define_macro(struct preprocessor *pp, struct span *span)
{
	struct macro *macro = T_NEW(pp->t, struct macro);
	struct name *name = take_macro_name(pp, span);

	if (!name)
		return expected(pp, span, "the name of a macro");
	macro->file = pp->file;
	macro->at = span->at[-1].at;
	if (take_parameters(pp, span, macro))
		return -EINVAL;
	if (!accept(span, TOKEN_PP_OPEN))
		return expected(pp, span, "'%(' to start the macro's body");

	struct span body = take_section(pp, span);
	if (take_close(pp, span, body.at - 1))
		return -EINVAL;
	for (const struct macro *other = name->macros; other; other = other->next) {
		if (other->file == pp->file) {
			report_error(pp->t, &macro->at, "macro '%s' is defined twice", name->text);
			report_note(pp->t, &other->at, "it was first defined here");
			return -EINVAL;
		}
	}

	size_t count = body.end - body.at;
	macro->body.at = arena_memdup(&pp->t->arena, body.at, count * sizeof(struct token));
	macro->body.end = macro->body.at + count;
	macro->next = name->macros;
	name->macros = macro;
	return 0;
}

/* The file's own comes first, then that of a -I folder, then ours. */
static const struct macro *find_macro(struct preprocessor *pp, struct name *name,
				      const struct source *file)
{
	const struct macro *best = NULL;

	pp->t->macros->load(pp->t, name);
	for (const struct macro *macro = name->macros; macro; macro = macro->next) {
		if (macro->file == file)
			return macro;
		if (macro->file->exports_macros &&
		    (!best ||
		     (macro->file->origin < best->file->origin) != (file->origin == SOURCE_TAPSET)))
			best = macro;
	}
	return best;
}

static int nesting_change(enum token_kind kind)
{
	switch (kind) {
	case TOKEN_OPEN_PAREN:
	case TOKEN_OPEN_BRACKET:
	case TOKEN_OPEN_BRACE:
	case TOKEN_PP_OPEN:
		return 1;
	case TOKEN_CLOSE_PAREN:
	case TOKEN_CLOSE_BRACKET:
	case TOKEN_CLOSE_BRACE:
	case TOKEN_PP_CLOSE:
		return -1;
	default:
		return 0;
	}
}

static struct span take_argument(struct preprocessor *pp, struct span *span)
{
	struct span argument = { .at = span->at };

	for (int depth = 0; span->at < span->end; span->at++, pp->steps++) {
		enum token_kind kind = span->at->kind;

		if (depth <= 0 && (kind == TOKEN_COMMA || kind == TOKEN_CLOSE_PAREN))
			break;
		depth += nesting_change(kind);
	}
	argument.end = span->at;
	return argument;
}

/* Returns whether there were just as many as wanted. */
static bool take_arguments(struct preprocessor *pp, struct span *span, struct span *arguments,
			   size_t wanted)
{
	if (!wanted) {
		if (span->end - span->at >= 2 && span->at[0].kind == TOKEN_OPEN_PAREN &&
		    span->at[1].kind == TOKEN_CLOSE_PAREN && !span->at[0].follows_space)
			span->at += 2;
		return true;
	}
	for (size_t i = 0; i < wanted; i++) {
		if (!accept(span, i ? TOKEN_COMMA : TOKEN_OPEN_PAREN))
			return false;
		arguments[i] = take_argument(pp, span);
	}
	return accept(span, TOKEN_CLOSE_PAREN);
}

static int expand_macro(struct preprocessor *pp, const struct macro *macro, struct span *span,
			const struct invocation *inside)
{
	const struct token *use = span->at - 1;
	struct span arguments[MAX_MACRO_PARAMETERS];
	struct expansion_site *expanded_from = T_NEW(pp->t, struct expansion_site);
	struct invocation invocation = { macro, arguments, inside, expanded_from };
	size_t wanted = macro->parameters.count;

	*expanded_from =
		(struct expansion_site){ "macro", use->name->text, locate(pp, use, inside) };
	if (take_arguments(pp, span, arguments, wanted))
		return expand(pp, macro->body, &invocation);

	report_error(pp->t, expanded_from->used_at,
		     "macro '%s' takes %zu argument%s in parentheses", expanded_from->name, wanted,
		     wanted == 1 ? "" : "s");
	report_note(pp->t, &macro->at, "it is defined here");
	return -EINVAL;
}

static int emit(struct preprocessor *pp, const struct token *token, const struct invocation *inside)
{
	if (token->kind == TOKEN_INVALID) {
		report_error(pp->t, locate(pp, token, inside), "%s", token->text);
		return -EINVAL;
	}
	/* Later passes read all of a long name or string each time that it is used. */
	pp->steps += (token->kind == TOKEN_STRING ? strlen(token->text) : token->at.length) / 16;
	VEC_PUSH(&pp->output, *token);
	pp->output.items[pp->output.count - 1].at.expanded_from =
		inside ? inside->expanded_from : NULL;
	return 0;
}

/* What is neither a parameter nor a macro is left for the parser, as @count is. */
static int expand_at_word(struct preprocessor *pp, struct span *span,
			  const struct invocation *inside)
{
	const struct token *token = span->at - 1;

	if (!strcmp(token->name->text, "@define"))
		return define_macro(pp, span);
	for (size_t i = 0; inside && i < inside->macro->parameters.count; i++) {
		if (inside->macro->parameters.items[i] == token->name)
			return expand(pp, inside->arguments[i], inside->caller);
	}

	const struct macro *macro =
		find_macro(pp, token->name, inside ? inside->macro->file : pp->file);
	return macro ? expand_macro(pp, macro, span, inside) : emit(pp, token, inside);
}

static int expand(struct preprocessor *pp, struct span span, const struct invocation *inside)
{
	int err = 0;

	pp->depth++;
	while (!err && span.at != span.end) {
		const struct token *token = span.at++;

		if (pp->depth > MAX_MACRO_DEPTH) {
			report_error(pp->t, locate(pp, token, inside),
				     "macros and conditionals nest more than %d deep",
				     MAX_MACRO_DEPTH);
			err = -E2BIG;
		} else if (++pp->steps > MAX_TOKENS) {
			report_error(pp->t, locate(pp, token, inside),
				     "the script expands to more than %d tokens", MAX_TOKENS);
			err = -E2BIG;
		} else if (token->kind == TOKEN_PP_OPEN) {
			err = expand_conditional(pp, &span, inside);
		} else if (token->kind == TOKEN_AT_WORD) {
			err = expand_at_word(pp, &span, inside);
		} else {
			err = emit(pp, token, inside);
		}
	}
	pp->depth--;
	return err;
}

const struct token *preprocess(struct translation *t, const struct location *range)
{
	struct preprocessor pp = { .t = t, .file = range->source };
	struct token end = { .kind = TOKEN_END, .at = *range };
	const struct token *result = NULL;
	token_list input = {};
	int err = 0;

	lex_range(t, range, &input);
	end.at.length = 0;
	if (input.count) {
		const struct location *last = &input.items[input.count - 1].at;

		end.at.offset = last->offset + last->length;
		pp.steps = input.count > MAX_TOKENS ? MAX_TOKENS : 0;
		err = expand(&pp, (struct span){ input.items, input.items + input.count }, NULL);
	}
	VEC_FREE(&input);
	if (!err) {
		VEC_PUSH(&pp.output, end);
		result = arena_memdup(&t->arena, pp.output.items, pp.output.count * sizeof(end));
	}
	VEC_FREE(&pp.output);
	return result;
}
