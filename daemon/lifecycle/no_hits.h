/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An empty result looks like an answer, so a trace that has had no hit says so, and likely why. */
#pragma once

#include "daemon/trace/trace.h"

/* For a trace that has ended well, before its slot is removed. */
void trace_warn_if_no_hits(struct trace *trace);
