// SPDX-License-Identifier: GPL-2.0-or-later
/* Tracepoints of the kernel and of modules, with their raw arguments. */
#include <linux/tracepoint.h>

#include "kmod/kernel_code.h"
#include "kmod/sites/kinds.h"
#include "kmod/arch.h"

struct tracepoint_site {
	struct site site;
	struct tracepoint *tracepoint;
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

static void fired_with_few(void *site, u64 a, u64 b, u64 c, u64 d, u64 e)
{
	u64 arguments[ARGUMENTS_IN_REGISTERS] = { a, b, c, d, e };

	fire(site, arguments);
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

static void consider(struct tracepoint *tracepoint, void *site)
{
	struct tracepoint_site *self = tracepoint_site_of(site);

	if (strcmp(tracepoint->name, self->site.texts[TC_TEXT_FUNCTION]) == 0)
		self->tracepoint = tracepoint;
}

static int init(struct site *site, const struct tc_site_spec *spec, struct reason *why)
{
	struct module *module = site->place->module;

	if (site->count > TC_MAX_TRACE_ARGUMENTS)
		return refuse(why, -E2BIG, "%s: a tracepoint has at most %u arguments",
			      site->texts[TC_TEXT_POINT], TC_MAX_TRACE_ARGUMENTS);

	if (site->place->place.kind == TC_PLACE_IS_KERNEL)
		for_each_kernel_tracepoint(consider, site);
	for (u32 i = 0; module && i < module->num_tracepoints; i++)
		consider(tracepoint_ptr_deref(&module->tracepoints_ptrs[i]), site);

	if (!tracepoint_site_of(site)->tracepoint)
		return refuse(why, -ENOENT, "%s: %s has no such tracepoint",
			      site->texts[TC_TEXT_POINT], site->place->place.path);
	return 0;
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

const struct site_kind tracepoint_site_kind = {
	.size = sizeof(struct tracepoint_site),
	.in_kernel_code = true,
	.init = init,
	.arm = arm,
	.disarm = disarm,
	.finish_disarming = finish_disarming,
};
