// SPDX-License-Identifier: GPL-2.0-or-later
/* A target variable that cannot be read is an error only if its value is still wanted by now. */
#include "runtime/builtins/builtins.h"
#include "translator/script/passes.h"

static void check_counter(struct translation *t, const struct node *name)
{
	VEC_FOR_EACH(site, &t->program->sites) {
		if (site->match.site.kind == TC_SITE_COUNTER &&
		    !strcmp(site->match.site.texts[TC_TEXT_FUNCTION], name->text))
			return;
	}
	report_error(t, name->at, "no perf probe has .counter(\"%s\")", name->text);
}

static void report_fault(struct node *node, void *arg)
{
	struct translation *t = arg;

	if (node->kind == NODE_BUILTIN && node->number == TC_BUILTIN_perf_count &&
	    node->kids[0]->kind == NODE_STRING)
		check_counter(t, node->kids[0]);
	if (node->kind != NODE_FAULT)
		return;
	if (node->number == FAULT_BAD_VARIABLE && t->request->skip_bad_variables) {
		report_warning(t, node->at, "%s; it reads as %s", node->text,
			       node->type == TYPE_LONG ? "0" : "\"\"");
		*node = *node_zero(t, node->at, node->type);
		return;
	}
	report_error(t, node->at, "%s", node->text);
	if (node->module)
		report_note(t, NULL, "at probe point %s", node->module);
}

void report_faults(struct translation *t)
{
	program_walk(t->program, report_fault, t);
}
