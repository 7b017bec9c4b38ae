// SPDX-License-Identifier: GPL-2.0-or-later
/* Where a resolved point comes from, for stap's -t and -vv -L. */
#include "base/cleanup.h"
#include "translator/script/bind/points.h"

const char *resolved_position(struct translation *t, const struct resolved_point *resolved)
{
	const struct handler_part *part = resolved->part;
	const struct location *at = part->expanded_from		 ? part->expanded_from->used_at :
				    part->definition->keyword_at ?:
								   part->definition->at;
	struct source_line line = location_line(&t->arena, at);

	return arena_printf(&t->arena, "%s:%u:%u", at->source->name, line.number, line.column);
}

const char *resolved_derivation(struct translation *t, const struct resolved_point *resolved,
				const char *prefix)
{
	AUTO(buffer_release) struct buffer text = {};
	const struct handler_part *part = resolved->part;

	if (resolved->match.shows_pc)
		buffer_printf(&text, "%s%s", prefix, resolved->match.site.texts[TC_TEXT_POINT]);
	if (resolved->match.marker_point)
		buffer_printf(&text, "%s%s", prefix, resolved->match.marker_point);
	for (; part->outer; part = part->outer) {
		if (!part->condition)
			buffer_printf(&text, "%s%s", prefix, part->definition->name->text);
	}

	const component_list *first = &part->definition->points.items->components;
	buffer_printf(&text, "%s%s", prefix, point_text(t, first->items, first->count));
	return arena_strdup(&t->arena, text.data);
}
