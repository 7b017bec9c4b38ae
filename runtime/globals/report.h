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

/* The rest are for the host. */

/* Whether it belongs on the report lane. */
bool tc_handler_is_preemptible(const struct tc_native *handler);
/* What it needs, with all that it calls: enum tc_need. Only for one that is preemptible. */
u32 tc_handler_needs(const struct tc_native *handler);
/*
 * After TC_RESULT_SUSPENDED, and before the report lane is used for anything else: runs the rest of
 * the handler. The caller is a thread, and has occupied a CPU as for a hit.
 */
enum tc_result tc_handler_resume(struct tc_context *context);
