/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The state of one translation, which every pass is given. All of it goes when that ends. */
#pragma once

#include "base/table.h"
#include "translator/bundle/bundle.h"
#include "translator/request/host.h"
#include "translator/request/request.h"
#include "translator/script/ir/diagnostics.h"
#include "translator/script/ir/limits.h"

struct translation {
	const struct translate_request *request;
	const struct translate_host *host;
	struct arena arena;
	struct diagnostics diagnostics;
	struct table names;	   /* struct name, by its text */
	const char *kernel_config; /* read on first use */
	struct library *library;
	const struct macro_library *macros; /* set with library */
	struct omissions *omissions;	    /* read on first use */
	struct probes *probes;
	struct program *program;
	u64 used_arguments; /* a bit for each of the first 64 */
	size_t node_count, point_lookups;
	u32 misses_of_files; /* errors about a program or library that is not there */
	bool awaits_module;
};

void translation_init(struct translation *t, const struct translate_request *request,
		      const struct translate_host *host, struct buffer *diagnostics);
void translation_release(struct translation *t);

#define T_NEW(t, type) ARENA_NEW(&(t)->arena, type)
#define T_PUSH(t, vec, ...) VEC_PUSH_IN(&(t)->arena, vec, __VA_ARGS__)
