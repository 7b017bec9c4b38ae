/* SPDX-License-Identifier: GPL-2.0-or-later */
/* -l, -L and --dump-*, which take the place of passes 2 to 4. */
#pragma once

#include "translator/script/ir/translation.h"

void print_listing(struct translation *t, struct source *pattern, struct buffer *to);
