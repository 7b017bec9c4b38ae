// SPDX-License-Identifier: GPL-2.0-or-later
#include "translator/object/tables/key.h"

#include "base/sha256.h"

void key_add_bytes(struct buffer *sources, const void *data, size_t size)
{
	buffer_add(sources, &size, sizeof(size));
	buffer_add(sources, data, size);
}

void key_add_text(struct buffer *sources, const char *text)
{
	key_add_bytes(sources, text, strlen(text));
}

/* The size tells a stripped copy from a whole one, which share their build-id. */
static void add_contents(struct buffer *sources, const struct elf_file *file)
{
	if (file->is_root_only && file->build_id.size) {
		key_add_text(sources, "build-id");
		key_add_bytes(sources, file->build_id.bytes, file->build_id.size);
		key_add_bytes(sources, &file->size, sizeof(file->size));
	} else {
		size_t size = 0;
		const char *contents = elf_rawfile(file->elf, &size);
		struct sha256 digest = sha256(contents, contents ? size : 0);

		key_add_text(sources, "contents");
		key_add_bytes(sources, &digest, sizeof(digest));
	}
}

void key_add_file(struct buffer *sources, const struct elf_file *file)
{
	add_contents(sources, file);
	if (file->debug) {
		key_add_text(sources, file->debug->path);
		add_contents(sources, file->debug);
	}
	for (size_t i = 0; i < file->warnings.count; i++)
		key_add_text(sources, file->warnings.items[i]);
}

struct object_key key_of(const struct buffer *sources)
{
	struct sha256 digest = sha256(sources->data, sources->size);
	struct object_key key;

	static_assert(sizeof(key) == sizeof(digest), "a key is a whole digest");
	memcpy(&key, &digest, sizeof(key));
	return key;
}
