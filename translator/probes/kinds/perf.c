// SPDX-License-Identifier: GPL-2.0-or-later
/* perf.*: samples and counters of the kernel's perf events. */
#include <linux/perf_event.h>

#include "translator/probes/kinds/kind.h"

#define DEFAULT_PERIOD 1000000

/* That of .process, with the guard that picks its tasks; NULL if there is no such component. */
static int find_program(struct query *query, struct binary **ret)
{
	struct probes *probes = query->probes;
	const struct point_component *process = query_find(query, "process");
	const char *name = process ? process->string ?: probes->request->target_path : NULL;

	*ret = NULL;
	if (!process)
		return 0;
	if (!name)
		return error_set(query->error, -EINVAL,
				 "'process' needs a path, unless -c or -x is given");

	int err = binary_load_btf(kernel_binary(probes), query->error) ?:
			  program_binary(probes, name, ret, query->error);
	if (!err)
		query->guard =
			fetch_both(probes, fetch_runs_program(*ret, name), fetch_is_traced(probes));
	return err;
}

static struct bundle_site *add_site(struct query *query, enum tc_site_kind kind, const char *name)
{
	return &query_add(query, kind, query_text(query, NULL, NULL), name,
			  probes_empty_scope(query->probes))
			->site;
}

static int add_samples(struct query *query, u32 type, u64 config)
{
	const struct point_component *rate = query_find(query, "hz") ?: query_find(query, "sample");

	if (rate && rate->number < 1)
		return error_set(query->error, -EINVAL, "%s() takes a positive number", rate->name);
	add_site(query, TC_SITE_PERF, "")->settings.perf = (struct tc_perf_settings){
		.type = type,
		.config = config,
		.is_frequency = query_find(query, "hz") != NULL,
		.period = rate ? rate->number : DEFAULT_PERIOD,
	};
	return 0;
}

static int resolve_perf(struct query *query)
{
	const struct point_component *given = query_find(query, "type");
	const struct point_component *counter = query_find(query, "counter");
	u64 type = given ? given->number : PERF_TYPE_SOFTWARE;
	u64 config = given ? query_find(query, "config")->number : PERF_COUNT_SW_CPU_CLOCK;
	struct binary *program;

	if (type > U32_MAX)
		return error_set(query->error, -EINVAL, "there is no such type of event");
	if (type == PERF_TYPE_TRACEPOINT || type == PERF_TYPE_BREAKPOINT)
		return error_set(query->error, -EINVAL, "for events of that type, use %s",
				 type == PERF_TYPE_TRACEPOINT ? "kernel.trace()" : "kernel.data()");

	int err = find_program(query, &program);
	if (err)
		return err;
	if (!counter)
		return given ? add_samples(query, type, config) : resolve_profile(query);

	add_site(query, TC_SITE_COUNTER, counter->string)->settings.counter =
		(struct tc_counter_settings){
			.type = type,
			.config = config,
			.inode = program ? binary_known_inode(program) : 0,
			.size = program ? program->file->size : 0,
		};
	return 0;
}

const struct point_shape perf_shapes[] = {
	{ PREFIX_PERF, "", resolve_perf },
	{ PREFIX_PERF, ".hz#", resolve_perf },
	{ PREFIX_PERF, ".sample#", resolve_perf },
	{ PREFIX_PERF, ".counter$", resolve_perf },
	{ PREFIX_PERF, ".process", resolve_perf },
	{ PREFIX_PERF, ".process.hz#", resolve_perf },
	{ PREFIX_PERF, ".process.sample#", resolve_perf },
	{ PREFIX_PERF, ".process.counter$", resolve_perf },
	{ PREFIX_PERF, ".process$", resolve_perf },
	{ PREFIX_PERF, ".process$.hz#", resolve_perf },
	{ PREFIX_PERF, ".process$.sample#", resolve_perf },
	{ PREFIX_PERF, ".process$.counter$", resolve_perf },
	{ PREFIX_PERF, ".hz#.process", resolve_perf },
	{ PREFIX_PERF, ".sample#.process", resolve_perf },
	{ PREFIX_PERF, ".hz#.process$", resolve_perf },
	{ PREFIX_PERF, ".sample#.process$", resolve_perf },
	{ 0 },
};
