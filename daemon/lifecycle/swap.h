/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A swap of the module ends every slot. Traces from config files come back from those files. The
 * other background traces are saved first, and the next reload translates and arms them again.
 */
#pragma once

#include "daemon/trace/trace_set.h"

/* Saves all of them, or none. */
int swap_save_traces(struct trace_set *set, struct error *error);
/* Launches those that were saved, and removes their files. Failures are logged. */
void swap_restore_traces(struct trace_set *set);
