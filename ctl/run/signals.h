/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Ctrl-C, termination and the end of children, as seen from the main loop. */
#pragma once

#include "runtime/platform.h"

/*
 * From here on, SIGINT, SIGTERM and SIGHUP ask for an orderly stop, and SIGPIPE does nothing. If
 * one of them comes again a second or more later, the program exits at once.
 */
void signals_catch(void);
bool signals_want_stop(void);
/* Whether SIGUSR2 has asked for the next output file since the last call. */
bool signals_take_switch(void);
/* Polls readable once a stop has been asked for. */
int signals_stop_fd(void);

/*
 * Sleeps until fd (unless it is -1) has input, a child has ended, a stop is asked for, or the
 * deadline (CLOCK_MONOTONIC; U64_MAX for none) has come. No signal since the last call is missed.
 */
void signals_wait(int fd, u64 deadline_ns);
