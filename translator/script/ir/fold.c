// SPDX-License-Identifier: GPL-2.0-or-later
/* Constant folding, with the branches and the statements that it shows can never run. */
#include "translator/script/ir/fold.h"

/* Shorter strings are never cut, whatever MAXSTRINGLEN is. Longer ones are left to the handler. */
enum { LONGEST_COMPARED = 15, LONGEST_JOINED = 4096 };

const struct node *constant_result(const struct node *node)
{
	while (node->kind == NODE_SEQUENCE)
		node = node->children[1];
	return node->kind == NODE_NUMBER || node->kind == NODE_STRING ? node : NULL;
}

static bool is_number(const struct node *node, s64 number)
{
	return node->kind == NODE_NUMBER && node->number == number;
}

/* 0 or 1, or -1 if that is not known. */
static int truth_of(const struct node *node)
{
	const struct node *constant = constant_result(node);

	return constant && constant->kind == NODE_NUMBER ? constant->number != 0 : -1;
}

static struct node *effects_of(struct node *constant)
{
	return constant->kind == NODE_SEQUENCE ? constant : NULL;
}

static struct node *fold_unary(struct translation *t, struct node *node)
{
	struct node *operand = node->children[0];

	if (node->op == TOKEN_BANG && truth_of(operand) >= 0)
		return node_sequence(t, effects_of(operand),
				     node_number(t, node->at, !truth_of(operand)));
	if (operand->kind != NODE_NUMBER)
		return node;

	u64 value = operand->number;
	if (node->op != TOKEN_PLUS)
		value = node->op == TOKEN_MINUS ? -value : ~value;
	return node_number(t, node->at, (s64)value);
}

/* As runtime/image/bytecode.h defines it. The divisor is not 0. */
static u64 compute(enum token_kind op, s64 left, s64 right)
{
	switch (op) {
	case TOKEN_PLUS:
		return (u64)left + right;
	case TOKEN_MINUS:
		return (u64)left - right;
	case TOKEN_STAR:
		return (u64)left * right;
	case TOKEN_SLASH:
		return right == -1 ? -(u64)left : (u64)(left / right);
	case TOKEN_PERCENT:
		return right == -1 ? 0 : left % right;
	case TOKEN_AMPERSAND:
		return left & right;
	case TOKEN_BAR:
		return left | right;
	case TOKEN_CARET:
		return left ^ right;
	case TOKEN_SHIFT_LEFT:
		return (u64)left << (right & 63);
	case TOKEN_SHIFT_RIGHT:
		return left >> (right & 63);
	case TOKEN_SHIFT_RIGHT_UNSIGNED:
		return (u64)left >> (right & 63);
	default:
		return comparison_holds(op, (left > right) - (left < right));
	}
}

static struct node *fold_strings(struct translation *t, struct node *node)
{
	const char *left = node->children[0]->text, *right = node->children[1]->text;
	size_t longest =
		max_t(size_t, strnlen(left, LONGEST_JOINED), strnlen(right, LONGEST_JOINED));

	if (node->op == TOKEN_DOT && longest < LONGEST_JOINED)
		return node_string(t, node->at, arena_printf(&t->arena, "%s%s", left, right));
	if (token_is_comparison(node->op) && longest <= LONGEST_COMPARED)
		return node_number(t, node->at, comparison_holds(node->op, strcmp(left, right)));
	return node;
}

static bool leaves_unchanged(enum token_kind op, const struct node *right)
{
	if (op == TOKEN_STAR || op == TOKEN_SLASH)
		return is_number(right, 1);
	return is_number(right, 0) && (op == TOKEN_PLUS || op == TOKEN_MINUS || op == TOKEN_BAR ||
				       op == TOKEN_CARET || token_precedence(op) == BINDS_SHIFT);
}

static struct node *fold_binary(struct translation *t, struct node *node)
{
	struct node *left = node->children[0], *right = node->children[1];

	if (left->kind == NODE_STRING && right->kind == NODE_STRING)
		return fold_strings(t, node);
	if (node->op == TOKEN_DOT || (token_is_division(node->op) && is_number(right, 0)))
		return node;
	if (left->kind == NODE_NUMBER && right->kind == NODE_NUMBER)
		return node_number(t, node->at,
				   (s64)compute(node->op, left->number, right->number));
	return left->type == TYPE_LONG && leaves_unchanged(node->op, right) ? left : node;
}

static struct node *fold_logical(struct translation *t, struct node *node)
{
	struct node *left = node->children[0], *right = node->children[1];
	int decisive = node->op == TOKEN_OR_ELSE;

	if (truth_of(left) == decisive)
		return node_sequence(t, effects_of(left), node_number(t, node->at, decisive));
	if (left->kind == NODE_NUMBER && right->kind == NODE_NUMBER)
		return node_number(t, node->at, right->number != 0);
	if (truth_of(right) == decisive)
		return node_sequence(t, node, node_number(t, node->at, decisive));
	return node;
}

static struct node *fold_choice(struct translation *t, struct node *node)
{
	int truth = truth_of(node->children[0]);

	if (truth < 0)
		return node;

	struct node *effects = effects_of(node->children[0]),
		    *taken = node->children[truth ? 1 : 2];
	if (node->kind == NODE_TERNARY)
		return node_sequence(t, effects, taken);
	return effects ? NODE(t, NODE_BLOCK, node->at, effects, taken) : taken;
}

static bool never_completes(const struct node *node)
{
	while (node->kind == NODE_BLOCK && node->count && node->children[node->count - 1])
		node = node->children[node->count - 1];
	return node->kind == NODE_BREAK || node->kind == NODE_CONTINUE || node->kind == NODE_NEXT ||
	       node->kind == NODE_RETURN;
}

static struct node *fold_block(struct node *block)
{
	u32 kept = 0;

	for (u32 i = 0; i < block->count; i++) {
		if (!block->children[i])
			continue;
		block->children[kept++] = block->children[i];
		if (never_completes(block->children[i]))
			break;
	}
	block->count = kept;
	return kept > 1 ? block : kept ? block->children[0] : NULL;
}

static struct node *copy_constant(struct translation *t, const struct location *at,
				  const struct node *constant)
{
	return constant->kind == NODE_NUMBER ? node_number(t, at, constant->number) :
					       node_string(t, at, constant->text);
}

/* A global that only its declaration or -G sets needs no lock, and decides branches. */
static struct node *fold_variable(struct translation *t, struct node *node)
{
	const struct variable *variable = node->variable;

	if (!variable->is_constant || node->is_untyped)
		return node;
	return variable->initial ? copy_constant(t, node->at, variable->initial) :
				   node_zero(t, node->at, node->type);
}

static struct node *fold_call(struct translation *t, struct node *call)
{
	const struct node *body = call->routine->body;

	if (!body || body->kind != NODE_RETURN || !body->children[0] ||
	    constant_result(body->children[0]) != body->children[0])
		return call;

	struct node *arguments =
		call->count ? node_with(t, NODE_BLOCK, call->at, call->children, call->count) :
			      NULL;
	return node_sequence(t, arguments, copy_constant(t, call->at, body->children[0]));
}

struct node *fold_node(struct translation *t, struct node *node)
{
	if (!node)
		return NULL;
	for (u32 i = 0; i < node->count; i++)
		node->children[i] = fold_node(t, node->children[i]);

	switch (node->kind) {
	case NODE_VARIABLE:
		return fold_variable(t, node);
	case NODE_INVOKE:
		return fold_call(t, node);
	case NODE_UNARY:
		return fold_unary(t, node);
	case NODE_BINARY:
		return fold_binary(t, node);
	case NODE_LOGICAL:
		return fold_logical(t, node);
	case NODE_SEQUENCE:
		return node->children[0] ? node : node->children[1];
	case NODE_TERNARY:
	case NODE_IF:
		return fold_choice(t, node);
	case NODE_LOOP:
		return node->children[0] && !truth_of(node->children[0]) ?
			       effects_of(node->children[0]) :
			       node;
	case NODE_BLOCK:
		return fold_block(node);
	default:
		return node;
	}
}
