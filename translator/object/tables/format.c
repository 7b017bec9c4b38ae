// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/object/tables/format.h"

#include <lzma.h>

static_assert(sizeof(struct object_header) % 8 == 0, "the parts are aligned");

static u32 checksum_of(const void *serialized, size_t size)
{
	size_t start = offsetof(struct object_header, flags);

	return lzma_crc32((const u8 *)serialized + start, size - start, 0);
}

static u32 add_part(struct buffer *serialized, const void *data, size_t size)
{
	buffer_add(serialized, data, size);
	buffer_extend(serialized, -size % 8);
	return size;
}

void object_serialize(const struct object_parts *parts, struct buffer *serialized)
{
	struct object_header header = {
		.magic = OBJECT_FORMAT_MAGIC,
		.version = OBJECT_FORMAT_VERSION,
		.flags = parts->flags,
		.key = parts->key,
		.build_id = parts->build_id,
		.anchor = parts->anchor,
	};

	buffer_extend(serialized, sizeof(header));
	for (int i = 0; i < TC_TABLE_KIND_COUNT; i++)
		header.sizes[OBJECT_PART_TABLES + i] =
			add_part(serialized, parts->tables[i].data, parts->tables[i].size);
	for (int i = 0; i < OBJECT_TEXT_COUNT; i++)
		header.sizes[OBJECT_PART_TEXTS + i] = add_part(
			serialized, buffer_text(&parts->texts[i]), parts->texts[i].size + 1);
	header.sizes[OBJECT_PART_SEGMENTS] =
		add_part(serialized, parts->segments.data, parts->segments.size);

	struct object_header *written = memcpy(serialized->data, &header, sizeof(header));
	written->checksum = checksum_of(serialized->data, serialized->size);
}

void object_parts_release(struct object_parts *parts)
{
	for (int i = 0; i < TC_TABLE_KIND_COUNT; i++)
		buffer_release(&parts->tables[i]);
	for (int i = 0; i < OBJECT_TEXT_COUNT; i++)
		buffer_release(&parts->texts[i]);
	buffer_release(&parts->segments);
}

static const char *check_header(const struct object_header *header, size_t size)
{
	u64 expected = sizeof(*header);

	if (size < sizeof(*header) || (uintptr_t)header % 8 || header->magic != OBJECT_FORMAT_MAGIC)
		return "there is no header";
	if (header->version != OBJECT_FORMAT_VERSION)
		return "they are of another version";
	for (int i = 0; i < OBJECT_PART_COUNT; i++)
		expected += ALIGN((u64)header->sizes[i], 8);
	if (size != expected)
		return "their size does not match the header";
	if (header->checksum != checksum_of(header, size))
		return "the checksum does not match";
	return header->build_id.size > BUILD_ID_MAX ? "the build-id is too long" : NULL;
}

static const char *read_part(struct object_view *view, int part, const char *data, size_t size)
{
	static const char *(*const check[TC_TABLE_KIND_COUNT])(const void *, size_t) = {
		[TC_TABLE_UNWIND] = tc_unwind_table_check,
		[TC_TABLE_SYMBOLS] = tc_symbol_table_check,
		[TC_TABLE_LINES] = tc_line_table_check,
	};

	if (part < OBJECT_PART_TEXTS) {
		view->tables[part] = (struct object_table){ size ? data : NULL, size };
		return size ? check[part](data, size) : NULL;
	}
	if (part < OBJECT_PART_SEGMENTS) {
		view->texts[part - OBJECT_PART_TEXTS] = data;
		return size && !data[size - 1] ? NULL : "a text has no end";
	}
	view->segments = (const struct tc_segment *)data;
	view->segment_count = size / sizeof(struct tc_segment);
	if (size % sizeof(struct tc_segment) || view->segment_count > TC_MAX_SEGMENTS)
		return "the list of segments is malformed";
	return NULL;
}

int object_view_init(struct object_view *view, const void *data, size_t size, struct error *error)
{
	const struct object_header *header = data;
	const char *problem = check_header(header, size);
	size_t offset = sizeof(*header);
	struct object_view read = {};

	for (int part = 0; !problem && part < OBJECT_PART_COUNT; part++) {
		problem = read_part(&read, part, (const char *)data + offset, header->sizes[part]);
		offset += ALIGN((size_t)header->sizes[part], 8);
	}
	if (problem)
		return error_set(error, -EBADMSG, "an object's tables are damaged: %s", problem);

	read.key = header->key;
	read.build_id = header->build_id;
	read.flags = header->flags;
	read.anchor = header->anchor;
	read.unwind = read.tables[TC_TABLE_UNWIND].data;
	read.symbols = read.tables[TC_TABLE_SYMBOLS].data;
	read.lines = read.tables[TC_TABLE_LINES].data;
	*view = read;
	return 0;
}

u32 object_kernel_segments(const struct object_view *view, struct runtime_address anchor,
			   struct tc_segment segments[TC_MAX_SEGMENTS])
{
	struct runtime_address base = address_runtime_base(anchor, view->anchor);

	for (u32 i = 0; i < view->segment_count; i++) {
		segments[i] = view->segments[i];
		segments[i].start =
			address_to_runtime(base, OBJECT_ADDRESS(segments[i].address)).value;
	}
	return view->segment_count;
}
