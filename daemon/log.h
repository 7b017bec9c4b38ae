/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The daemon's way to the journal; not for workers. Unlike sd_journal_send() it does not wait for
 * ever, so a journald that hangs stops no trace.
 */
#pragma once

#include <syslog.h>

#include "daemon/output/entry.h"

/* The daemon's own messages. They may quote foreign text, which stays inside MESSAGE. */
PRINTF_LIKE(2, 3) void log_message(int priority, const char *format, ...);
#define log_error(...) log_message(LOG_ERR, __VA_ARGS__)
#define log_warning(...) log_message(LOG_WARNING, __VA_ARGS__)
#define log_info(...) log_message(LOG_INFO, __VA_ARGS__)

/* Sends the entry and releases it. */
void log_entry(struct entry *entry);

/* For journal_config.send. What is lost is counted, and reported once entries get through. */
int log_send(void *unused, const struct iovec *fields, int count);
