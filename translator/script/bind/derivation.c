// SPDX-License-Identifier: GPL-2.0-or-later
/* Where a placement comes from, for stap's -t and -vv -L. */
#include "base/cleanup.h"
#include "translator/script/bind/points.h"

const char *placement_position(struct translation *t, const struct placement *placement)
{
	const struct layer *layer = placement->layer;
	const struct location *at = layer->trail		  ? layer->trail->used_at :
				    layer->definition->keyword_at ?:
								    layer->definition->at;
	struct source_line line = location_line(&t->arena, at);

	return arena_printf(&t->arena, "%s:%u:%u", at->source->name, line.number, line.column);
}

const char *placement_derivation(struct translation *t, const struct placement *placement,
				 const char *prefix)
{
	AUTO(buffer_release) struct buffer text = {};
	const struct layer *layer = placement->layer;

	if (placement->match.shows_pc)
		buffer_printf(&text, "%s%s", prefix, placement->match.site.texts[TC_TEXT_POINT]);
	if (placement->match.marker_point)
		buffer_printf(&text, "%s%s", prefix, placement->match.marker_point);
	for (; layer->outer; layer = layer->outer) {
		if (!layer->condition)
			buffer_printf(&text, "%s%s", prefix, layer->definition->name->text);
	}

	const component_list *first = &layer->definition->points.items->components;
	buffer_printf(&text, "%s%s", prefix, point_text(t, first->items, first->count));
	return arena_strdup(&t->arena, text.data);
}
