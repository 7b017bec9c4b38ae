// SPDX-License-Identifier: GPL-2.0-or-later
/* Go's DWARF lists the pieces of a structure without the padding between them. */
#include "translator/probes/values/value.h"

#define MAX_SCALARS 64

/* In bits. */
struct scalars {
	u64 offsets[MAX_SCALARS], widths[MAX_SCALARS];
	u32 count, visits;
};

static void list_scalars(const struct probe_type *type, u64 offset, u32 depth, struct scalars *to)
{
	type = type_complete(type);
	if (depth > MAX_TYPE_DEPTH || to->visits++ > MAX_TYPE_VISITS || !type->size)
		return;
	if (type->kind == TYPE_ARRAY && type->count == 1) {
		list_scalars(type->target, offset, depth + 1, to);
	} else if (type_has_fields(type)) {
		VEC_FOR_EACH(member, &type->members)
			list_scalars(member->type, offset + member->bit_offset, depth + 1, to);
	} else {
		u64 width = 8 * type->size >> type->is_complex;

		for (u32 i = 0; i <= type->is_complex && to->count < MAX_SCALARS; i++) {
			to->offsets[to->count] = offset + i * width;
			to->widths[to->count++] = width;
		}
	}
}

/* False unless there is one piece for each scalar, counting the missing ones or not. */
static bool spread(struct probes *probes, const struct scalars *scalars, bool with_missing,
		   struct location *location)
{
	struct location spread = { 0 }, none = { 0 };
	u64 end = 0;
	u32 i = 0;

	VEC_FOR_EACH(part, &location->parts) {
		if (part->kind == PART_MISSING && !with_missing)
			continue;
		if (i == scalars->count || part->width != scalars->widths[i] ||
		    scalars->offsets[i] < end)
			return false;
		location_append(probes, &spread, &none, 0, scalars->offsets[i] - end);
		VEC_PUSH_IN(&probes->arena, &spread.parts, *part);
		end = scalars->offsets[i++] + part->width;
	}
	if (i == scalars->count)
		*location = spread;
	return i == scalars->count;
}

/* Depending on its version and flags, Go leaves out the padding, or gets its size wrong. */
const char *go_align_pieces(const struct probe_type *type, struct location *location)
{
	struct probes *probes = type->source->probes;
	struct scalars scalars = { 0 };
	u64 total = 0;

	list_scalars(type, 0, 0, &scalars);
	if (scalars.count < 2 || location->parts.count < 2 ||
	    spread(probes, &scalars, false, location) || spread(probes, &scalars, true, location))
		return NULL;
	VEC_FOR_EACH(part, &location->parts)
		total += part->width;
	return total == 8 * type_complete(type)->size ?
		       NULL :
		       "the pieces in its debug info do not fit its type";
}
