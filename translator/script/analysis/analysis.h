/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The passes over the whole program. translate.c has their order. Each reports what is wrong and
 * carries on if it can; none is run once there has been an error.
 */
#pragma once

#include "translator/script/ir/program.h"

/* options.c: -D, and the options that change limits. */
void read_limits(struct translation *t);
/* options.c: -G, as the initial values of the globals that it names. */
void set_globals(struct translation *t);
/* options.c: @const("NAME"); NULL if there is no such constant. */
struct node *constant_named(struct translation *t, const struct location *at, const char *name);

/* handlers.c: resolves and binds each probe that has not been yet. */
void bind_probes(struct translation *t);
/* usage.c: who reads and writes each variable; warns of what looks like a slip. */
void analyse_usage(struct translation *t);
/* unused.c: warns of the globals, overloads and arguments that the script cannot use. */
void warn_of_unused(struct translation *t, const definition_list *script);
/* types.c: may be run again for routines that have been added. */
void infer_types(struct translation *t);
/* display.c: adds end probes that print the globals which are written and never read. */
void display_unread_globals(struct translation *t, const definition_list *script);
/* display.c: what takes the place of a print, once stacks are known, so that those get names. */
struct node *display_stacks(struct translation *t, struct node *print);

/* fold.c */
void fold_constants(struct translation *t);
/* Returns what takes the place of the node. Both may be NULL, for no statement. */
struct node *fold_node(struct translation *t, struct node *node);
/* The number or string that a folded expression gives, whatever else it does; or NULL. */
const struct node *constant_result(const struct node *node);

/* prune.c: drops values that nothing reads, without types. True if another run may drop more. */
bool prune_unused(struct translation *t);
/* faults.c: leaves out the inlined copies whose handlers need a variable that they lack. */
void drop_faulty_copies(struct translation *t);

/* faults.c: what could not be translated and is still there is now an error. */
void report_faults(struct translation *t);

/* keepers.c: adds the sites that save registers from a function's entry. */
void add_keepers(struct translation *t);

/* entry.c: moves @entry() into entry handlers. */
void split_entry_handlers(struct translation *t);

/* guards.c: puts each site's guard in front of its handler. */
void add_guards(struct translation *t);

/* census.c: makes a handler for processes that are already running ask about the visited one. */
void redirect_existing_processes(struct translation *t);

/* stacks.c: keeps backtraces as stack values wherever the script does not look inside. */
void find_stack_values(struct translation *t);
/* stacks.c: a string, or a stack that stands for one, in another of those forms. */
struct node *convert_string(struct translation *t, struct node *node, enum value_type wanted);
/* stack_keys.c: has user stacks compared, and used as keys, by their code paths. */
void normalize_stack_keys(struct translation *t);
/* generate.c: NULL after an error. */
struct bundle *generate_bundle(struct translation *t);

/* listing.c: -l, -L and --dump-*. */
void print_listing(struct translation *t, struct source *pattern, struct buffer *to);
