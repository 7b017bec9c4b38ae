/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Finds the types and names in raw BTF. libbpf is of no use for this, since it refuses all of the
 * BTF of a kernel that has one kind of type which it does not know.
 */
#pragma once

#include "base/vec.h"
#include "translator/probes/types/btf_format.h"

struct btf_sections {
	const char *types, *names; /* in the raw BTF, so perhaps not aligned */
	u32 types_size, names_size;
	VEC(u32) offsets; /* of each type in `types` */
};

/* True if each type lies within its section, and the last name is terminated. */
bool btf_sections_find(struct btf_sections *sections, const void *raw, size_t size);
void btf_sections_release(struct btf_sections *sections);
