// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/script/ir/tree.h"

struct node *node_new(struct translation *t, enum node_kind kind, const struct location *at,
		      u32 count)
{
	struct node *node = arena_alloc(&t->arena, sizeof(*node) + count * sizeof(struct node *));

	node->kind = kind;
	node->at = at;
	node->count = count;
	node->children = (struct node **)(node + 1);
	t->node_count++;
	return node;
}

struct node *node_with(struct translation *t, enum node_kind kind, const struct location *at,
		       struct node *const *children, u32 count)
{
	struct node *node = node_new(t, kind, at, count);

	for (u32 i = 0; i < count; i++) {
		node->children[i] = children[i];
		if (children[i] && children[i]->height >= node->height)
			node->height = children[i]->height + 1;
	}
	return node;
}

struct node *node_number(struct translation *t, const struct location *at, s64 number)
{
	struct node *node = node_new(t, NODE_NUMBER, at, 0);

	node->type = TYPE_LONG;
	node->number = number;
	return node;
}

struct node *node_string(struct translation *t, const struct location *at, const char *text)
{
	struct node *node = node_new(t, NODE_STRING, at, 0);

	node->type = TYPE_STRING;
	node->text = text;
	return node;
}

struct node *node_zero(struct translation *t, const struct location *at, enum value_type type)
{
	if (type <= TYPE_LONG)
		return node_number(t, at, 0);

	struct node *node = node_string(t, at, "");
	node->type = type;
	return node;
}

struct node *node_binary(struct translation *t, const struct location *at, enum token_kind op,
			 struct node *left, struct node *right)
{
	bool is_logical = op == TOKEN_AND_ALSO || op == TOKEN_OR_ELSE;
	struct node *node = NODE(t, is_logical ? NODE_LOGICAL : NODE_BINARY, at, left, right);

	node->op = op;
	node->type = op == TOKEN_DOT ? TYPE_STRING : TYPE_LONG;
	return node;
}

struct node *node_sequence(struct translation *t, struct node *statement, struct node *value)
{
	if (!statement)
		return value;

	struct node *node = NODE(t, NODE_SEQUENCE, value->at, statement, value);
	node->type = value->type;
	node->pointee = value->pointee;
	return node;
}

void node_walk(struct node *node, void (*visit)(struct node *node, void *arg), void *arg)
{
	if (!node)
		return;
	visit(node, arg);
	for (u32 i = 0; i < node->count; i++)
		node_walk(node->children[i], visit, arg);
}

const char *value_type_name(enum value_type type)
{
	if (type_is_stack(type))
		return "stack";
	return type == TYPE_UNKNOWN ? "unknown" : type == TYPE_LONG ? "long" : "string";
}

const char *extractor_name(enum tc_extractor extractor)
{
	static const char *const names[TC_EXTRACTORS] = {
		[TC_EXTRACT_COUNT] = "@count", [TC_EXTRACT_SUM] = "@sum",
		[TC_EXTRACT_MIN] = "@min",     [TC_EXTRACT_MAX] = "@max",
		[TC_EXTRACT_AVG] = "@avg",     [TC_EXTRACT_VARIANCE] = "@variance",
	};

	return names[extractor];
}

const char *histogram_name(enum tc_histogram histogram)
{
	return histogram == TC_HISTOGRAM_LOG ? "@hist_log" : "@hist_linear";
}
