// SPDX-License-Identifier: GPL-2.0-or-later
/* Any instruction of kernel code. Changes are made under kernel_code_lock. */
#include <linux/kprobes.h>

#include "kmod/maps/kernel_code.h"
#include "kmod/sites/kernel/function.h"
#include "kmod/sites/kernel/kprobe_switch.h"
#include "kmod/slot/back_edge.h"
#include "kmod/slot/hit.h"
#include "kmod/unwind/probed_instruction.h"

struct kprobe_site {
	struct site site;
	struct kprobe probe;
	struct kprobe_user user;
	struct probed_instruction instruction;
	struct tc_instruction_settings settings;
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

	if (self->settings.role == TC_INSTRUCTION_BACK_EDGE)
		back_edge_reached(&self->site, &self->settings, regs);
	if (!instruction_is_hit(&self->site, &self->settings, regs))
		return 0;

	/* The breakpoint has moved it past the instruction's first byte. */
	instruction_pointer_set(regs, self->site.address);
	hit_site(&self->site, &hit);
	instruction_pointer_set(regs, ip);
	return 0;
}

static int init(struct site *site, const struct tc_site_spec *spec, struct reason *why)
{
	const struct tc_instruction_settings *settings = &spec->settings.instruction;

	if (settings->role > TC_INSTRUCTION_BACK_EDGE)
		return refuse(why, -EINVAL, "%s: there is no role %u", site->texts[TC_TEXT_POINT],
			      settings->role);
	container_of(site, struct kprobe_site, site)->settings = *settings;
	return 0;
}

static int add_kprobe(struct site *site, struct kprobe *probe, struct reason *why)
{
	int err;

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

static int arm(struct site *site, struct reason *why)
{
	struct kprobe_site *self = container_of(site, struct kprobe_site, site);
	int err = kprobe_switch_watch(&self->user, site, why);

	if (err)
		return err;
	self->missed = 0;
	probed_instruction_add(&self->instruction, site->address);
	err = add_kprobe(site, &self->probe, why);
	if (err) {
		probed_instruction_remove(&self->instruction);
		kprobe_switch_unwatch(&self->user);
		synchronize_rcu();
	}
	return err;
}

static void finish_disarming(void)
{
	lockdep_assert_held(&kernel_code_lock);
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
	struct kprobe_site *self = container_of(site, struct kprobe_site, site);

	probed_instruction_remove(&self->instruction);
	kprobe_switch_unwatch(&self->user);
	if (kprobe_ftrace(&self->probe))
		ftrace_unhold();
	leaving[leaving_count++] = &self->probe;
	if (leaving_count == ARRAY_SIZE(leaving))
		finish_disarming();
}

DEFINE_SITE_KIND(kprobe) = {
	.size = sizeof(struct kprobe_site),
	.other_memory = 512, /* the copy of the instruction, and an optimised probe with its code */
	.in_kernel_code = true,
	.has_address = true,
	.trap_ns = 300,
	.init = init,
	.arm = arm,
	.disarm = disarm,
	.take_missed = take_missed,
	.finish_disarming = finish_disarming,
};
