// SPDX-License-Identifier: GPL-2.0-or-later
/* kernel.data() and process.data(): hardware watchpoints. */
#include "translator/probes/kinds/kind.h"

#define MAX_WATCHED_BYTES 8

static int find_watched_symbol(struct query *query, const char *name, struct tc_watch_settings *ret)
{
	struct binary *kernel = query->binary;
	int err = binary_load_symbols(kernel, query->error);

	if (err)
		return err;

	struct symbol_range range = symbols_named(&kernel->symbols, name);
	struct span per_cpu = kernel_per_cpu_template(kernel);
	if (!range.count || (range.items->flags & SYMBOL_IS_CODE) ||
	    (range.items->address.value >= per_cpu.start &&
	     range.items->address.value < per_cpu.end))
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

static int resolve_data(struct query *query)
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
	query_add(query, TC_SITE_WATCH, query_text(query, NULL, NULL), "",
		  probes_empty_scope(query->probes))
		->site.settings.watch = settings;
	return 0;
}

const struct point_shape data_shapes[] = {
	{ PREFIX_KERNEL, "data$.write", resolve_data },
	{ PREFIX_KERNEL, "data$.rw", resolve_data },
	{ PREFIX_KERNEL | PREFIX_TARGET, "data#.write", resolve_data },
	{ PREFIX_KERNEL | PREFIX_TARGET, "data#.rw", resolve_data },
	{ PREFIX_KERNEL | PREFIX_TARGET, "data#.length#.write", resolve_data },
	{ PREFIX_KERNEL | PREFIX_TARGET, "data#.length#.rw", resolve_data },
	{ 0 },
};
