/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The back end of pool.h and trampoline.h for kernels without HAVE_KRETPROBE_TASK_LIST. */
#pragma once

#include <linux/kprobes.h>

#include "kmod/base/reason.h"

struct kretprobe_pool;

/* Both may sleep. */
int hashed_set_up(struct kretprobe_pool *self, u32 calls, struct reason *why);
void hashed_unregister(struct kretprobe **probes, u32 count);

bool hashed_hook(struct kretprobe *probe, struct pt_regs *regs);
bool hashed_is_hooking(void);

/* An RCU reader. 0 if none of our pools has hooked that call. */
u64 hashed_true_return(const struct task_struct *task, u64 call);
