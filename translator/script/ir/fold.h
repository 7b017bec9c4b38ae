/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Constant folding of one tree. */
#pragma once

#include "translator/script/ir/program.h"

/* Returns what takes the place of the node. Both may be NULL, for no statement. */
struct node *fold_node(struct translation *t, struct node *node);
/* The number or string that a folded expression gives, whatever else it does; or NULL. */
const struct node *constant_result(const struct node *node);
