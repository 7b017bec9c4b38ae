// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/hooks/ftrace_filter.h"

#include "kmod/arch/arch.h"

int ftrace_filter_try_site(unsigned long site)
{
	struct ftrace_ops ops = {};
	/*
	 * ftrace takes a function's first byte to mean any site that lies before the next symbol.
	 */
	int err = ftrace_set_filter_ip(&ops, site + 1, false, true);

	might_sleep();
	ftrace_free_filter(&ops);
	return err;
}

static int filter_register(struct ftrace_filter *filter)
{
	int err = ftrace_set_filter_ip(&filter->ops, (unsigned long)filter->sentinel, false, true);

	if (!err)
		err = register_ftrace_function(&filter->ops);
	filter->is_registered = !err;
	return err;
}

/* The sysctl looks for the flag under ftrace's lock, which trying a site takes too. */
static int make_permanent(struct ftrace_filter *filter)
{
	unsigned long sentinel = ftrace_site_of((unsigned long)filter->sentinel);
	int err;

	filter->ops.flags |= FTRACE_OPS_FL_PERMANENT;
	err = filter->is_registered ? ftrace_filter_try_site(sentinel) : filter_register(filter);
	return err ?: ftrace_site_is_nop(sentinel) ? -EBUSY : 0;
}

int ftrace_filter_hold(struct ftrace_filter *filter, u32 count)
{
	int err = filter->holds ? 0 : make_permanent(filter);

	might_sleep();
	filter->holds += count;
	if (err)
		ftrace_filter_unhold(filter, count);
	return err;
}

void ftrace_filter_unhold(struct ftrace_filter *filter, u32 count)
{
	filter->holds -= count;
	if (!filter->holds)
		filter->ops.flags &= ~FTRACE_OPS_FL_PERMANENT;
}

int ftrace_filter_add(struct ftrace_filter *filter, unsigned long *sites, u32 count)
{
	int err = ftrace_filter_hold(filter, count);

	if (err)
		return err;
	err = ftrace_set_filter_ips(&filter->ops, sites, count, false, false);
	if (err)
		ftrace_filter_unhold(filter, count);
	return err;
}

void ftrace_filter_remove(struct ftrace_filter *filter, unsigned long *sites, u32 count)
{
	might_sleep();
	/*
	 * Only memory can be lacking. A site that stays calls a callback that finds nothing to do.
	 */
	int err = ftrace_set_filter_ips(&filter->ops, sites, count, true, false);

	if (err)
		pr_warn("tracectl: %u functions stay instrumented (error %d)\n", count, err);
	ftrace_filter_unhold(filter, count);
}

void ftrace_filter_release(struct ftrace_filter *filter)
{
	might_sleep();
	if (filter->is_registered)
		unregister_ftrace_function(&filter->ops);
	ftrace_free_filter(&filter->ops);
}
