/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The identifier that a linker gives to one build. */
#pragma once

#include "runtime/platform.h"

#define BUILD_ID_MAX 63

struct build_id {
	u8 size; /* 0 for none */
	u8 bytes[BUILD_ID_MAX];
};

struct build_id_text {
	char text[2 * BUILD_ID_MAX + 1];
};

/* One that is too long counts as none. */
struct build_id build_id_from_bytes(const void *bytes, size_t size);
/* From a run of ELF notes, such as /sys/kernel/notes. */
struct build_id build_id_from_notes(const void *notes, size_t size);
bool build_id_equal(const struct build_id *a, const struct build_id *b);
/* Lower-case hex, or "none". */
struct build_id_text build_id_format(const struct build_id *id);
/* The reverse. What is not hex counts as none. */
struct build_id build_id_parse(const char *text);
