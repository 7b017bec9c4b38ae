/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The two halves of tc_print_decode(), for a reader that checks each format only once. */
#pragma once

#include "runtime/format.h"

/* Whether the image has this format, and its types fit its text. */
bool tc_print_is_valid(const struct tc_image *image, u32 format);
/* The format is valid. */
int tc_print_unpack(const struct tc_image *image, u32 format, const void *payload, size_t size,
		    struct tc_print *ret);
