/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The stacks of the hit that is running. */
#pragma once

#include "runtime/exec/context.h"

/* Both return NULL if there is no memory for it. */
struct tc_stack *take_kernel_stack(struct tc_context *context);
struct tc_stack *take_user_stack(struct tc_context *context);
