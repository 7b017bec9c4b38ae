/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A trace's limits on memory and CPU time, as the module takes them. */
#pragma once

#include "daemon/trace/trace.h"

/* Sets the size of the rings, and the limit that MemoryMax= gives. */
int budget_share_memory(const struct trace_spec *spec, struct tc_slot_config *config,
			struct error *error);
/* Gives a new slot its CPU budget and its scope. */
int budget_confine(const struct trace *trace, struct error *error);
