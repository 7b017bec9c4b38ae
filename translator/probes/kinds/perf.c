// SPDX-License-Identifier: GPL-2.0-or-later
/* perf.*, kernel.data() and process.data(): what the kernel's perf events offer. */
#include <linux/perf_event.h>

#include "translator/probes/query/query.h"

#define DEFAULT_PERIOD 1000000
#define MAX_WATCHED_BYTES 8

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

int resolve_perf(struct query *query)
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

static int find_watched_symbol(struct query *query, const char *name, struct tc_watch_settings *ret)
{
	struct binary *kernel = query->binary;
	int err = binary_load_symbols(kernel, query->error);

	if (err)
		return err;

	struct symbol_range range = symbols_named(&kernel->symbols, name);
	if (!range.count || (range.items->flags & SYMBOL_IS_CODE))
		return error_set(
			query->error, -ENOENT,
			"the kernel lists no variable '%s'; a module's or a per-CPU one has to be given by its address",
			name);
	if (range.count > 1)
		return error_set(query->error, -ENOENT,
				 "the kernel has %zu variables named '%s'; give the address of one",
				 range.count, name);
	ret->address = range.items->address.value;
	ret->is_relative = true;
	return 0;
}

int resolve_data(struct query *query)
{
	const struct point_component *data = query_find(query, "data");
	const struct point_component *length = query_find(query, "length");
	struct tc_watch_settings settings = {
		.address = data->number,
		.length = 1,
		.sees_reads = query_find(query, "rw") != NULL,
	};
	int err = data->string ? find_watched_symbol(query, data->string, &settings) : 0;

	if (err)
		return err;
	settings.is_user = query_find(query, "process") != NULL;
	if (settings.is_user && !query->probes->request->target_pid &&
	    !query->probes->request->target_path && !query->probes->host->is_portable)
		return error_set(query->error, -EINVAL,
				 "an address means something only in one process; give -c or -x");
	if (settings.is_user)
		query->guard = fetch_binary(query->probes, FETCH_EQUAL,
					    fetch_call(query->probes, "pid", NULL, NULL),
					    fetch_call(query->probes, "target", NULL, NULL));
	if (length && (length->number < 1 || length->number > MAX_WATCHED_BYTES))
		return error_set(query->error, -EINVAL, "a watchpoint covers from 1 to %d bytes",
				 MAX_WATCHED_BYTES);
	while (length && settings.length < length->number)
		settings.length *= 2;
	add_site(query, TC_SITE_WATCH, "")->settings.watch = settings;
	return 0;
}
