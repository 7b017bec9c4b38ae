/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Text into definitions. */
#pragma once

#include "translator/script/ir/definition.h"

/* Both report the first error and return -EINVAL. The lists are in the translation's arena. */
int parse_definitions(struct translation *t, const struct location *range, definition_list *to);
int parse_point_list(struct translation *t, const struct location *range, point_list *to);

/*
 * The library's macros. It parses each only when the preprocessor asks for it, so the parser
 * reaches it through translation->macros.
 */
struct macro_library {
	/* Afterwards name->macros has all of that name. */
	void (*load)(struct translation *t, struct name *name);
	/* For a name that is unknown: why the library leaves it out, or NULL; and similar names. */
	const char *(*explain_omission)(struct translation *t, const char *name);
	void (*offer_names)(struct translation *t, struct nearest *nearest);
};
