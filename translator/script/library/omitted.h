/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * SystemTap's names that our tapset leaves out, from its omitted.txt. The file is read only once a
 * name has turned out to be unknown. Each function returns the error's message, or NULL.
 */
#pragma once

#include "translator/script/ir/program.h"

const char *omitted_probe(struct translation *t, const char *point);
const char *omitted_function(struct translation *t, const char *name, u32 arity);
/* The name has its @. */
const char *omitted_macro(struct translation *t, const char *name);
/* A global, or a variable of one of the aliases from `part` outwards, which may be NULL. */
const char *omitted_variable(struct translation *t, const struct handler_part *part,
			     const char *name);
