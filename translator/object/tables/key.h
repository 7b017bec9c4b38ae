/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An object's key is a hash of all that its tables were made from. */
#pragma once

#include "translator/object/elf/file.h"
#include "translator/object/tables/object.h"

/* Each adds to a description of the sources, which starts empty. */
void key_add_bytes(struct buffer *sources, const void *data, size_t size);
void key_add_text(struct buffer *sources, const char *text);
/* The file, its debug file, and the warnings so far, which name the files that were refused. */
void key_add_file(struct buffer *sources, const struct elf_file *file);

struct object_key key_of(const struct buffer *sources);
