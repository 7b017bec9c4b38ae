// SPDX-License-Identifier: GPL-2.0-or-later
/* Which variables are read and which are written, and the warnings that follow from that. */
#include "translator/script/analysis/analysis.h"
#include "translator/script/library/library.h"
#include "translator/script/library/omitted.h"

static void visit(struct translation *t, struct node *node, bool is_value_used);

static void visit_children(struct translation *t, struct node *node, u32 first)
{
	for (u32 i = first; i < node->count; i++)
		visit(t, node->children[i], true);
}

static void note_read(struct node *lvalue)
{
	lvalue->variable->read_at = lvalue->variable->read_at ?: lvalue->at;
}

static void note_write(struct translation *t, struct node *lvalue, bool only_adds)
{
	if (!lvalue || lvalue->kind != NODE_VARIABLE)
		return;

	struct variable *variable = lvalue->variable;
	variable->written_at = variable->written_at ?: lvalue->at;
	variable->is_overwritten |= !only_adds;
	if (variable->open_loops)
		report_error(t, lvalue->at, "'%s' cannot be changed inside a foreach over it",
			     variable->name);
	visit_children(t, lvalue, 0);
}

static void visit_foreach(struct translation *t, struct node *loop)
{
	struct variable *array = loop->children[FOREACH_SOURCE]->variable;

	visit(t, loop->children[FOREACH_SOURCE], true);
	visit(t, loop->children[FOREACH_LIMIT], true);
	for (u32 i = FOREACH_VALUE; i < loop->count; i++) {
		note_write(t, loop->children[i], false);
		if (loop->children[i] && loop->children[i]->kind == NODE_VARIABLE)
			loop->children[i]->variable->may_go_unread = true;
	}
	array->open_loops++;
	visit(t, loop->children[FOREACH_BODY], false);
	array->open_loops--;
}

static void visit_write(struct translation *t, struct node *node, bool is_value_used)
{
	bool is_addition =
		node->kind == NODE_UPDATE && (node->op == TOKEN_PLUS || node->op == TOKEN_MINUS);

	if (node->kind == NODE_DELETE && node->children[0]->variable->kind == VARIABLE_LOCAL) {
		node->children[0]->variable->deleted_at = node->children[0]->at;
		return;
	}
	note_write(t, node->children[0], is_addition || node->kind == NODE_DELETE);
	/* As in SystemTap, what the script deletes is not printed at the end. */
	if (node->kind == NODE_DELETE || (node->kind == NODE_UPDATE && is_value_used))
		note_read(node->children[0]);
	visit_children(t, node, 1);
}

static void visit(struct translation *t, struct node *node, bool is_value_used)
{
	switch (node ? node->kind : NODE_NUMBER) {
	case NODE_NUMBER:
		return;
	case NODE_VARIABLE:
	case NODE_HAS:
		note_read(node);
		return visit_children(t, node, 0);
	case NODE_ASSIGN:
	case NODE_UPDATE:
	case NODE_SAMPLE:
	case NODE_DELETE:
		return visit_write(t, node, is_value_used);
	case NODE_FOREACH:
		return visit_foreach(t, node);
	case NODE_TRY:
		note_write(t, node->children[2], false);
		if (node->children[2] && node->children[2]->kind == NODE_VARIABLE)
			note_read(node->children[2]);
		visit(t, node->children[0], false);
		return visit(t, node->children[1], false);
	case NODE_BLOCK:
	case NODE_IF:
	case NODE_LOOP:
		for (u32 i = 0; i < node->count; i++)
			visit(t, node->children[i], !i && node->kind != NODE_BLOCK);
		return;
	default:
		return visit_children(t, node, 0);
	}
}

static void offer_variables(const variable_list *variables, struct nearest *nearest)
{
	VEC_FOR_EACH(variable, variables) {
		if ((*variable)->written_at || (*variable)->kind != VARIABLE_LOCAL)
			nearest_offer(nearest, (*variable)->name);
	}
}

static void warn_unassigned(struct translation *t, const struct routine *routine,
			    const struct variable *local)
{
	struct nearest nearest = { .wanted = local->name };

	offer_variables(&routine->locals, &nearest);
	offer_variables(&routine->parameters, &nearest);
	VEC_FOR_EACH(name, &routine->dropped_names)
		nearest_offer(&nearest, *name);
	library_offer_names(t, DEFINES_GLOBAL, &nearest);
	report_warning(t, local->read_at, "'%s' is never assigned%s", local->name,
		       did_you_mean(t, &nearest));
}

static void warn_of_locals(struct translation *t, const struct routine *routine,
			   const variable_list *locals)
{
	VEC_FOR_EACH(item, locals) {
		const struct variable *local = *item;

		if (!diagnostics_have_room(t))
			return;
		if (local->kind == VARIABLE_LOCAL && local->read_at && !local->written_at &&
		    location_in_script(local->read_at))
			warn_unassigned(t, routine, local);
		/* An alias sets variables for whoever may want them. */
		else if (!local->read_at && local->written_at && !local->may_go_unread &&
			 location_in_script(local->written_at) && !local->written_at->expanded_from)
			report_warning(t, local->written_at, "'%s' is assigned but never read",
				       local->name);
	}
}

/* Where SystemTap has a value, an empty local would be a wrong answer. */
static void refuse_omitted_variables(struct translation *t, const struct routine *routine)
{
	VEC_FOR_EACH(item, &routine->locals) {
		const struct variable *local = *item;
		const char *omission =
			local->read_at && !local->is_overwritten &&
					local->read_at->source->origin != SOURCE_TAPSET ?
				omitted_variable(t, routine->part, local->name) :
				NULL;

		if (omission)
			report_error(t, local->read_at, "%s", omission);
	}
}

/* Such a local is a misspelt global, which would never be emptied. */
static void refuse_idle_deletions(struct translation *t, const struct routine *routine)
{
	VEC_FOR_EACH(item, &routine->locals) {
		const struct variable *local = *item;
		struct nearest nearest = { .wanted = local->name };

		if (!local->deleted_at || local->read_at || local->written_at)
			continue;
		library_offer_names(t, DEFINES_GLOBAL, &nearest);
		report_error(t, local->deleted_at, "there is no '%s' to delete%s", local->name,
			     did_you_mean(t, &nearest));
	}
}

static bool may_be_given(const struct translation *t, const struct variable *global)
{
	size_t length = strlen(global->name);

	VEC_FOR_EACH(option, &t->request->globals) {
		if (!strncmp(*option, global->name, length) && (*option)[length] == '=')
			return true;
	}
	return t->host->is_portable; /* whoever attaches a bundle may still give -G */
}

static void warn_of_global(struct translation *t, const struct variable *global)
{
	if (global->written_at || !global->read_at || !location_in_script(global->at))
		return;
	if (global->key_count || global->aggregate_at)
		report_warning(t, global->read_at, "nothing is ever stored in '%s'", global->name);
	else if (!global->initial && !global->may_be_given)
		report_warning(t, global->read_at, "'%s' is never assigned", global->name);
}

void analyse_usage(struct translation *t)
{
	VEC_FOR_EACH(routine, &t->program->routines)
		visit(t, (*routine)->body, false);
	VEC_FOR_EACH(routine, &t->program->routines) {
		refuse_omitted_variables(t, *routine);
		refuse_idle_deletions(t, *routine);
	}
	VEC_FOR_EACH(global, &t->program->globals)
		(*global)->may_be_given = may_be_given(t, *global);
	if (t->request->no_warnings || t->diagnostics.errors)
		return;
	VEC_FOR_EACH(routine, &t->program->routines) {
		warn_of_locals(t, *routine, &(*routine)->parameters);
		warn_of_locals(t, *routine, &(*routine)->locals);
	}
	VEC_FOR_EACH(global, &t->program->globals)
		warn_of_global(t, *global);
}
