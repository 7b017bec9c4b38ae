/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A dump as part of a larger set of metrics. */
#pragma once

#include "lib/dump/dump.h"

/*
 * Adds its exposition, and the max_entries highest entries of each global. Returns how many lines
 * and entries are left out. The trace's name outlives the metrics.
 */
u64 dump_add_metrics(struct dump *dump, size_t max_entries, struct metrics *to);
