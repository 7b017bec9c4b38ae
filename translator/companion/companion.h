/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Makes a script's embedded C into a companion module: from the cache, or else through kbuild. */
#pragma once

#include "translator/companion/embedded_c.h"
#include "translator/companion/kbuild_options.h"
#include "translator/request/target_system.h"
#include "uapi/companion.h"

struct companion_spec {
	struct embedded_c c;
	string_list defines; /* -D */
	struct kbuild_options options;
	struct target_system *system;
	const char *cache_folder; /* or NULL */
	const char *work_folder;  /* where a build folder can be made */
	bool needs_root_only_headers;
};

struct companion {
	char name[TC_COMPANION_NAME_SIZE]; /* follows from the code, the kernel and -B */
	struct buffer module;
};

/* Appends lines for the user to diagnostics, whether or not it fails. May run for minutes. */
int companion_build(const struct companion_spec *order, struct companion *ret,
		    struct buffer *diagnostics);

static inline void companion_release(struct companion *companion)
{
	buffer_release(&companion->module);
}

/* Whether a module of that name is a companion. */
bool is_companion_name(const char *name);
