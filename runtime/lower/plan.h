/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What follows from a verified image's code: frames, nesting, each handler's locks and its cost. */
#pragma once

#include "runtime/globals/lock.h"

/* Where a slot lies in its function's frame. */
u32 tc_slot_offset(const struct tc_program *program, const struct tc_function *function, u32 slot);

/* The variable that the instruction uses, and how. The access is 0 if it needs no lock. */
struct tc_use tc_insn_use(const struct tc_program *program, const struct tc_insn *insn);
/* Whether it writes records. */
bool tc_insn_prints(const struct tc_insn *insn);

/*
 * May sleep. Needs the variables. Fills in the routines but for their entries, and the program's
 * frames_size and max_nesting. Returns 0 or a negative errno.
 */
int tc_plan(struct tc_program *program);
