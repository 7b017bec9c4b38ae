/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The records of one hit, checked, formatted and handed to the sink. */
#pragma once

#include "lib/output/ring_reader.h"
#include "lib/output/stack_cache.h"
#include "runtime/image/image.h"

struct hit_printer {
	const struct output_config *config;
	struct tc_image image;
	u8 *format_kinds; /* an enum format_kind for each of the image's */
	struct stack_cache stacks;
	struct buffer text;
	struct buffer *transcript; /* also gets what the sink does, but for diagnostics; or NULL */
	u64 errors, damaged;
	u32 warned_ends; /* a bit for each enum tc_stack_end that bare stacks have warned of */
};

/* config outlives the printer. Returns 0, or -EINVAL if the bundle's image is malformed. */
int hit_printer_init(struct hit_printer *printer, const struct output_config *config);
void hit_printer_release(struct hit_printer *printer);

enum print_flag {
	PRINT_URGENT = 1 << 0,	  /* warnings, errors and system() */
	PRINT_OUTPUT = 1 << 1,	  /* the other records */
	PRINT_UNLIMITED = 1 << 2, /* these three as in struct sink_hit */
	PRINT_PERIODIC = 1 << 3,
	PRINT_SAMPLED = 1 << 4,
};

/*
 * Prints all that the flags select, or returns false and prints none because a stack has to wait.
 */
bool hit_print(struct hit_printer *printer, const struct hit_records *records, u32 lane, u32 flags);
