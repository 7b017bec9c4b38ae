// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/listing.h"

#include "base/cleanup.h"
#include "translator/probes/kinds/resolve.h"
#include "translator/probes/query/pc.h"
#include "translator/probes/variables/variables.h"
#include "translator/request/progress.h"
#include "translator/script/analysis/analysis.h"
#include "translator/script/bind/handlers.h"
#include "translator/script/bind/points.h"
#include "translator/script/ir/print.h"
#include "translator/script/library/library.h"
#include "translator/script/library/syscall_families.h"
#include "translator/script/parse/parse.h"

struct listed {
	const struct resolved_point *resolved;
	const char *title;
	const struct routine *handler; /* for the variables of an alias; or NULL */
};

static int compare_listed(const void *a, const void *b)
{
	const struct listed *left = a, *right = b;

	return strcmp(left->title, right->title) ?: left->resolved < right->resolved ? -1 : 1;
}

/* With -v, stap's -L is about sites rather than the names that a script would use. */
static const char *title_of(struct translation *t, const struct resolved_point *resolved)
{
	const struct translate_request *request = t->request;
	AUTO(buffer_release) struct buffer title = {};

	if (!request->called_as_stap || request->listing != LIST_POINTS_AND_VARIABLES ||
	    !(request->verbose_passes & PASS_BIT(PASS_ELABORATE)))
		return resolved->name;
	buffer_add_text(&title, resolved->match.site.texts[TC_TEXT_POINT]);
	if (resolved->match.shows_pc) {
		buffer_add_text(&title, " /* pc=");
		probe_print_pc(&resolved->match, &title);
		buffer_add_text(&title, " */");
	}
	if (request->verbosity > 1)
		buffer_printf(&title, " /* %s */ ", resolved_derivation(t, resolved, " <- "));
	return arena_strdup(&t->arena, title.data);
}

static void print_listed(struct buffer *to, const struct listed *listed, bool with_variables)
{
	buffer_add_text(to, listed->title);
	if (listed->handler) {
		VEC_FOR_EACH(local, &listed->handler->locals) {
			if (strncmp((*local)->name, "__", 2) != 0)
				buffer_printf(to, " %s:%s", (*local)->name,
					      value_type_name((*local)->value.type));
		}
	}
	if (with_variables)
		probe_list_variables(listed->resolved->match.scope, to);
	buffer_add_text(to, "\n");
}

/* An alias that comes to several sites is listed once, with what the first of them has. */
static void list_resolved(struct translation *t, const resolved_point_list *resolved_points,
			  struct buffer *to)
{
	bool with_variables = t->request->listing == LIST_POINTS_AND_VARIABLES;
	struct listed *lines = arena_alloc(&t->arena, resolved_points->count * sizeof(*lines));
	size_t count = 0;

	for (size_t i = 0; i < resolved_points->count; i++)
		lines[i] = (struct listed){ .resolved = &resolved_points->items[i],
					    .title = title_of(t, &resolved_points->items[i]) };
	qsort(lines, resolved_points->count, sizeof(*lines), compare_listed);
	for (size_t i = 0; i < resolved_points->count; i++) {
		const struct resolved_point *resolved = lines[i].resolved;

		if (resolved->kind == RESOLVED_LATER ||
		    (count && !strcmp(lines[count - 1].title, lines[i].title)))
			continue;
		lines[count++] = (struct listed){
			resolved,
			lines[i].title,
			with_variables && resolved->part->outer ? bind_listed_handler(t, resolved) :
								  NULL,
		};
	}
	if (!t->diagnostics.errors)
		infer_types(t);
	for (size_t i = 0; i < count; i++) {
		print_listed(to, &lines[i], with_variables);
		/* For the count that -v gives. */
		T_PUSH(t, &t->program->sites, (struct site){ .match = lines[i].resolved->match });
	}
}

static void list_points(struct translation *t, struct source *pattern, struct buffer *to)
{
	struct location whole = source_whole(pattern);
	struct definition probe = { .kind = DEFINES_PROBE, .file = pattern, .at = &whole };
	resolved_point_list resolved_points = {};

	if (parse_point_list(t, &whole, &probe.points))
		return;
	resolve_probe(t, &probe, &resolved_points);
	list_resolved(t, &resolved_points, to);
	VEC_FREE(&resolved_points);
}

static void list_definitions(struct translation *t, enum definition_kind kind, struct buffer *to)
{
	name_list names = library_names(t, kind);

	names_sort(&names);
	VEC_FOR_EACH(name, &names) {
		if ((*name)->text[0] == '_' && t->request->verbosity < 2)
			continue;
		library_load(t, *name, kind);
		for (const struct definition *at = (*name)->definitions; at; at = at->next) {
			if (at->kind != kind || at->is_private)
				continue;
			if (kind == DEFINES_FUNCTION) {
				print_signature(to, at);
			} else {
				buffer_printf(to, "%s = ", at->name->text);
				print_points(t, to, &at->points);
			}
			buffer_add_text(to, "\n");
		}
	}
}

void print_listing(struct translation *t, struct source *pattern, struct buffer *to)
{
	switch (t->request->listing) {
	case LIST_FUNCTIONS:
		return list_definitions(t, DEFINES_FUNCTION, to);
	case LIST_ALIASES:
		syscall_families_define(t, "**");
		return list_definitions(t, DEFINES_ALIAS, to);
	case LIST_PROBE_TYPES:
		buffer_add_text(
			to,
			"begin\nbegin(number)\nend\nend(number)\nerror\nerror(number)\nnever\n");
		return probes_list_shapes(to);
	default:
		return list_points(t, pattern, to);
	}
}
