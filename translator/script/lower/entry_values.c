// SPDX-License-Identifier: GPL-2.0-or-later
/* Adds the sites that save entry values, once pruning has shown which of them are wanted. */
#include "translator/script/bind/binder.h"
#include "translator/script/lower/lower.h"

struct search {
	struct translation *t;
	node_list tests; /* one NODE_HAS for each keeper */
};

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
	handler->body = node_assign(t, entry_value_element(t, at, keeper->frame, number),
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
