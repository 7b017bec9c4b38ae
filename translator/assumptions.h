/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Compares what the loaded module assumes with the running kernel's BTF, or else its DWARF. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"
#include "translator/request/host.h"

struct verdict {
	const char *feature;   /* that rests on the assumption */
	const char *objection; /* one line; NULL if it holds */
	bool lacks_types; /* to compare it with; if it holds, that is by the kernel's headers */
};

typedef VEC(struct verdict) verdict_list;

/* One for each line of TC_ASSUMPTIONS_PATH, in the arena. -ENOENT if the module is not loaded. */
int assumptions_verify(const struct translate_host *host, struct arena *arena, verdict_list *ret,
		       struct error *error);
