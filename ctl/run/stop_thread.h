/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A thread that has the daemon stop a trace at Ctrl-C, or when the command of -c ends. The main
 * thread does the same, but may be stuck writing to a pipe or a terminal that takes nothing.
 */
#pragma once

#include <sys/types.h>

/* After signals_catch(). target is the process of -c, or 0. The thread lasts until exit(). */
void stop_thread_start(const char *trace_name, pid_t target);
