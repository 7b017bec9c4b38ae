// SPDX-License-Identifier: GPL-2.0-or-later
/* Any instruction of kernel code. Changes are made under kernel_code_lock. */
#include <linux/kprobes.h>

#include "kmod/sites/kinds.h"

struct kprobe_site {
	struct site site;
	struct kprobe probe;
	unsigned long missed; /* as much of the probe's count as has been taken */
};

/* Each unregister_kprobes() waits for a grace period, so they go in groups. */
static struct kprobe *leaving[256];
static u32 leaving_count;

static int instruction_reached(struct kprobe *probe, struct pt_regs *regs)
{
	struct kprobe_site *self = container_of(probe, struct kprobe_site, probe);
	unsigned long ip = instruction_pointer(regs);
	const struct hit hit = { .regs = regs };

	/* The breakpoint has moved it past the instruction's first byte. */
	instruction_pointer_set(regs, self->site.address);
	hit_site(&self->site, &hit);
	instruction_pointer_set(regs, ip);
	return 0;
}

static int arm(struct site *site, struct reason *why)
{
	struct kprobe *probe = &container_of(site, struct kprobe_site, site)->probe;
	int err;

	container_of(site, struct kprobe_site, site)->missed = 0;
	*probe = (struct kprobe){ .addr = (kprobe_opcode_t *)site->address,
				  .pre_handler = instruction_reached };
	err = register_kprobe(probe);
	if (err)
		return refuse(why, err, "%s: the kprobe failed (error %d)",
			      site->texts[TC_TEXT_POINT], err);
	err = kprobe_ftrace(probe) ? ftrace_hold(site, why) : 0;
	if (err)
		unregister_kprobe(probe);
	return err;
}

static void finish_disarming(void)
{
	unregister_kprobes(leaving, leaving_count);
	leaving_count = 0;
}

static u64 take_missed(struct site *site)
{
	struct kprobe_site *self = container_of(site, struct kprobe_site, site);
	unsigned long before = self->missed;

	self->missed = READ_ONCE(self->probe.nmissed);
	return self->missed - before;
}

static void disarm(struct site *site)
{
	struct kprobe *probe = &container_of(site, struct kprobe_site, site)->probe;

	if (kprobe_ftrace(probe))
		ftrace_unhold();
	leaving[leaving_count++] = probe;
	if (leaving_count == ARRAY_SIZE(leaving))
		finish_disarming();
}

const struct site_kind kprobe_site_kind = {
	.size = sizeof(struct kprobe_site),
	.other_memory = 512, /* the copy of the instruction, and an optimised probe with its code */
	.in_kernel_code = true,
	.has_address = true,
	.trap_ns = 300,
	.arm = arm,
	.disarm = disarm,
	.take_missed = take_missed,
	.finish_disarming = finish_disarming,
};
