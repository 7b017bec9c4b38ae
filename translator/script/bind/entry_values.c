// SPDX-License-Identifier: GPL-2.0-or-later
/* Registers from a function's entry wait in a hidden array, by thread, frame and saver. */
#include "runtime/image/builtins.h"
#include "translator/script/bind/binder.h"

/* Nothing tells when a call has ended, so then the oldest go. */
enum { MAX_ENTRY_VALUES = 16384 };

static struct variable *entry_value_array(struct translation *t, const struct location *at)
{
	struct variable *array = t->program->entry_values;

	if (array)
		return array;
	array = t->program->entry_values =
		variable_new(t, VARIABLE_GLOBAL, "__entry_registers", at);
	variable_set_keys(t, array, KEY_COUNT, at);
	for (u32 i = 0; i < KEY_COUNT; i++)
		array->keys[i] = (struct type_cell){ .type = TYPE_LONG, .why = at };
	array->value = array->keys[0];
	array->written_at = at;
	array->is_overwritten = true;
	array->layout.size = MAX_ENTRY_VALUES;
	array->layout.flags = TC_GLOBAL_WRAPS;
	return array;
}

struct node *entry_value_element(struct translation *t, const struct location *at,
				 const struct fetch *frame, s64 saver)
{
	struct node *node = node_variable(t, at, entry_value_array(t, at), KEY_COUNT);

	node->children[KEY_THREAD] = node_builtin(t, at, TC_BUILTIN_tid, NULL, NULL);
	node->children[KEY_FRAME] = expand_fetch(t, at, frame, NULL);
	node->children[KEY_SAVER] = node_number(t, at, saver);
	return node;
}

struct node *expand_entry_value(struct translation *t, const struct location *at,
				const struct fetch *fetch)
{
	struct node *test = entry_value_element(t, at, fetch->left, fetch->number);
	struct node *message = node_string(
		t, at, "this value is known only from the function's entry, which was not seen");

	test->kind = NODE_HAS;
	return NODE(t, NODE_TERNARY, at, test,
		    entry_value_element(t, at, fetch->left, fetch->number),
		    node_sequence(t, node_builtin(t, at, TC_BUILTIN_error, message, NULL),
				  node_number(t, at, 0)));
}
