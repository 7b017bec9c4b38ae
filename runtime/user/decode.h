/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The reader's side of PRINT records. It trusts neither a record nor the image. */
#pragma once

#include "runtime/image/format.h"

/* A PRINT record taken apart. It points into the record and the image. */
struct tc_print {
	const char *format;
	const char *types; /* of the values: l, s or a TC_ARGUMENT_*_STACK */
	union tc_value values[TC_MAX_OPERANDS];
};

/* Whether the image has this format, and its types fit its text. */
bool tc_print_is_valid(const struct tc_image *image, u32 format);

/*
 * Takes the record's detail, which must be a valid format, and the 8-aligned bytes after its
 * header. Returns 0 or -EINVAL. Replace each stack_data by a string before formatting.
 */
int tc_print_unpack(const struct tc_image *image, u32 format, const void *payload, size_t size,
		    struct tc_print *ret);
