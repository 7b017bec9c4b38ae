// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/script/bind/points.h"

#include "translator/probes/kinds/resolve.h"
#include "translator/probes/variables/variables.h"
#include "translator/script/library/library.h"
#include "translator/script/library/omitted.h"
#include "translator/script/library/syscall_families.h"

/* Matching a wildcard against so many aliases counts as one more lookup. */
enum { ALIASES_PER_LOOKUP = 256 };

/* Why a point has no match. */
struct miss {
	const struct location *at; /* NULL while nothing is amiss */
	const char *text, *reason;
	string_list suggestions;
	const char *beneath; /* the point that one of the tapset's aliases came to; or NULL */
	bool lacks_file;
};

/* A point on its way through the aliases. */
struct lookup {
	struct translation *t;
	resolved_point_list *to;
	component_list components;
	const struct location *at;
	const struct handler_part *part;
	const char *name; /* of the outermost alias, with its suffix; or NULL */
	bool is_optional;
	u32 depth;
	struct miss *miss;
};

static size_t resolve_point(const struct lookup *lookup);

static const struct handler_part *add_part(struct translation *t, const struct handler_part *part)
{
	return arena_memdup(&t->arena, part, sizeof(*part));
}

static const char *text_of(const struct lookup *lookup, size_t count)
{
	return point_text(lookup->t, lookup->components.items, count);
}

static bool has_wildcard(const component_list *components, size_t from, size_t to)
{
	for (size_t i = from; i < to; i++) {
		if (strchr(components->items[i].name, '*'))
			return true;
	}
	return false;
}

static void add_resolved(const struct lookup *lookup, struct resolved_point resolved)
{
	const char **texts = resolved.match.site.texts;

	resolved.part = lookup->part;
	resolved.name = lookup->name ?: texts[TC_TEXT_NAME] ?: texts[TC_TEXT_POINT];
	texts[TC_TEXT_NAME] = resolved.name;
	VEC_PUSH(lookup->to, resolved);
}

static const struct {
	const char *name;
	enum tc_site_kind kind;
} own_points[] = {
	{ "begin", TC_SITE_BEGIN },
	{ "end", TC_SITE_END },
	{ "error", TC_SITE_ERROR },
	{ "never", TC_SITE_KIND_COUNT },
};

static size_t resolve_own_points(const struct lookup *lookup)
{
	struct point_component component = lookup->components.items[0];
	const char *pattern = component.name;
	size_t found = 0;

	if (lookup->components.count != 1 || component.argument == POINT_STRING)
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(own_points); i++) {
		bool is_never = own_points[i].kind == TC_SITE_KIND_COUNT;
		struct resolved_point resolved = {
			.kind = is_never ? RESOLVED_TO_NOTHING : RESOLVED_TO_SITE,
			.match.site.kind = own_points[i].kind,
			.sequence = component.number,
		};

		if (!point_name_matches(pattern, own_points[i].name))
			continue;
		component.name = own_points[i].name;
		resolved.match.scope = probes_empty_scope(lookup->t->probes);
		resolved.match.site.texts[TC_TEXT_POINT] = point_text(lookup->t, &component, 1);
		add_resolved(lookup, resolved);
		found++;
	}
	return found;
}

static void add_module_pattern(struct translation *t, const char *pattern)
{
	VEC_FOR_EACH(known, &t->program->module_patterns) {
		if (!strcmp(*known, pattern))
			return;
	}
	T_PUSH(t, &t->program->module_patterns, pattern);
}

static size_t resolve_by_kind(const struct lookup *lookup, struct miss *miss)
{
	struct translation *t = lookup->t;
	struct probe_matches matches;
	struct error error = {};
	int err = probes_resolve(t->probes, lookup->components.items, lookup->components.count,
				 &matches, &error);

	if (matches.module_pattern)
		add_module_pattern(t, matches.module_pattern);
	if (!err) {
		VEC_FOR_EACH(match, &matches.found)
			add_resolved(lookup, (struct resolved_point){ .match = *match });
		return matches.found.count;
	}
	if (matches.awaited && !lookup->is_optional) {
		struct resolved_point later = { .kind = RESOLVED_LATER,
						.match.scope = matches.awaited };

		later.match.site.kind = TC_SITE_KIND_COUNT;
		later.match.site.texts[TC_TEXT_POINT] = text_of(lookup, lookup->components.count);
		report_warning(t, lookup->at, "%s", error.message);
		t->awaits_module = true;
		add_resolved(lookup, later);
		return 1;
	}
	miss->reason = err == -ESRCH ? NULL : arena_strdup(&t->arena, error.message);
	miss->suggestions = matches.suggestions;
	miss->lacks_file = matches.lacks_file;
	return 0;
}

/* Resolves a probe's or an alias's points, each followed by the last `suffix` components. */
static size_t resolve_points(const struct lookup *outer, size_t suffix)
{
	struct translation *t = outer->t;
	const struct handler_part *part = outer->part;
	const point_list *points = &part->definition->points;
	size_t found = 0;

	VEC_FOR_EACH(point, points) {
		struct lookup inner = *outer;
		struct miss forgiven = {};
		bool is_last = point == &points->items[points->count - 1];

		inner.components = (component_list){};
		VEC_FOR_EACH(component, &point->components)
			T_PUSH(t, &inner.components, *component);
		for (size_t i = outer->components.count - suffix; i < outer->components.count; i++)
			T_PUSH(t, &inner.components, outer->components.items[i]);
		inner.at = location_through(&t->arena, &point->at, part->expanded_from);
		if (point->condition)
			inner.part = add_part(t, &(struct handler_part){ part, part->definition,
									 point->condition,
									 part->expanded_from });
		inner.is_optional |= point->is_optional;
		/* An alias that comes to nothing is best explained by its last resort. */
		if (point->is_optional && (!part->outer || !is_last || found))
			inner.miss = &forgiven;

		const struct location *earlier_miss = inner.miss->at;
		size_t count = resolve_point(&inner);
		if (count && point->is_optional && !earlier_miss)
			inner.miss->at = NULL;
		found += count;
		if (count && point->is_sufficient)
			break;
	}
	return found;
}

static bool may_enter(const struct lookup *lookup, const struct definition *alias)
{
	for (const struct handler_part *part = lookup->part; part; part = part->outer) {
		if (part->definition == alias) {
			report_error(lookup->t, lookup->at, "alias '%s' is defined by itself",
				     alias->name->text);
			return false;
		}
	}
	if (lookup->depth < MAX_ALIAS_DEPTH)
		return true;
	report_error(lookup->t, lookup->at, "aliases nest more than %d deep", MAX_ALIAS_DEPTH);
	return false;
}

/* Every alias of the name is used, but one from elsewhere replaces those of our tapset. */
static size_t resolve_alias(const struct lookup *lookup, struct name *name, size_t suffix)
{
	struct translation *t = lookup->t;
	const struct point_component *rest =
		lookup->components.items + lookup->components.count - suffix;
	bool is_replaced = false;
	size_t found = 0;

	library_load(t, name, DEFINES_ALIAS);
	for (const struct definition *alias = name->definitions; alias; alias = alias->next)
		is_replaced |= alias->kind == DEFINES_ALIAS && alias->file->origin != SOURCE_TAPSET;
	if (lookup->part->definition->file->origin == SOURCE_TAPSET && name->in_tapset)
		is_replaced = false;

	for (const struct definition *alias = name->definitions; alias; alias = alias->next) {
		if (alias->kind != DEFINES_ALIAS ||
		    is_replaced == (alias->file->origin == SOURCE_TAPSET) ||
		    !may_enter(lookup, alias))
			continue;

		struct expansion_site *expanded_from = T_NEW(t, struct expansion_site);
		struct lookup inner = *lookup;
		*expanded_from = (struct expansion_site){ "alias", name->text, lookup->at };
		inner.part = add_part(
			t, &(struct handler_part){ lookup->part, alias, NULL, expanded_from });
		inner.depth++;
		if (!inner.name)
			inner.name = suffix ? arena_printf(&t->arena, "%s.%s", name->text,
							   point_text(t, rest, suffix)) :
					      name->text;

		size_t count = resolve_points(&inner, suffix);
		if (count)
			library_use(t, alias->file);
		found += count;
	}
	return found;
}

/* The aliases that the point's first `count` components name. */
static name_list match_aliases(const struct lookup *lookup, size_t count)
{
	struct translation *t = lookup->t;
	const char *pattern = text_of(lookup, count);
	name_list names = {};

	syscall_families_define(t, pattern);
	if (!has_wildcard(&lookup->components, 0, count)) {
		struct name *name = library_find_alias(t, pattern);

		if (name)
			T_PUSH(t, &names, name);
		return names;
	}
	t->point_lookups += library_aliases(t)->count / ALIASES_PER_LOOKUP;
	VEC_FOR_EACH(name, library_aliases(t)) {
		bool is_internal = (*name)->text[0] == '_' && pattern[0] != '_';

		if (!is_internal && point_name_matches(pattern, (*name)->text))
			T_PUSH(t, &names, *name);
	}
	names_sort(&names);
	return names;
}

static bool has_longer_alias(const struct lookup *lookup, const struct name *name, size_t count)
{
	struct translation *t = lookup->t;

	for (size_t more = 1; count + more <= lookup->components.count; more++) {
		const char *rest = point_text(t, lookup->components.items + count, more);

		if (library_find_alias(t, arena_printf(&t->arena, "%s.%s", name->text, rest)))
			return true;
	}
	return false;
}

/* What follows an alias's name is passed through it, unless a longer name takes it in. */
static size_t resolve_by_aliases(const struct lookup *lookup)
{
	size_t total = lookup->components.count, found = 0;

	for (size_t count = total; count; count--) {
		if (found && has_wildcard(&lookup->components, count - 1, total) &&
		    (has_wildcard(&lookup->components, count, total) ||
		     strstr(text_of(lookup, count), "**")))
			break;

		name_list names = match_aliases(lookup, count);
		VEC_FOR_EACH(name, &names) {
			if (!has_longer_alias(lookup, *name, count))
				found += resolve_alias(lookup, *name, total - count);
		}
	}
	return found;
}

/* The user can change the script and not our tapset, so that is where the caret goes. */
static struct miss seen_from(const struct miss *outer, const struct miss *inner)
{
	struct miss miss = *inner;

	if (inner->at->source->origin == SOURCE_TAPSET &&
	    outer->at->source->origin != SOURCE_TAPSET) {
		miss.at = outer->at;
		miss.text = outer->text;
		miss.beneath = inner->text;
	}
	return miss;
}

static size_t resolve_point(const struct lookup *lookup)
{
	struct translation *t = lookup->t;
	size_t count = lookup->components.count;
	bool is_pattern = has_wildcard(&lookup->components, 0, count);
	struct miss own = {}, through_alias = {};
	struct lookup by_alias = *lookup;

	if (++t->point_lookups > MAX_POINT_LOOKUPS || lookup->to->count > MAX_SITES) {
		if (!t->diagnostics.errors)
			report_error(t, lookup->at,
				     "the script comes to more than %d probe points or %d sites",
				     MAX_POINT_LOOKUPS, MAX_SITES);
		return 0;
	}

	by_alias.miss = &through_alias;
	by_alias.is_optional |= is_pattern;
	size_t found = resolve_by_aliases(&by_alias);
	if (is_pattern || (!found && !through_alias.at)) {
		size_t own_count = resolve_own_points(lookup);

		found += own_count;
		if (is_pattern || !own_count)
			found += resolve_by_kind(lookup, &own);
	}

	if (!found && lookup->part->definition->file->origin != SOURCE_TAPSET &&
	    library_search(t, text_of(lookup, 1), DEFINES_ALIAS))
		return resolve_point(lookup);
	if (lookup->miss->at || (found && (is_pattern || !through_alias.at)))
		return found;
	own.at = lookup->at;
	own.text = text_of(lookup, count);
	*lookup->miss = through_alias.at && !own.reason ? seen_from(&own, &through_alias) : own;
	return found;
}

static void report_miss(struct translation *t, const struct miss *miss)
{
	struct nearest nearest = { .wanted = miss->text };
	const char *omission = omitted_probe(t, miss->text);

	if (omission) {
		report_error(t, miss->at, "%s", omission);
		return;
	}
	if (!miss->reason || miss->beneath) {
		for (size_t i = 0; i < ARRAY_SIZE(own_points); i++)
			nearest_offer(&nearest, own_points[i].name);
		library_offer_names(t, DEFINES_ALIAS, &nearest);
	}
	if (!nearest.best && miss->suggestions.count && !miss->beneath)
		nearest.best = miss->suggestions.items[0];
	if (miss->reason)
		report_error(t, miss->at, "probe point '%s' has no match: %s%s", miss->text,
			     miss->reason, did_you_mean(t, &nearest));
	else
		report_error(t, miss->at, "unknown probe point '%s'%s", miss->text,
			     did_you_mean(t, &nearest));
	if (miss->beneath)
		report_note(t, NULL, "it stands for '%s'", miss->beneath);
	VEC_FOR_EACH(other, &miss->suggestions) {
		if (*other != nearest.best && !(miss->beneath && nearest.best))
			report_note(t, NULL, "there is '%s'", *other);
	}
	if (!nearest.best)
		report_note(t, NULL, "%s",
			    miss->reason ? "-l PATTERN lists the points that a pattern matches" :
					   "--dump-probe-types and --dump-probe-aliases list them");
}

void resolve_probe(struct translation *t, const struct definition *probe, resolved_point_list *to)
{
	struct miss miss = {};
	struct lookup lookup = {
		.t = t,
		.to = to,
		.part = add_part(t, &(struct handler_part){ .definition = probe }),
		.miss = &miss,
	};
	u32 errors = t->diagnostics.errors;

	resolve_points(&lookup, 0);
	if (miss.at && t->diagnostics.errors == errors) {
		report_miss(t, &miss);
		t->misses_of_files += miss.lacks_file;
	}
}
