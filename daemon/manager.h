/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Puts the daemon's parts together, and takes them apart. No part knows of it. */
#pragma once

#include "base/cleanup.h"
#include "base/error.h"

struct manager;

int manager_new(struct manager **ret, struct error *error);
/* Background slots go on running, for the next daemon to take over. */
void manager_free(struct manager *manager);
DEFINE_CLEANUP(struct manager *, manager_free)

/* Until SIGTERM or SIGINT. Returns 0 or a negative errno. */
int manager_run(struct manager *manager);
