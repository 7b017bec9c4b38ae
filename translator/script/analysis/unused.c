// SPDX-License-Identifier: GPL-2.0-or-later
/* Warnings about what the script defines or is given, and can never use. */
#include "translator/script/analysis/analysis.h"

static void find_next(struct node *node, void *found)
{
	*(bool *)found |= node->kind == NODE_NEXT ||
			  (node->kind == NODE_EMBEDDED && strstr(node->text, "STAP_NEXT"));
}

static bool may_pass_on(const struct definition *function)
{
	bool found = false;

	node_walk(function->body, find_next, &found);
	return found;
}

static void warn_if_hidden(struct translation *t, const struct definition *function)
{
	bool is_earlier = true;

	for (const struct definition *other = function->name->definitions; other;
	     other = other->next) {
		is_earlier &= other != function;
		if (other->kind != DEFINES_FUNCTION || other->file != function->file ||
		    other->parameters.count != function->parameters.count ||
		    other->priority > function->priority ||
		    (other->priority == function->priority && !is_earlier) || may_pass_on(other))
			continue;
		report_warning(t, function->at, "this overload of '%s' is never reached",
			       function->name->text);
		report_note(t, other->at, "this one is tried first, and has no 'next'");
		return;
	}
}

void warn_of_unused(struct translation *t, const definition_list *script)
{
	VEC_FOR_EACH(item, script) {
		const struct definition *definition = *item;

		if (t->request->no_warnings || !diagnostics_have_room(t))
			return;
		if (definition->kind == DEFINES_FUNCTION)
			warn_if_hidden(t, definition);
		else if (definition->kind == DEFINES_GLOBAL && !definition->variable &&
			 !definition->name->is_named)
			report_warning(t, definition->at, "'%s' is never used",
				       definition->name->text);
	}
	for (size_t i = 0; i < min_t(size_t, t->request->arguments.count, 64); i++) {
		if (!(t->used_arguments >> i & 1))
			report_warning(t, NULL, "the script does not use its argument %zu", i + 1);
	}
}
