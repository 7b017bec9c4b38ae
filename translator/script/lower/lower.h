/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Pass 3: rewrites what has no bytecode of its own in terms of what has. In the order that they
 * run. */
#pragma once

#include "translator/companion/embedded_c.h"
#include "translator/script/ir/program.h"

/* embedded.c: turns each NODE_EMBEDDED into calls of built-ins, and a piece in ret. */
void lower_embedded_c(struct translation *t, struct embedded_c *ret);

/* entry_values.c: adds the sites that save registers from a function's entry. */
void add_entry_value_savers(struct translation *t);

/* entry.c: moves @entry() into entry handlers. */
void split_entry_handlers(struct translation *t);

/* guards.c: puts each site's guard in front of its handler. */
void add_guards(struct translation *t);

/* existing_processes.c: makes their handlers ask about the visited task. */
void redirect_existing_processes(struct translation *t);

/* stacks.c: keeps backtraces as stack values wherever the script does not look inside. */
void find_stack_values(struct translation *t);
/* stacks.c: a string, or a stack that stands for one, in another of those forms. */
struct node *convert_string(struct translation *t, struct node *node, enum value_type wanted);

/* stack_keys.c: has user stacks compared, and used as keys, by their code paths. */
void normalize_stack_keys(struct translation *t);
