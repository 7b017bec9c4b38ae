// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/module.h>

#include "kmod/base/atomic_alloc.h"
#include "kmod/base/quota.h"
#include "kmod/base/threaded_irq_work.h"
#include "kmod/base/workqueues.h"
#include "kmod/builtins/actions.h"
#include "kmod/control/device.h"
#include "kmod/control/netlink.h"
#include "kmod/hooks/kretprobe/trampoline.h"
#include "kmod/hooks/online_cpus.h"
#include "kmod/hooks/tracepoint.h"
#include "kmod/lifecycle/create.h"
#include "kmod/lifecycle/exec_watch.h"
#include "kmod/lifecycle/table.h"
#include "kmod/maps/kernel_code.h"
#include "kmod/maps/mapped_object.h"
#include "kmod/maps/object.h"
#include "kmod/maps/process_maps.h"
#include "kmod/sites/kernel/function.h"
#include "kmod/sites/perf/cpu_events.h"
#include "kmod/sites/safety.h"
#include "kmod/sites/timer.h"
#include "kmod/sites/user/copied_code.h"
#include "kmod/task/page_cache.h"
#include "kmod/task/user_memory.h"

/* For packages: modinfo tells the installed module's, and sysfs the loaded one's. */
static unsigned int protocol = TC_PROTOCOL_VERSION;
module_param(protocol, uint, 0444);
MODULE_PARM_DESC(protocol, "The version of the interface to tracectld");
MODULE_INFO(protocol, __stringify(TC_PROTOCOL_VERSION));

/* Set up in this order, and taken down in reverse. Either function may be NULL. */
static const struct {
	int (*init)(void);
	void (*exit)(void);
} parts[] = {
	{ quota_init },
	{ workqueues_init, workqueues_exit },
	{ irq_thread_init, irq_thread_exit },
	{ atomic_alloc_init, atomic_alloc_exit },
	{ online_cpus_init, online_cpus_exit },
	{ kretprobe_trampoline_init },

	{ NULL, objects_exit },
	{ NULL, mapped_objects_exit },
	{ kernel_code_init, kernel_code_exit },
	{ slots_follow_modules },
	{ module_watch_start, module_watch_stop },
	{ NULL, process_maps_exit },

	{ user_memory_init },
	{ page_cache_init, page_cache_exit },
	{ actions_init, actions_exit },

	{ NULL, site_checks_exit },
	{ cpu_events_init, cpu_events_exit },
	{ timer_sites_init, timer_sites_exit },
	{ function_sites_init, function_sites_exit },
	{ NULL, user_traps_exit },

	{ NULL, tracepoint_hooks_exit },
	{ NULL, exec_watches_exit },
	/*
	 * Every slot has been removed, since each holds the module, but some may still be stopping.
	 */
	{ NULL, slots_wait_for_all },

	{ device_init, device_exit },
	{ netlink_init, netlink_exit },
};

static void exit_parts(size_t count)
{
	while (count--)
		if (parts[count].exit)
			parts[count].exit();
}

static int __init tracectl_init(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		int err = parts[i].init ? parts[i].init() : 0;

		if (err) {
			exit_parts(i);
			return err;
		}
	}
	return 0;
}

static void __exit tracectl_exit(void)
{
	exit_parts(ARRAY_SIZE(parts));
}

module_init(tracectl_init);
module_exit(tracectl_exit);

MODULE_DESCRIPTION("Probes, unwinder and symbol tables for tracectl");
MODULE_LICENSE("GPL");
