// SPDX-License-Identifier: GPL-2.0-or-later
/* Adds the sites that save entry values, once pruning has shown which of them are wanted. */
#include "translator/script/bind/binder.h"
#include "translator/script/lower/lower.h"

struct search {
	struct translation *t;
	node_list tests; /* one NODE_HAS for each saver */
};

static void find_test(struct node *node, void *arg)
{
	struct search *search = arg;

	if (node->kind != NODE_HAS || node->variable != search->t->program->entry_values)
		return;
	VEC_FOR_EACH(known, &search->tests) {
		if ((*known)->children[KEY_SAVER]->number == node->children[KEY_SAVER]->number)
			return;
	}
	T_PUSH(search->t, &search->tests, node);
}

static void add_saver(struct translation *t, const struct location *at, s64 number)
{
	const struct entry_value_saver *saver = probes_saver(t->probes, number);
	struct routine *handler = routine_new(t, saver->match.site.texts[TC_TEXT_POINT], at);
	struct program *program = t->program;

	handler->is_handler = true;
	handler->body = node_assign(t, entry_value_element(t, at, saver->frame, number),
				    expand_fetch(t, at, saver->value, NULL));
	T_PUSH(t, &program->routines, handler);
	T_PUSH(t, &program->sites,
	       (struct site){ .match = saver->match,
			      .handler = handler,
			      .order = program->sites.items[program->sites.count - 1].order + 1 });
}

void add_entry_value_savers(struct translation *t)
{
	struct search search = { .t = t };

	if (t->program->entry_values)
		program_walk(t->program, find_test, &search);
	VEC_FOR_EACH(test, &search.tests)
		add_saver(t, (*test)->at, (*test)->children[KEY_SAVER]->number);
}
