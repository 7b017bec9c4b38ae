/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The rest of pass 2, which checks and simplifies the bound program. translate.c has the order.
 * Each step reports what is wrong and carries on if it can.
 */
#pragma once

#include "translator/script/ir/program.h"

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

/* constants.c */
void fold_constants(struct translation *t);

/* prune.c: drops values that nothing reads, without types. True if another run may drop more. */
bool prune_unused(struct translation *t);
/* deferred_errors.c: leaves out inlined copies that lack a variable which their handler reads. */
void drop_unreadable_copies(struct translation *t);

/* deferred_errors.c: what could not be translated and is still there is now an error. */
void report_deferred_errors(struct translation *t);
