/* SPDX-License-Identifier: GPL-2.0-or-later */
/* `tracectl check --config`: all that a reload does short of arming, with no daemon. */
#pragma once

#include "ctl/cli/options.h"

/* The operands are configs; with none, those in traces.d. Returns the exit status. */
int check_config(const struct attach_options *options);
