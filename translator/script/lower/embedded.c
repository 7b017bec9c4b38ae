// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Takes the embedded C that is still wanted out of the tree. In its place come the built-ins of
 * kmod/builtins/companion.c. Globals are copied in and out around the call, so their locks follow
 * as usual.
 */
#include "translator/script/lower/lower.h"

#include "base/cleanup.h"
#include "runtime/abi/limits.h"
#include "runtime/image/builtins.h"
#include "uapi/companion.h"

struct lowering {
	struct translation *t;
	struct embedded_c *c;
	struct table numbers; /* of the functions, by their location and types */
};

/* The C compiler counts from where the text itself starts. */
static struct c_piece piece_at(struct translation *t, enum c_kind kind, const char *text,
			       const struct location *at)
{
	struct source_line line = location_line(&t->arena, at);
	const char *start = at->source->text + at->offset;
	const char *quote = memchr(start, '"', line.text + line.length - start);

	if (kind != C_CONSTANT)
		start += strlen("%{");
	else if (quote)
		start = quote + 1;

	const char *tail = strncmp(start, text, strlen(text)) ? "" : start + strlen(text);
	return (struct c_piece){
		.kind = kind,
		.text = text,
		.file = at->source->name,
		.line = line.number,
		.lead = arena_strndup(&t->arena, line.text, start - line.text),
		.tail = arena_strndup(&t->arena, tail, strcspn(tail, "\n")),
	};
}

static u32 function_of(struct lowering *l, const struct node *node)
{
	struct c_piece piece = piece_at(l->t, node->number, node->text, node->at);
	AUTO(buffer_release) struct buffer key = {};

	piece.gives_string = node->type == TYPE_STRING;
	buffer_printf(&key, "%p %d", (const void *)node->text, piece.gives_string);
	for (u32 i = 0; i < node->count; i++) {
		struct c_variable variable = node->c_call->variables.items[i];

		variable.is_string = node->children[i]->type == TYPE_STRING;
		buffer_printf(&key, " %s %d", variable.name, variable.is_string);
		T_PUSH(l->t, &piece.variables, variable);
	}

	u32 *number = table_get_name(&l->numbers, key.data);
	if (!number) {
		number = T_NEW(l->t, u32);
		*number = l->c->pieces.count;
		table_put_name(&l->numbers, key.data, number);
		T_PUSH(l->t, &l->c->pieces, piece);
	}
	return *number;
}

static struct node *fetch_value(struct translation *t, const struct node *like, u32 index)
{
	return node_builtin(t, like->at,
			    like->type == TYPE_STRING ? TC_BUILTIN_companion_string :
							TC_BUILTIN_companion_long,
			    node_number(t, like->at, index), NULL);
}

static struct node *store_value(struct translation *t, struct node *value, u32 index)
{
	return node_builtin(t, value->at,
			    value->type == TYPE_STRING ? TC_BUILTIN_companion_set_string :
							 TC_BUILTIN_companion_set_long,
			    node_number(t, value->at, index), value);
}

static void lower_node(struct node *node, void *arg)
{
	struct lowering *l = arg;
	struct translation *t = l->t;
	node_list steps = {};

	if (node->kind != NODE_EMBEDDED)
		return;
	if (!t->request->guru)
		report_error(t, node->at, "embedded C needs guru mode (-g)");
	else if (t->request->user_runtime)
		report_error(t, node->at, "embedded C needs --runtime=kernel");

	for (u32 i = 0; i < node->count; i++)
		T_PUSH(t, &steps, store_value(t, node->children[i], TC_CALL_FIRST_VARIABLE + i));
	T_PUSH(t, &steps,
	       node_builtin(t, node->at, TC_BUILTIN_companion_call,
			    node_number(t, node->at, function_of(l, node)), NULL));
	for (u32 i = 0; i < node->count; i++) {
		struct node *global = node->children[i];

		if (node->c_call->variables.items[i].role == C_WRITTEN_GLOBAL)
			T_PUSH(t, &steps,
			       node_assign(t, node_variable(t, node->at, global->variable, 0),
					   fetch_value(t, global, TC_CALL_FIRST_VARIABLE + i)));
	}
	*node = *node_sequence(t, node_with(t, NODE_BLOCK, node->at, steps.items, steps.count),
			       fetch_value(t, node, TC_CALL_RESULT));
}

/* Those of -I files were added first, and so read as if the script had included them. */
static void add_blocks(struct translation *t, struct embedded_c *c)
{
	VEC_FOR_EACH(item, &t->program->c_blocks) {
		const struct definition *block = *item;

		if (block->file->origin == SOURCE_SCRIPT || block->file->is_used)
			T_PUSH(t, &c->pieces, piece_at(t, C_BLOCK, block->body->text, block->at));
	}
}

void lower_embedded_c(struct translation *t, struct embedded_c *ret)
{
	struct lowering l = { .t = t, .c = ret };

	*ret = (struct embedded_c){ .string_size = t->program->limits.max_string_length ?:
							   TC_DEFAULT_STRING_SIZE };
	program_walk(t->program, lower_node, &l);
	table_release(&l.numbers, NULL);
	if (ret->pieces.count)
		add_blocks(t, ret);
}
