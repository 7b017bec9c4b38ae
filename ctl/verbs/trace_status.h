/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What `list`, `status` and `doctor` make of a trace's dictionary (ListTraces in bus_api.h). */
#pragma once

#include "ctl/verbs/display.h"

/* Its State, or "sampled" or "disarmed" while it is over its CPU budget. */
const char *trace_state_word(json_object *trace);
const char *trace_mode_word(json_object *trace);
enum health trace_health(json_object *trace);
/* Events, for any cause. */
unsigned long long trace_total_lost(json_object *trace);
/* "output buffer full: 0, re-entry: 0..."; to be freed. */
char *trace_loss_causes(json_object *trace);
