/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The layout of a serialized object: a header, then its parts, each aligned to 8. The reader is
 * object_view_init().
 */
#pragma once

#include "translator/object/tables/object.h"

#define OBJECT_FORMAT_MAGIC 0x424f4354 /* "TCOB" */
/* Raise it when the layout changes, or when the same files would give other tables. */
#define OBJECT_FORMAT_VERSION 6

enum {
	OBJECT_PART_TABLES = 0,
	OBJECT_PART_TEXTS = OBJECT_PART_TABLES + TC_TABLE_KIND_COUNT,
	OBJECT_PART_SEGMENTS = OBJECT_PART_TEXTS + OBJECT_TEXT_COUNT,
	OBJECT_PART_COUNT
};

struct object_header {
	u32 magic;
	u32 version;
	u32 checksum; /* CRC-32 of all that follows it */
	u32 flags;
	struct object_key key;
	struct build_id build_id;
	struct object_address anchor;
	u32 sizes[OBJECT_PART_COUNT];
};

/* One in the making. A zeroed struct is empty. */
struct object_parts {
	struct object_key key;
	struct build_id build_id;
	u32 flags;
	struct object_address anchor;
	struct buffer tables[TC_TABLE_KIND_COUNT];
	struct buffer texts[OBJECT_TEXT_COUNT];
	struct buffer segments;
};

void object_serialize(const struct object_parts *parts, struct buffer *serialized);
void object_parts_release(struct object_parts *parts);
