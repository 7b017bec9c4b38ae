// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/module.h>

#include "kmod/builtins/actions.h"
#include "kmod/control/device.h"
#include "kmod/lifecycle/exec_watch.h"
#include "kmod/maps/kernel_code.h"
#include "kmod/base/workqueues.h"
#include "kmod/control/netlink.h"
#include "kmod/maps/object.h"
#include "kmod/task/page_cache.h"
#include "kmod/maps/mapped_object.h"
#include "kmod/maps/process_maps.h"
#include "kmod/sites/perf/cpu_events.h"
#include "kmod/sites/kinds.h"
#include "kmod/sites/user/copied_code.h"
#include "kmod/slot/slot.h"
#include "kmod/hooks/tracepoint.h"

struct workqueue_struct *tracectl_workqueue, *tracectl_urgent_workqueue;

/* For packages: modinfo tells the installed module's, and sysfs the loaded one's. */
static unsigned int protocol = TC_PROTOCOL_VERSION;
module_param(protocol, uint, 0444);
MODULE_PARM_DESC(protocol, "The version of the interface to tracectld");
MODULE_INFO(protocol, __stringify(TC_PROTOCOL_VERSION));

static int __init tracectl_init(void)
{
	int err;

	memory_limit_init();
	function_sites_init();
	tracectl_workqueue = alloc_workqueue("tracectl", WQ_UNBOUND, 0);
	if (!tracectl_workqueue)
		return -ENOMEM;
	tracectl_urgent_workqueue = alloc_workqueue("tracectl-urgent", WQ_UNBOUND | WQ_HIGHPRI, 0);
	err = tracectl_urgent_workqueue ? online_cpus_init() : -ENOMEM;
	if (err)
		goto destroy_workqueues;
	err = timer_sites_init();
	if (err)
		goto exit_online_cpus;
	actions_init();
	page_cache_init();
	err = cpu_events_init();
	if (err)
		goto exit_timer_sites;
	err = kernel_code_init();
	if (err)
		goto free_mapped_objects;
	err = device_init();
	if (err)
		goto exit_kernel_code;
	err = netlink_init();
	if (err)
		goto exit_device;
	return 0;

exit_device:
	device_exit();
exit_kernel_code:
	kernel_code_exit();
free_mapped_objects:
	mapped_objects_exit();
	cpu_events_exit();
exit_timer_sites:
	timer_sites_exit();
exit_online_cpus:
	online_cpus_exit();
destroy_workqueues:
	if (tracectl_urgent_workqueue)
		destroy_workqueue(tracectl_urgent_workqueue);
	destroy_workqueue(tracectl_workqueue);
	return err;
}

/* Every slot has been removed, since each holds a reference, but some may still be winding down. */
static void __exit tracectl_exit(void)
{
	netlink_exit();
	device_exit();
	slots_wait_for_all();

	exec_watches_exit();
	tracepoint_hooks_exit();
	user_traps_exit();
	function_sites_exit();
	timer_sites_exit();
	cpu_events_exit();
	actions_exit();
	page_cache_exit();
	process_maps_exit();
	kernel_code_exit();
	mapped_objects_exit();
	objects_exit();
	online_cpus_exit();
	destroy_workqueue(tracectl_urgent_workqueue);
	destroy_workqueue(tracectl_workqueue);
}

module_init(tracectl_init);
module_exit(tracectl_exit);

MODULE_DESCRIPTION("Probes, unwinder and symbol tables for tracectl");
MODULE_LICENSE("GPL");
