/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The x86 frame-pointer unwinder reads instructions, and a kprobe overwrites some. So what it needs
 * of them is noted first. Other unwinders need nothing.
 */
#pragma once

#include <linux/list.h>

#include "runtime/stack/step_cache.h"

/*
 * Both are called under kernel_code_lock: one before the kprobe is registered, and the other a
 * grace period before self is freed or used again.
 */
#ifdef CONFIG_UNWINDER_FRAME_POINTER
struct probed_instruction {
	struct hlist_node node;
	unsigned long address;
	struct tc_step step;
};

void probed_instruction_add(struct probed_instruction *self, unsigned long address);
void probed_instruction_remove(struct probed_instruction *self);
#else
struct probed_instruction {
};

static inline void probed_instruction_add(struct probed_instruction *self, unsigned long address)
{
}

static inline void probed_instruction_remove(struct probed_instruction *self)
{
}
#endif
