/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * In an upgrade from the first release, the old daemon saves its traces for the swap, and this one
 * arms them again. Those files are the only state of that release that is read.
 */
#pragma once

#include "daemon/trace/metadata.h"
#include "lib/module/saved_trace.h"

/* False unless that release wrote it. The result has no slot state. */
bool upgrade_read_saved_trace(struct arena *arena, const struct saved_trace *saved,
			      struct trace_metadata *ret);
