/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * While /sys/kernel/debug/kprobes/enabled is 0, kprobes can be registered and never fire. Nothing
 * that is exported tells, so a kprobe on a function of our own is tried.
 */
#pragma once

#include "kmod/slot/site.h"

struct kprobe_user {
	const struct site *site;
	struct list_head node;
};

/*
 * Both under kernel_code_lock. The first refuses while kprobes are off; between the two, the site's
 * trace is warned if they go off.
 */
int kprobe_switch_watch(struct kprobe_user *user, const struct site *site, struct reason *why);
void kprobe_switch_unwatch(struct kprobe_user *user);
