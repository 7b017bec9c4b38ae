// SPDX-License-Identifier: GPL-2.0-or-later
/* The fetch trees and texts of translator/probes/, as expressions with their types. */
#include "runtime/builtins/builtins.h"
#include "translator/script/binder.h"

static const enum token_kind operators[] = {
	[FETCH_ADD] = TOKEN_PLUS,
	[FETCH_SUBTRACT] = TOKEN_MINUS,
	[FETCH_MULTIPLY] = TOKEN_STAR,
	[FETCH_DIVIDE] = TOKEN_SLASH,
	[FETCH_MODULO] = TOKEN_PERCENT,
	[FETCH_AND] = TOKEN_AMPERSAND,
	[FETCH_OR] = TOKEN_BAR,
	[FETCH_XOR] = TOKEN_CARET,
	[FETCH_SHIFT_LEFT] = TOKEN_SHIFT_LEFT,
	[FETCH_SHIFT_RIGHT] = TOKEN_SHIFT_RIGHT,
	[FETCH_SHIFT_RIGHT_UNSIGNED] = TOKEN_SHIFT_RIGHT_UNSIGNED,
	[FETCH_EQUAL] = TOKEN_EQUAL,
	[FETCH_LESS] = TOKEN_LESS,
	[FETCH_LOGICAL_AND] = TOKEN_AND_ALSO,
};

static struct node *fault(struct translation *t, const struct location *at, const char *message)
{
	struct node *node = node_new(t, NODE_FAULT, at, 0);

	node->text = message;
	return node;
}

static struct node *call_builtin(struct translation *t, const struct location *at, const char *name,
				 struct node *first, struct node *second)
{
	int number = tc_builtin_find(name);

	if (number < 0)
		return fault(t, at, arena_printf(&t->arena, "there is no built-in '%s'", name));
	return node_builtin(t, at, number, first, second);
}

struct node *expand_fetch(struct translation *t, const struct location *at,
			  const struct fetch *fetch, struct node *const *operands)
{
	if (!fetch)
		return NULL;
	if (fetch->kind == FETCH_CONSTANT)
		return node_number(t, at, fetch->number);
	if (fetch->kind == FETCH_OPERAND)
		return node_variable(t, at, operands[fetch->number]->variable, 0);
	if (fetch->kind == FETCH_KEPT)
		return expand_kept(t, at, fetch);
	/* A small graph can stand for a vast tree. */
	if (t->node_count > MAX_NODES)
		return fault(t, at, "this variable's location is too complex");

	struct node *left = expand_fetch(t, at, fetch->left, operands);
	struct node *right = expand_fetch(t, at, fetch->right, operands);
	if (fetch->kind == FETCH_CALL)
		return call_builtin(t, at, fetch->builtin, left, right);
	return node_binary(t, at, operators[fetch->op], left, right);
}

static struct node *expand_piece(struct translation *t, const struct location *at,
				 const struct probe_piece *piece, struct node *const *operands)
{
	struct node *text = node_string(t, at, piece->text ?: "");

	if (!piece->format)
		return text;

	struct node *value = expand_fetch(t, at, piece->fetch, operands);
	if (piece->string_reader)
		value = call_builtin(t, at, piece->string_reader, value,
				     node_number(t, at, piece->string_limit));

	struct node *formatted = NODE(t, NODE_PRINT, at, value);
	formatted->print = arena_memdup(
		&t->arena, &(struct print){ .format = piece->format, .to_string = true },
		sizeof(struct print));
	return node_binary(t, at, TOKEN_DOT, text,
			   NODE(t, NODE_FALLBACK, at, formatted, node_string(t, at, "?")));
}

/* By halves, so that a struct with many members makes a shallow tree. */
static struct node *expand_pieces(struct translation *t, const struct location *at,
				  const struct probe_piece *pieces, size_t count,
				  struct node *const *operands)
{
	if (count <= 1)
		return count ? expand_piece(t, at, pieces, operands) : node_string(t, at, "");

	struct node *left = expand_pieces(t, at, pieces, count / 2, operands);
	return node_binary(t, at, TOKEN_DOT, left,
			   expand_pieces(t, at, pieces + count / 2, count - count / 2, operands));
}

struct node *expand_text(struct translation *t, const struct location *at,
			 const struct probe_text *text, struct node *const *operands)
{
	return expand_pieces(t, at, text->pieces.items, text->pieces.count, operands);
}
