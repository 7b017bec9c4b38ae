// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/probes/types/btf_sections.h"

#include <string.h>

/* The offset counts from the end of the header. */
struct extent {
	u32 offset, size;
};

/* An older header ends before `layouts`. */
struct header {
	u16 magic;
	u8 version, flags;
	u32 size;
	struct extent types, names, layouts;
};

/* The bytes that follow a struct btf_type: so many, and so many for each of its vlen elements. */
struct layout {
	u8 info_size, element_size;
	u16 flags;
};

static const struct layout known_layouts[] = {
	[BTF_KIND_INT] = { .info_size = sizeof(u32) },
	[BTF_KIND_ARRAY] = { .info_size = sizeof(struct btf_array) },
	[BTF_KIND_STRUCT] = { .element_size = sizeof(struct btf_member) },
	[BTF_KIND_UNION] = { .element_size = sizeof(struct btf_member) },
	[BTF_KIND_ENUM] = { .element_size = sizeof(struct btf_enum) },
	[BTF_KIND_FUNC_PROTO] = { .element_size = sizeof(struct btf_param) },
	[BTF_KIND_VAR] = { .info_size = sizeof(struct btf_var) },
	[BTF_KIND_DATASEC] = { .element_size = sizeof(struct btf_var_secinfo) },
	[BTF_KIND_DECL_TAG] = { .info_size = sizeof(s32) },
	[BTF_KIND_ENUM64] = { .element_size = sizeof(struct btf_enumerator64) },
};

static bool lies_within(struct extent extent, size_t size)
{
	return (u64)extent.offset + extent.size <= size;
}

static bool read_header(struct header *header, const void *raw, size_t size)
{
	const size_t least = offsetof(struct header, layouts);

	if (size < least)
		return false;
	memcpy(header, raw, least);
	if (header->magic != BTF_MAGIC || header->version != BTF_VERSION || header->size < least ||
	    header->size > size)
		return false;
	if (header->size >= sizeof(*header))
		memcpy(header, raw, sizeof(*header));
	size -= header->size;
	return lies_within(header->types, size) && lies_within(header->names, size) &&
	       lies_within(header->layouts, size);
}

/* 0 for a kind that is neither known nor described by the file's own layouts. */
static u64 size_of(const struct btf_type *type, const char *layouts, u32 layouts_size)
{
	u32 kind = btf_kind(type);
	struct layout layout;

	if (kind < ARRAY_SIZE(known_layouts))
		layout = known_layouts[kind];
	else if (kind < layouts_size / sizeof(layout))
		memcpy(&layout, layouts + kind * sizeof(layout), sizeof(layout));
	else
		return 0;
	return sizeof(*type) + layout.info_size + (u64)layout.element_size * btf_vlen(type);
}

bool btf_sections_find(struct btf_sections *sections, const void *raw, size_t size)
{
	struct header header = { 0 };

	if (!read_header(&header, raw, size))
		return false;

	const char *body = (const char *)raw + header.size;
	*sections = (struct btf_sections){ .types = body + header.types.offset,
					   .names = body + header.names.offset,
					   .types_size = header.types.size,
					   .names_size = header.names.size };
	for (u32 at = 0; at < sections->types_size;) {
		struct btf_type type;

		if (sections->types_size - at < sizeof(type))
			return false;
		memcpy(&type, sections->types + at, sizeof(type));

		u64 type_size = size_of(&type, body + header.layouts.offset, header.layouts.size);
		if (!type_size || type_size % sizeof(u32) || type_size > sections->types_size - at)
			return false;
		VEC_PUSH(&sections->offsets, at);
		at += type_size;
	}
	return !sections->names_size || !sections->names[sections->names_size - 1];
}

void btf_sections_release(struct btf_sections *sections)
{
	VEC_FREE(&sections->offsets);
}
