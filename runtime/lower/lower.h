/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From verified and planned bytecode to native code. */
#pragma once

#include "runtime/exec/state.h"

/* May sleep. Fills in the program's pieces and its handlers' entries. */
int tc_lower(struct tc_program *program);
