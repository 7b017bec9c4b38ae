/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the kernel's instructions say about its frames. Any context, under RCU. */
#pragma once

#include "runtime/stack/x86_scan.h"

/* As tc_x86_scan(), which sees through our own kprobes here. */
struct tc_step frame_pointer_step_at(u64 pc, bool *ret_is_guess);

/* Whether this return address follows one of the few calls that are made without a frame. */
bool may_return_to_no_frame(u64 address);
