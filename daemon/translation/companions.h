/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Has a trace's companion module built, loaded and in the end unloaded. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

struct trace;
struct trace_set;

/* Each copies the bytes: the translator's description of the code, or a module out of a bundle. */
void companion_set_source(struct trace *trace, const void *embedded_c, size_t size);
void companion_set_module(struct trace *trace, const char *name, const void *module, size_t size);

/* True if it is loaded, or there is none. Otherwise the trace is woken, or fails. */
bool companion_is_ready(struct trace *trace);
/* Gives it to the trace's new slot. */
int companion_give_to_slot(struct trace *trace, struct error *error);
/* The trace will not get that far. */
void companion_cancel(struct trace *trace);

/* After a trace has ended. Does nothing, and starts no service, unless one is loaded. */
void companions_unload_unused(struct trace_set *set);
/* At the daemon's exit. */
void companions_release(struct trace_set *set);
