/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The memory of a program's lanes; program.h has the rest. */
#pragma once

#include "runtime/exec/state.h"

#define TC_CACHE_LINE 64

/* May sleep. Needs the plan. Makes the report and control lanes. */
int tc_lanes_init(struct tc_program *program);
void tc_lanes_release(struct tc_program *program);
