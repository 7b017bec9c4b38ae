/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The start of pass 2: from probes to their sites and handlers. */
#pragma once

#include "translator/script/bind/points.h"

/* Resolves and binds each probe that has not been yet. */
void bind_probes(struct translation *t);
/* A new handler for -L, with all its alias variables. */
struct routine *bind_listed_handler(struct translation *t, const struct resolved_point *resolved);
