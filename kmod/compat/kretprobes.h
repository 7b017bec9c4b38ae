/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A kretprobe whose memory is charged to a quota, and does not grow with the possible CPUs. */
#pragma once

#include <linux/kprobes.h>

#include "kmod/base/quota.h"

struct charged_kretprobe {
	struct kretprobe probe;
	struct tc_quota *quota;
	size_t charged;
	struct hlist_node hotplug_node;
};

/* Both may sleep. The probe is disabled, and has all but its maxactive; the quota is set. */
int charged_kretprobe_register(struct charged_kretprobe *self, u32 calls, struct reason *why);
void charged_kretprobes_unregister(struct kretprobe **probes, u32 count);
