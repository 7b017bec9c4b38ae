/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What -D and -G set, and the constants of @const(). */
#pragma once

#include "translator/script/ir/program.h"

/* -D, and the options that change limits. */
void read_limits(struct translation *t);
/* -G, as the initial values of the globals that it names. */
void set_globals(struct translation *t);
/* @const("NAME"); NULL if there is no such constant. */
struct node *constant_named(struct translation *t, const struct location *at, const char *name);
