/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Deleting a large array only detaches its elements and tables. They are freed later, a few at a
 * time: by the host, or by whoever runs out of memory first.
 */
#pragma once

#include "runtime/exec/state.h"

/* Under the array's exclusive lock. Leaves it with no elements and no tables. Cannot fail. */
void tc_array_discard(struct tc_lane *lane, struct tc_variable *array);

/* On any lane. Frees a bounded amount. Returns false if there was none, or none to be had now. */
bool tc_reap(struct tc_context *context);
