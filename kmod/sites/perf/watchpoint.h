/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "runtime/abi/site.h"

u64 watched_address(const struct tc_watch_settings *settings);
