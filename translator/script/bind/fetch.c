// SPDX-License-Identifier: GPL-2.0-or-later
/* The fetch trees and texts of translator/probes/, as expressions with their types. */
#include "runtime/image/builtins.h"
#include "translator/script/bind/binder.h"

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

static struct node *deferred_error(struct translation *t, const struct location *at,
				   const char *message)
{
	struct node *node = node_new(t, NODE_DEFERRED_ERROR, at, 0);

	node->text = message;
	return node;
}

static struct node *call_builtin(struct translation *t, const struct location *at, const char *name,
				 struct node *first, struct node *second)
{
	int number = tc_builtin_find(name);

	if (number < 0)
		return deferred_error(t, at,
				      arena_printf(&t->arena, "there is no built-in '%s'", name));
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
	if (fetch->kind == FETCH_ENTRY_VALUE)
		return expand_entry_value(t, at, fetch);
	/* A small graph can stand for a vast tree. */
	if (t->node_count > MAX_NODES)
		return deferred_error(t, at, "this variable's location is too complex");

	struct node *left = expand_fetch(t, at, fetch->left, operands);
	struct node *right = expand_fetch(t, at, fetch->right, operands);
	if (fetch->kind == FETCH_CALL)
		return call_builtin(t, at, fetch->builtin, left, right);
	return node_binary(t, at, operators[fetch->op], left, right);
}

static struct node *formatted(struct translation *t, const struct location *at, const char *format,
			      struct node *value)
{
	struct node *node = NODE(t, NODE_PRINT, at, value);

	node->print =
		arena_memdup(&t->arena, &(struct print){ .format = format, .to_string = true },
			     sizeof(struct print));
	return node;
}

static struct node *quoted_string(struct translation *t, const struct location *at,
				  const struct probe_piece *piece, struct node *const *operands)
{
	struct node *string = call_builtin(t, at, piece->string_reader,
					   expand_fetch(t, at, piece->fetch, operands),
					   node_number(t, at, piece->string_limit));
	struct node *quoted =
		NODE(t, NODE_BUILTIN, at, string, node_number(t, at, 0), node_number(t, at, 1));

	quoted->number = TC_BUILTIN_text_strn;
	quoted->type = TYPE_STRING;
	return NODE(t, NODE_FALLBACK, at, quoted,
		    formatted(t, at, "0x%x", expand_fetch(t, at, piece->fetch, operands)));
}

static struct node *expand_piece(struct translation *t, const struct location *at,
				 const struct probe_piece *piece, struct node *const *operands,
				 bool may_fail)
{
	struct node *text = node_string(t, at, piece->text ?: "");

	if (!piece->format)
		return text;

	struct node *value = piece->string_reader ?
				     quoted_string(t, at, piece, operands) :
				     formatted(t, at, piece->format,
					       expand_fetch(t, at, piece->fetch, operands));
	if (!may_fail)
		value = NODE(t, NODE_FALLBACK, at, value, node_string(t, at, "?"));
	return node_binary(t, at, TOKEN_DOT, text, value);
}

/* By halves, so that many parts make a shallow tree. */
static struct node *join(struct translation *t, const struct location *at,
			 struct node *const *parts, size_t count)
{
	if (count <= 1)
		return count ? *parts : node_string(t, at, "");
	return node_binary(t, at, TOKEN_DOT, join(t, at, parts, count / 2),
			   join(t, at, parts + count / 2, count - count / 2));
}

struct node *expand_text(struct translation *t, const struct location *at,
			 const struct probe_text *text, struct node *const *operands)
{
	node_list parts = {};

	for (size_t i = 0; i < text->pieces.count;) {
		u32 span = text->pieces.items[i].span;
		node_list inner = {};

		do
			T_PUSH(t, &inner,
			       expand_piece(t, at, &text->pieces.items[i++], operands, span));
		while (inner.count < span);

		struct node *part = join(t, at, inner.items, inner.count);
		T_PUSH(t, &parts,
		       span ? NODE(t, NODE_FALLBACK, at, part, node_string(t, at, "ERROR")) : part);
	}
	return join(t, at, parts.items, parts.count);
}

/* A binary search among one name or more. */
static struct node *search_names(struct translation *t, const struct location *at,
				 const struct probe_enumerator *names, size_t count,
				 struct variable *value)
{
	size_t half = count / 2;
	struct node *test =
		node_binary(t, at, half ? TOKEN_LESS : TOKEN_EQUAL, node_variable(t, at, value, 0),
			    node_number(t, at, names[half].value));
	struct node *choice =
		half ? NODE(t, NODE_TERNARY, at, test, search_names(t, at, names, half, value),
			    search_names(t, at, names + half, count - half, value)) :
		       NODE(t, NODE_TERNARY, at, test, node_string(t, at, names->name),
			    formatted(t, at, "%d", node_variable(t, at, value, 0)));
	choice->type = TYPE_STRING;
	return choice;
}

struct node *expand_enumerator_name(struct translation *t, const struct location *at,
				    const struct probe_enumerators *names, struct node *value)
{
	struct node *let = node_let(t, at, "__enumerator", value);

	let->children[1] =
		names->all.count ?
			search_names(t, at, names->all.items, names->all.count, let->variable) :
			formatted(t, at, "%d", node_variable(t, at, let->variable, 0));
	let->type = TYPE_STRING;
	return let;
}
