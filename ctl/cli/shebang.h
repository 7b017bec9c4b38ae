/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "base/arena.h"

/*
 * The kernel passes all that follows the interpreter on a script's "#!" line as one argument. If
 * that is how the program was called, this splits the argument into words.
 */
void shebang_split(struct arena *arena, int *argc, char ***argv);
