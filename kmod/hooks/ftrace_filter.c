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
	ftrace_ops_free_filter(&ops);
	return err;
}

static unsigned long sentinel_site(const struct ftrace_filter *filter)
{
	return ftrace_site_of((unsigned long)filter->sentinel);
}

static int filter_register(struct ftrace_filter *filter)
{
	int err = ftrace_set_filter_ip(&filter->sites.ops, sentinel_site(filter), false, true);

	if (!err)
		err = register_ftrace_function(&filter->sites.ops);
	filter->is_registered = !err;
	return err;
}

/* The sysctl looks for the flag under ftrace's lock, which trying a site takes too. */
static int make_permanent(struct ftrace_filter *filter)
{
	unsigned long sentinel = sentinel_site(filter);
	int err;

	filter->sites.ops.flags |= FTRACE_OPS_FL_PERMANENT;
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
		filter->sites.ops.flags &= ~FTRACE_OPS_FL_PERMANENT;
}

int ftrace_filter_add(struct ftrace_filter *filter, unsigned long *sites, u32 count)
{
	int err = ftrace_filter_hold(filter, count);

	if (err)
		return err;
	err = ftrace_sites_add(&filter->sites, sites, count);
	if (err) {
		ftrace_filter_flush(filter);
		ftrace_filter_unhold(filter, count);
	}
	return err;
}

/* Only memory can be lacking. A site that stays calls a callback that finds nothing to do. */
static void check_removal(int err)
{
	if (err)
		pr_warn("tracectl: some functions stay instrumented (error %d)\n", err);
}

void ftrace_filter_remove(struct ftrace_filter *filter, unsigned long *sites, u32 count)
{
	might_sleep();
	check_removal(ftrace_sites_remove(&filter->sites, sites, count));
	ftrace_filter_unhold(filter, count);
}

void ftrace_filter_flush(struct ftrace_filter *filter)
{
	might_sleep();
	check_removal(ftrace_sites_flush(&filter->sites, sentinel_site(filter)));
}

void ftrace_filter_release(struct ftrace_filter *filter)
{
	ftrace_filter_flush(filter);
	if (filter->is_registered)
		unregister_ftrace_function(&filter->sites.ops);
	ftrace_ops_free_filter(&filter->sites.ops);
}
