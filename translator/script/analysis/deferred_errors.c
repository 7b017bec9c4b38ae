// SPDX-License-Identifier: GPL-2.0-or-later
/* An unreadable target variable, or a value with no type, is an error if pruning has left it. */
#include "runtime/image/builtins.h"
#include "translator/script/analysis/analysis.h"
#include "translator/script/bind/binder.h"

static void check_counter(struct translation *t, const struct node *name)
{
	VEC_FOR_EACH(site, &t->program->sites) {
		if (site->match.site.kind == TC_SITE_COUNTER &&
		    !strcmp(site->match.site.texts[TC_TEXT_FUNCTION], name->text))
			return;
	}
	report_error(t, name->at, "no perf probe has .counter(\"%s\")", name->text);
}

static void report_untyped(struct translation *t, const struct node *node)
{
	if (node->kind == NODE_VARIABLE || node->kind == NODE_HAS)
		report_error(t, node->at, "nothing shows whether %s'%s' is a long or a string",
			     node->variable->key_count ? "an element of " : "",
			     node->variable->name);
	else if (node->kind == NODE_INVOKE && !node->routine->returns_value)
		report_error(t, node->at, "'%s' gives no value", node->routine->name);
	else if (node->kind == NODE_INVOKE)
		report_error(t, node->at, "nothing shows whether '%s' gives a long or a string",
			     node->routine->name);
}

static void report_deferred_error(struct node *node, void *arg)
{
	struct translation *t = arg;

	if (node->kind == NODE_BUILTIN && node->number == TC_BUILTIN_perf_count &&
	    node->children[0]->kind == NODE_STRING)
		check_counter(t, node->children[0]);
	if (node->is_untyped)
		report_untyped(t, node);
	if (node->kind != NODE_DEFERRED_ERROR)
		return;
	if (node->number == DEFERRED_BAD_VARIABLE && t->request->skip_bad_variables) {
		report_warning(t, node->at, "%s; it reads as %s", node->text,
			       node->type == TYPE_LONG ? "0" : "\"\"");
		*node = *node_zero(t, node->at, node->type);
		return;
	}
	report_error(t, node->at, "%s", node->text);
	if (node->module)
		report_note(t, NULL, "at probe point %s", node->module);
}

static void check_procfs_value(struct translation *t, const struct site *site)
{
	const struct context *context = site->handler->context;
	bool is_write = site->match.site.settings.procfs.is_write;

	if (is_write && context->value_written_at)
		report_error(t, context->value_written_at,
			     "$value holds what was written to the file, and can only be read");
	if (!is_write && context->value_read_at)
		report_error(t, context->value_read_at,
			     "$value takes what the file's reader gets, and can only be assigned");
}

void report_deferred_errors(struct translation *t)
{
	VEC_FOR_EACH(site, &t->program->sites) {
		if (site->match.site.kind == TC_SITE_PROCFS)
			check_procfs_value(t, site);
	}
	program_walk(t->program, report_deferred_error, t);
}

static void find_bad_variable(struct node *node, void *handler)
{
	const char **first = &((struct routine *)handler)->bad_variable;

	if (node->kind == NODE_DEFERRED_ERROR && node->number == DEFERRED_BAD_VARIABLE && !*first)
		*first = node->text;
}

void drop_unreadable_copies(struct translation *t)
{
	struct program *program = t->program;
	const struct routine *warned = NULL;
	bool has_copies = false;
	size_t kept = 0;

	VEC_FOR_EACH(site, &program->sites)
		has_copies |= site->match.is_optional_copy;
	if (!has_copies || t->request->skip_bad_variables)
		return;

	VEC_FOR_EACH(routine, &program->routines) {
		if ((*routine)->context)
			node_walk((*routine)->body, find_bad_variable,
				  (*routine)->context->handler);
	}
	VEC_FOR_EACH(site, &program->sites) {
		const struct routine *handler = site->handler;

		if (!site->match.is_optional_copy || !handler->bad_variable) {
			program->sites.items[kept++] = *site;
		} else if (handler != warned) {
			report_warning(t, handler->at, "an inlined copy of %s is left out: %s",
				       site->match.site.texts[TC_TEXT_FUNCTION],
				       handler->bad_variable);
			warned = handler;
		}
	}
	program->sites.count = kept;
	program_drop_unreachable(program);
}
