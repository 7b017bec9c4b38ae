/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "runtime/stack/step_cache.h"

/* Any context. The step that ORC takes from a frame for which it is known to have an entry. */
struct tc_step orc_step_of(const struct tc_frame *frame);
