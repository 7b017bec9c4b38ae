// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What a .return probe wants from its function's entry is computed by a handler there. The host
 * keeps a few words for each call. Strings, and longs beyond those words, wait in hidden arrays
 * under a call id, which takes the last word.
 */
#include "runtime/image/builtins.h"
#include "translator/script/ir/fold.h"
#include "translator/script/lower/lower.h"

enum {
	CALL_ID_WORD = TC_ENTRY_WORDS - 1,
	MOST_WAITING =
		16384, /* then the oldest go, so that calls which never return cannot pile up */
};

/* What has been moved to one entry handler. */
struct transfer {
	node_list saves, restores;
	u32 words;
	bool has_call_id;
};

struct splitter {
	struct translation *t;
	struct table transfers;	       /* by entry handler */
	struct variable *last_call_id; /* the last that was given out */
};

static struct node *set_word(struct translation *t, u32 word, struct node *value)
{
	return node_builtin(t, value->at, TC_BUILTIN_entry_set, node_number(t, value->at, word),
			    value);
}

static struct node *get_word(struct translation *t, const struct location *at, u32 word)
{
	return node_builtin(t, at, TC_BUILTIN_entry_get, node_number(t, at, word), NULL);
}

static struct variable *hidden_global(struct translation *t, const struct location *at,
				      const char *purpose, enum value_type type)
{
	const char *name =
		arena_printf(&t->arena, "__entry_%s%zu", purpose, t->program->globals.count);
	struct variable *global = variable_new(t, VARIABLE_GLOBAL, name, at);

	global->value.type = type;
	global->is_overwritten = true;
	return global;
}

static struct node *under_call_id(struct translation *t, struct variable *array,
				  struct node *call_id)
{
	struct node *element = node_variable(t, array->at, array, 1);

	element->children[0] = call_id;
	return element;
}

static void take_call_id(struct splitter *s, struct transfer *transfer, const struct location *at)
{
	struct translation *t = s->t;

	s->last_call_id = s->last_call_id ?: hidden_global(t, at, "ticket", TYPE_LONG);

	struct node *next = NODE(t, NODE_UPDATE, at, node_variable(t, at, s->last_call_id, 0),
				 node_number(t, at, 1));
	next->op = TOKEN_PLUS;
	next->type = TYPE_LONG;
	T_PUSH(t, &transfer->saves, set_word(t, CALL_ID_WORD, next));
	transfer->has_call_id = true;
}

/* All arrays of a handler drop the same call ids, so one stands for them all. */
static struct node *skip_if_dropped(struct translation *t, struct variable *array)
{
	const struct location *at = array->at;
	struct node *test = under_call_id(t, array, get_word(t, at, CALL_ID_WORD));

	test->kind = NODE_HAS;
	test->type = TYPE_LONG;
	return NODE(t, NODE_IF, at, test, NULL,
		    NODE(t, NODE_BLOCK, at, node_builtin(t, at, TC_BUILTIN_miss_return, NULL, NULL),
			 node_new(t, NODE_NEXT, at, 0)));
}

/* The value is taken out first thing, into a global so that functions can read it too. */
static struct node *pass_by_array(struct splitter *s, struct transfer *transfer, struct node *value)
{
	struct translation *t = s->t;
	const struct location *at = value->at;

	struct variable *waiting = hidden_global(t, at, "waiting", value->type);
	struct variable *current = hidden_global(t, at, "value", value->type);
	variable_set_keys(t, waiting, 1, at);
	waiting->keys[0].type = TYPE_LONG;
	waiting->layout.size = MOST_WAITING;
	waiting->layout.flags = TC_GLOBAL_WRAPS;
	if (!transfer->has_call_id) {
		take_call_id(s, transfer, at);
		T_PUSH(t, &transfer->restores, skip_if_dropped(t, waiting));
	}

	T_PUSH(t, &transfer->saves,
	       node_assign(t, under_call_id(t, waiting, node_variable(t, at, s->last_call_id, 0)),
			   value));
	T_PUSH(t, &transfer->restores,
	       node_assign(t, node_variable(t, at, current, 0),
			   under_call_id(t, waiting, get_word(t, at, CALL_ID_WORD))));
	T_PUSH(t, &transfer->restores,
	       NODE(t, NODE_DELETE, at, under_call_id(t, waiting, get_word(t, at, CALL_ID_WORD))));
	return node_variable(t, at, current, 0);
}

static struct transfer *transfer_of(struct splitter *s, const struct routine *entry)
{
	struct transfer *transfer = table_get(&s->transfers, (const void *)&entry, sizeof(void *));

	if (!transfer) {
		transfer = T_NEW(s->t, struct transfer);
		table_put(&s->transfers, (const void *)&entry, sizeof(void *), transfer);
	}
	return transfer;
}

static void move_to_entry(struct node *node, void *arg)
{
	struct splitter *s = arg;

	if (node->kind != NODE_ENTRY)
		return;

	struct transfer *transfer = transfer_of(s, node->routine);
	struct node *value = node->children[0];
	if (constant_result(value) == value) {
		*node = *value;
	} else if (node->type == TYPE_LONG && transfer->words < CALL_ID_WORD) {
		T_PUSH(s->t, &transfer->saves, set_word(s->t, transfer->words, value));
		*node = *get_word(s->t, node->at, transfer->words++);
	} else {
		*node = *pass_by_array(s, transfer, value);
	}
}

static void prepend(struct translation *t, struct routine *routine, const node_list *statements)
{
	if (statements->count)
		routine->body = NODE(
			t, NODE_BLOCK, routine->at,
			node_with(t, NODE_BLOCK, routine->at, statements->items, statements->count),
			routine->body);
}

void split_entry_handlers(struct translation *t)
{
	struct splitter s = { .t = t };

	program_walk(t->program, move_to_entry, &s);
	VEC_FOR_EACH(item, &t->program->routines) {
		struct routine *entry = *item;

		if (!entry->returns)
			continue;

		const struct transfer *transfer = transfer_of(&s, entry);
		prepend(t, entry, &transfer->saves);
		prepend(t, entry->returns, &transfer->restores);
		if (!entry->body)
			entry->returns->entry = NULL;
	}
	table_release(&s.transfers, NULL);
	program_drop_unreachable(t->program);
}
