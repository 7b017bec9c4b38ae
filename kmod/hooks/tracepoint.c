// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/hooks/tracepoint.h"

#include <linux/mutex.h>
#include <linux/tracepoint.h>

static DEFINE_MUTEX(hooks_lock);
static bool was_used;

static void consider(struct tracepoint *tracepoint, void *arg)
{
	struct tracepoint_hook *hook = arg;

	if (strcmp(tracepoint->name, hook->name) == 0)
		hook->tracepoint = tracepoint;
}

int tracepoint_hook_get(struct tracepoint_hook *hook, struct reason *why)
{
	int err = 0;

	mutex_lock(&hooks_lock);
	if (!hook->tracepoint)
		for_each_kernel_tracepoint(consider, hook);
	if (!hook->tracepoint)
		err = -ENOENT;
	else if (!hook->users)
		err = tracepoint_probe_register(hook->tracepoint, hook->callback, NULL);
	hook->users += !err;
	was_used = true;
	mutex_unlock(&hooks_lock);
	return err ? refuse(why, err, "the tracepoint %s refused (error %d)", hook->name, err) : 0;
}

void tracepoint_hook_put(struct tracepoint_hook *hook)
{
	mutex_lock(&hooks_lock);
	if (!--hook->users)
		tracepoint_probe_unregister(hook->tracepoint, hook->callback, NULL);
	mutex_unlock(&hooks_lock);
}

void tracepoint_hooks_exit(void)
{
	if (was_used)
		tracepoint_synchronize_unregister();
}
