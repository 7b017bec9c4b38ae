// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/hooks/tracepoint.h"

#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/tracepoint.h>

#include "kmod/hooks/assumptions.h"

static DEFINE_MUTEX(hooks_lock);
static bool was_used;

struct search {
	const char *name;
	struct tracepoint *found;
};

static void consider(struct tracepoint *tracepoint, void *arg)
{
	struct search *search = arg;

	if (strcmp(tracepoint->name, search->name) == 0)
		search->found = tracepoint;
}

struct tracepoint *tracepoint_find(const struct module *module, const char *name)
{
	struct search search = { .name = name };

	if (!module)
		for_each_kernel_tracepoint(consider, &search);
	for (u32 i = 0; module && i < module->num_tracepoints; i++)
		consider(tracepoint_ptr_deref(&module->tracepoints_ptrs[i]), &search);
	return search.found;
}

int tracepoint_hook_get(struct tracepoint_hook *hook, struct reason *why)
{
	int err = assumptions_check(hook->name, why);

	if (err)
		return err;
	mutex_lock(&hooks_lock);
	if (!hook->tracepoint)
		hook->tracepoint = tracepoint_find(NULL, hook->name);
	if (!hook->tracepoint)
		err = -ENOENT;
	else if (!hook->users)
		err = tracepoint_probe_register(hook->tracepoint, hook->callback, hook->data);
	hook->users += !err;
	was_used = true;
	mutex_unlock(&hooks_lock);
	return err ? refuse(why, err, "the tracepoint %s refused (error %d)", hook->name, err) : 0;
}

void tracepoint_hook_put(struct tracepoint_hook *hook)
{
	mutex_lock(&hooks_lock);
	if (!--hook->users)
		tracepoint_probe_unregister(hook->tracepoint, hook->callback, hook->data);
	mutex_unlock(&hooks_lock);
}

void tracepoint_hooks_exit(void)
{
	might_sleep();
	if (was_used)
		tracepoint_synchronize_unregister();
}
