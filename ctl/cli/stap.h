/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the program does only under SystemTap's names. */
#pragma once

#include "ctl/cli/options.h"

/* stap.c */

/* Puts the words of $SYSTEMTAP_DIR/rc after the first one. */
void stap_add_rc_options(struct arena *arena, int *argc, char ***argv);
/* --example: makes the script's path that of the example of that name. */
int stap_find_example(struct attach_options *options, struct error *error);
void stap_print_version(void);

/* staprun.c and stap_merge.c: whole programs, which return an exit status. */

int staprun_main(int argc, char **argv);
int stap_merge_main(int argc, char **argv);
