/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Feeds stdin to a script's input probes, which are procfs files; see tapset/input.stp. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

bool input_is_wanted(const char *trace);

/* Returns the pid of the child that does it, or 0 if there is none. */
pid_t input_start(const char *trace);
/* Accepts 0. The terminal is as it was when this returns. */
void input_stop(pid_t feeder);
