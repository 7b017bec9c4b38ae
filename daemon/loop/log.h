/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The daemon's own journal entries. They may quote untrusted text, which stays inside MESSAGE.
 * Logging never waits for journald.
 */
#pragma once

#include <syslog.h>
#include <systemd/sd-event.h>

#include "lib/output/journal_entry.h"
#include "lib/output/journal_sink.h"

PRINTF_LIKE(2, 3) void log_message(int priority, const char *format, ...);
#define log_error(...) log_message(LOG_ERR, __VA_ARGS__)
#define log_warning(...) log_message(LOG_WARNING, __VA_ARGS__)
#define log_info(...) log_message(LOG_INFO, __VA_ARGS__)

/* An entry about a trace. fields, if not NULL, holds more of them (entry.h), and is released. */
void log_about_trace(const char *name, int priority, const char *id, const char *message,
		     struct buffer *fields);

/* Has what journald did not take sent later from this loop; with NULL, gives it a last moment. */
void log_set_loop(sd_event *event);
/* For the entries of traces that have ended. */
struct journal_writer *log_writer(void);
/* Sends what is queued, or sees to it that it will be. */
void log_flush(void);
/* How many of these entries have been lost. */
u64 log_lost(void);
