/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a translation yields: plain data, with no run-time address and no descriptor. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vec.h"
#include "runtime/abi/limits.h"
#include "runtime/abi/site.h"

enum bundle_target_kind { TARGET_KERNEL, TARGET_MODULE, TARGET_FILE };

/* An object that sites lie in. */
struct bundle_target {
	enum bundle_target_kind kind;
	const char *name;     /* a module's name, or the path that the opener was given */
	const char *build_id; /* in hex, of what the sites were resolved in; "" if unknown */
};

#define BUNDLE_NO_TARGET U32_MAX

/* Its position in the bundle is its number. Fields mean what they do in struct tc_site_spec. */
struct bundle_site {
	enum tc_site_kind kind;
	u32 handler, entry_handler;
	u32 target; /* an index, or BUNDLE_NO_TARGET */
	/*
	 * Only the kernel knows a module's layout, so there the address counts from a symbol: the
	 * symbol_rank'th of that name, from 0, by rising address. Elsewhere symbol is "".
	 */
	const char *symbol;
	u32 symbol_rank;
	u32 address;
	u32 pid;
	u32 count;
	union {
		struct {
			u64 file_offset, semaphore_offset;
			u64 period_ns, jitter_ns;
		};
		union tc_site_settings settings;
	};
	const char *texts[TC_SITE_TEXT_COUNT];
	const char *position, *derivation; /* for the report of `stap -t`; or NULL */
};

/* Where a run-time error points. */
struct bundle_position {
	const char *file;
	u32 line, column;
	const char *source_line;
};

struct bundle {
	struct arena arena; /* holds everything below */
	const void *image;
	size_t image_size;
	struct tc_limits limits;
	u32 needs;				     /* enum tc_need */
	bool prints_lines;			     /* a stack is printed in TC_STYLE_FILELINE */
	bool is_timed, times_in_ns, times_to_stderr; /* `stap -t` */
	VEC(struct bundle_target) targets;
	VEC(struct bundle_site) sites;
	VEC(struct bundle_position) positions;
	VEC(const char *) module_patterns; /* globs: when such a module comes, resolve again */
};

void bundle_free(struct bundle *bundle);
void bundle_serialize(const struct bundle *bundle, struct buffer *to);
/* The bytes come from an unprivileged worker, and are not trusted. */
int bundle_parse(const void *data, size_t size, struct bundle **ret, struct error *error);
