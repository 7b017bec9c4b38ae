// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Registers from a function's entry wait in a hidden array, by thread, frame and keeper. The sites
 * that fill it are added once pruning has shown which of them are wanted.
 */
#include "runtime/image/builtins.h"
#include "translator/script/bind/binder.h"

/* Nothing tells when a call has ended, so then the oldest go. */
enum { MOST_KEPT = 16384 };
enum { KEY_THREAD, KEY_FRAME, KEY_KEEPER, KEY_COUNT };

struct search {
	struct translation *t;
	node_list tests; /* one NODE_HAS for each keeper */
};

static struct variable *kept_array(struct translation *t, const struct location *at)
{
	struct variable *array = t->program->kept;

	if (array)
		return array;
	array = t->program->kept = variable_new(t, VARIABLE_GLOBAL, "__entry_registers", at);
	variable_set_keys(t, array, KEY_COUNT, at);
	for (u32 i = 0; i < KEY_COUNT; i++)
		array->keys[i] = (struct cell){ .type = TYPE_LONG, .why = at };
	array->value = array->keys[0];
	array->written_at = at;
	array->is_overwritten = true;
	array->layout.size = MOST_KEPT;
	array->layout.flags = TC_GLOBAL_WRAPS;
	return array;
}

static struct node *element(struct translation *t, const struct location *at,
			    const struct fetch *frame, s64 keeper)
{
	struct node *node = node_variable(t, at, kept_array(t, at), KEY_COUNT);

	node->kids[KEY_THREAD] = node_builtin(t, at, TC_BUILTIN_tid, NULL, NULL);
	node->kids[KEY_FRAME] = expand_fetch(t, at, frame, NULL);
	node->kids[KEY_KEEPER] = node_number(t, at, keeper);
	return node;
}

struct node *expand_kept(struct translation *t, const struct location *at, const struct fetch *kept)
{
	struct node *test = element(t, at, kept->left, kept->number);
	struct node *message = node_string(
		t, at, "this value is known only from the function's entry, which was not seen");

	test->kind = NODE_HAS;
	return NODE(t, NODE_TERNARY, at, test, element(t, at, kept->left, kept->number),
		    node_sequence(t, node_builtin(t, at, TC_BUILTIN_error, message, NULL),
				  node_number(t, at, 0)));
}

static void find_test(struct node *node, void *arg)
{
	struct search *search = arg;

	if (node->kind != NODE_HAS || node->variable != search->t->program->kept)
		return;
	VEC_FOR_EACH(known, &search->tests) {
		if ((*known)->kids[KEY_KEEPER]->number == node->kids[KEY_KEEPER]->number)
			return;
	}
	T_PUSH(search->t, &search->tests, node);
}

static void add_keeper(struct translation *t, const struct location *at, s64 number)
{
	const struct probe_keeper *keeper = probes_keeper(t->probes, number);
	struct routine *handler = routine_new(t, keeper->match.site.texts[TC_TEXT_POINT], at);
	struct program *program = t->program;

	handler->is_handler = true;
	handler->body = node_assign(t, element(t, at, keeper->frame, number),
				    expand_fetch(t, at, keeper->value, NULL));
	T_PUSH(t, &program->routines, handler);
	T_PUSH(t, &program->sites,
	       (struct site){ .match = keeper->match,
			      .handler = handler,
			      .order = program->sites.items[program->sites.count - 1].order + 1 });
}

void add_keepers(struct translation *t)
{
	struct search search = { .t = t };

	if (t->program->kept)
		program_walk(t->program, find_test, &search);
	VEC_FOR_EACH(test, &search.tests)
		add_keeper(t, (*test)->at, (*test)->kids[KEY_KEEPER]->number);
}
