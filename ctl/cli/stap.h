/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the program does only when it is called as stap. */
#pragma once

#include "ctl/cli/options.h"

/* Puts the words of $SYSTEMTAP_DIR/rc after the first one. */
void stap_add_rc_options(struct arena *arena, int *argc, char ***argv);
/* --example: makes the script's path that of the example of that name. */
int stap_find_example(struct attach_options *options, struct error *error);
void stap_print_version(void);
