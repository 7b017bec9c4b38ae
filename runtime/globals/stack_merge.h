/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "runtime/exec/context.h"

/*
 * Replaces pending stacks in globals and arrays by the resolved ones, merging elements that become
 * one. Runs like a handler on the context's lane and does a bounded piece of the work: returns
 * -EAGAIN to be called again, -EBUSY while a report has the globals, and 0 after a whole pass.
 */
int tc_program_merge_resolved_stacks(struct tc_context *context);
