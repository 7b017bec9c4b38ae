// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/lifecycle/budget.h"

#include <sys/sysinfo.h>
#include <unistd.h>

#include "daemon/lifecycle/scope.h"

/* The rings' default shrinks as CPUs multiply. */
#define DEFAULT_RING_TOTAL (16U << 20)
#define DEFAULT_RING_MAX (4U << 20)
#define DEFAULT_BACKGROUND_RING_MAX (1U << 20) /* there may be hundreds */
#define DEFAULT_RING_MIN (128U << 10)
#define DEFAULT_REPORT_RING (512U << 10) /* a report that fills it waits for the reader */
#define RECORDER_RING_TOTAL (16U << 20)
#define RINGS_SHARE 4 /* of MemoryMax, unless -s says otherwise */

/* The module makes no ring of less than a page. */
static u32 ring_size_from(u64 wanted)
{
	u32 size = max_t(u32, TC_RING_MIN_SIZE, getpagesize());

	while (size < wanted && size < TC_RING_MAX_SIZE)
		size *= 2;
	return size;
}

/* A recorder fills at most half of a ring. Unless CPUs are many, any one of them can fill it. */
static u64 recorder_ring_size(const struct trace_spec *spec)
{
	u64 whole = 2 * spec->settings.flight_recorder;

	return min_t(u64, whole, max_t(u64, whole, RECORDER_RING_TOTAL) / get_nprocs());
}

static u64 default_ring_size(const struct trace_spec *spec, u32 rings)
{
	u64 size = min_t(u64, DEFAULT_RING_TOTAL / rings,
			 spec->options.background ? DEFAULT_BACKGROUND_RING_MAX : DEFAULT_RING_MAX);

	size = max_t(u64, size, DEFAULT_RING_MIN);
	size = max_t(u64, size, recorder_ring_size(spec));
	if (spec->settings.memory_max)
		size = min_t(u64, size, spec->settings.memory_max / RINGS_SHARE / rings);
	return size;
}

int budget_share_memory(const struct trace_spec *spec, struct tc_slot_config *config,
			struct error *error)
{
	u64 limit = spec->settings.memory_max;
	u32 cpus = get_nprocs();

	config->ring_size =
		ring_size_from(spec->options.ring_size ?: default_ring_size(spec, cpus + 1));
	if (!spec->options.ring_size && !spec->settings.flight_recorder)
		config->report_ring_size = DEFAULT_REPORT_RING;
	if (!limit)
		return 0;

	u64 rings = (u64)config->ring_size * cpus;
	if (limit < rings)
		return error_set(
			error, -EDQUOT,
			"MemoryMax is %lluK, but with this machine's %u CPUs the trace needs %lluK for its buffers alone",
			limit >> 10, cpus, rings >> 10);
	config->memory_max = config->limits.memory_max = limit;
	return 0;
}

int budget_confine(const struct trace *trace, struct error *error)
{
	struct module *module = trace->set->module;
	const struct trace_settings *settings = &trace->spec->settings;

	if (!settings->cpu_budget_ppm && !trace_scope(trace))
		return 0;

	int err = module_slot_confine(module, trace->slot.id, settings->cpu_budget_ppm,
				      scope_names(trace));
	if (err)
		return error_set(error, err, "the module refuses the trace's limits: %s",
				 module_reason(module));
	return 0;
}
