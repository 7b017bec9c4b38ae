// SPDX-License-Identifier: GPL-2.0-or-later
/* Tracepoints of the kernel and of modules, with their raw arguments. */
#include <linux/tracepoint.h>

#include "kmod/arch/arch.h"
#include "kmod/hooks/assumptions.h"
#include "kmod/hooks/tracepoint.h"
#include "kmod/maps/kernel_code.h"
#include "kmod/slot/hit.h"
#include "runtime/load/program.h"

struct tracepoint_site {
	struct site site;
	struct tracepoint *tracepoint;
	bool takes_stacks;
};

/*
 * A tracepoint calls back with its own prototype. These take as many words as come in registers, or
 * as any has; the surplus is junk that trace_argument() does not give out.
 */
#define ARGUMENTS_IN_REGISTERS 5

static __always_inline void fire(const struct site *site, u64 *arguments)
{
	struct origin origin;
	const struct hit hit = { .words = arguments, .origin = &origin };

	note_origin(&origin.pc, &origin.sp, &origin.fp);
	hit_site(site, &hit);
}

static noinline void fire_with_few(void *site, u64 a, u64 b, u64 c, u64 d, u64 e)
{
	u64 arguments[ARGUMENTS_IN_REGISTERS] = { a, b, c, d, e };

	fire(site, arguments);
}

/* What a hit on the fast path points to. On the stack it would have to be cleared and guarded. */
struct firing {
	u64 arguments[ARGUMENTS_IN_REGISTERS];
	struct origin origin;
};

static DEFINE_PER_CPU(struct firing, firings);

/* Returns false if the hit needs the slow path. */
static __always_inline bool fire_fast(bool irqs_were_on, struct site *site, u64 a, u64 b, u64 c,
				      u64 d, u64 e)
{
	struct tc_context *context;
	struct firing *firing;

	if (!hit_may_be_fast() || !hit_begin_fast(site, irqs_were_on, &context))
		return false;
	firing = raw_cpu_ptr(&firings);
	firing->arguments[0] = a;
	firing->arguments[1] = b;
	firing->arguments[2] = c;
	firing->arguments[3] = d;
	firing->arguments[4] = e;
	*hit_of(context) = (struct hit){ .words = firing->arguments };
	if (container_of(site, struct tracepoint_site, site)->takes_stacks) {
		note_origin(&firing->origin.pc, &firing->origin.sp, &firing->origin.fp);
		hit_of(context)->origin = &firing->origin;
	}
	hit_end_fast(context, site, irqs_were_on);
	return true;
}

static void fired_with_few(void *site, u64 a, u64 b, u64 c, u64 d, u64 e)
{
	if (likely(!raw_irqs_disabled())) {
		raw_local_irq_disable();
		if (likely(fire_fast(true, site, a, b, c, d, e))) {
			raw_local_irq_enable();
			return;
		}
		raw_local_irq_enable();
	} else if (likely(fire_fast(false, site, a, b, c, d, e))) {
		return;
	}
	fire_with_few(site, a, b, c, d, e);
}

static void fired_with_many(void *site, u64 a, u64 b, u64 c, u64 d, u64 e, u64 f, u64 g, u64 h,
			    u64 i, u64 j, u64 k, u64 l)
{
	u64 arguments[TC_MAX_TRACE_ARGUMENTS] = { a, b, c, d, e, f, g, h, i, j, k, l };

	fire(site, arguments);
}

static void *callback_of(const struct site *site)
{
	return site->count <= ARGUMENTS_IN_REGISTERS ? (void *)fired_with_few :
						       (void *)fired_with_many;
}

static struct tracepoint_site *tracepoint_site_of(struct site *site)
{
	return container_of(site, struct tracepoint_site, site);
}

static int init(struct site *site, const struct tc_site_spec *spec, struct reason *why)
{
	struct module *module = site->code->module;

	if (site->count > TC_MAX_TRACE_ARGUMENTS)
		return refuse(why, -E2BIG, "%s: a tracepoint has at most %u arguments",
			      site->texts[TC_TEXT_POINT], TC_MAX_TRACE_ARGUMENTS);

	site->trace_arguments = site->count;
	tracepoint_site_of(site)->takes_stacks =
		tc_program_needs(site->slot->program) & TC_NEED_KERNEL_STACKS;
	if (module || site->code->mapped.kind == TC_MAPPED_OBJECT_IS_KERNEL)
		tracepoint_site_of(site)->tracepoint =
			tracepoint_find(module, site->texts[TC_TEXT_FUNCTION]);
	if (!tracepoint_site_of(site)->tracepoint)
		return refuse(why, -ENOENT, "%s: %s has no such tracepoint",
			      site->texts[TC_TEXT_POINT], site->code->mapped.path);
	if (strcmp(site->texts[TC_TEXT_FUNCTION], "sys_enter") == 0)
		site->system_call = SYSTEM_CALL_ENTRY;
	else if (strcmp(site->texts[TC_TEXT_FUNCTION], "sys_exit") == 0)
		site->system_call = SYSTEM_CALL_EXIT;
	return site->system_call ? assumptions_check(site->texts[TC_TEXT_FUNCTION], why) : 0;
}

static int arm(struct site *site, struct reason *why)
{
	int err = tracepoint_probe_register(tracepoint_site_of(site)->tracepoint, callback_of(site),
					    site);

	if (err)
		return refuse(why, err, "%s: the tracepoint refused (error %d)",
			      site->texts[TC_TEXT_POINT], err);
	return 0;
}

static void disarm(struct site *site)
{
	tracepoint_probe_unregister(tracepoint_site_of(site)->tracepoint, callback_of(site), site);
}

static void finish_disarming(void)
{
	tracepoint_synchronize_unregister();
}

DEFINE_SITE_KIND(tracepoint) = {
	.size = sizeof(struct tracepoint_site),
	.in_kernel_code = true,
	.trap_ns = 10,
	.init = init,
	.arm = arm,
	.disarm = disarm,
	.finish_disarming = finish_disarming,
};
