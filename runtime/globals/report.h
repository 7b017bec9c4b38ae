/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What may take long beside other handlers: preemptible handlers, and dumps. */
#pragma once

#include "runtime/globals/lock.h"

/* Takes the set's locks, as tc_lock_rest() does. The report lane can then be suspended. */
enum tc_result tc_report_begin(struct tc_lane *lane, const struct tc_lock_set *set);
/* If the lane has failed with TC_FAILURE_SUSPEND, clears that and leaves an overlay. */
void tc_report_unlock(struct tc_lane *lane, const struct tc_lock_set *set);

/* The entry of a preemptible handler. The argument is its tc_routine. */
unsigned int tc_run_preemptible(const void *context, const void *argument);
