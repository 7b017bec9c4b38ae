// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/sites/sites.h"

#include "translator/object/elf/kallsyms.h"

/* Where a site lies, in the module's terms. */
struct position {
	u32 mapped, address;
	int fd;
};

u32 bundle_find_target(const struct bundle *bundle, enum bundle_target_kind kind, const char *name)
{
	VEC_FOR_EACH(target, &bundle->targets)
		if (target->kind == kind && !strcmp(target->name, name))
			return target - bundle->targets.items;
	return BUNDLE_NO_TARGET;
}

static void pack(const struct trace *trace, struct buffer *specs, const struct bundle_site *site,
		 u32 number, struct position position)
{
	size_t size = sizeof(struct tc_site_spec);

	for (int i = 0; i < TC_SITE_TEXT_COUNT; i++)
		size += strlen(site->texts[i]) + 1;
	if (site->position && site->derivation)
		size += strlen(site->position) + strlen(site->derivation) + 2;
	size = ALIGN(size, 8);

	struct tc_site_spec *spec = buffer_extend(specs, size);
	*spec = (struct tc_site_spec){
		.size = size,
		.kind = site->kind,
		.number = number,
		.handler = site->handler,
		.entry_handler = site->entry_handler,
		.mapped = position.mapped,
		.fd = position.fd,
		.pid = client_pids_to_host(&trace->pids, site->pid),
		.address = position.address,
		.count = site->count,
		.file_offset = site->file_offset,
		.semaphore_offset = site->semaphore_offset,
		.period_ns = site->period_ns,
		.jitter_ns = site->jitter_ns,
	};

	char *text = (char *)spec + offsetof(struct tc_site_spec, texts);
	for (int i = 0; i < TC_SITE_TEXT_COUNT; i++)
		text = (char *)mempcpy(text, site->texts[i], strlen(site->texts[i]) + 1);
	if (site->position && site->derivation)
		stpcpy(stpcpy(text, site->position) + 1, site->derivation);
}

static int add(struct trace *trace, const struct buffer *specs, struct error *error)
{
	struct module *module = trace->set->module;

	if (!specs->size)
		return 0;

	int err = module_slot_add_sites(module, trace->slot.id, specs);
	if (err)
		return error_set(error, err, "the module refuses a probe: %s",
				 module_reason(module));
	/* It names the sites that it has left out. */
	if (*module_reason(module))
		trace_log(trace, LOG_WARNING, "%s", module_reason(module));
	return 0;
}

static int check_kernel(struct trace *trace, const struct bundle_target *target,
			struct error *error)
{
	const struct object *kernel =
		mapped_objects_find(&trace->set->mapped_objects, TC_MAPPED_OBJECT_KERNEL)->object;

	if (!*target->build_id || !kernel->view.build_id.size ||
	    !strcmp(target->build_id, kernel->id))
		return 0;
	return error_set(error, -ESTALE,
			 "the script was translated for kernel %s, but %s is running",
			 target->build_id, kernel->id);
}

int sites_add_first(struct trace *trace, struct error *error)
{
	const struct bundle *bundle = trace->bundle;
	AUTO(buffer_release) struct buffer specs = { 0 };

	VEC_FOR_EACH(target, &bundle->targets)
		if (target->kind == TARGET_KERNEL && check_kernel(trace, target, error))
			return -ESTALE;

	VEC_FOR_EACH(site, &bundle->sites) {
		struct position position = { .address = site->address, .fd = -1 };
		const struct bundle_target *target = site->target == BUNDLE_NO_TARGET ?
							     NULL :
							     &bundle->targets.items[site->target];

		if (target && target->kind == TARGET_MODULE)
			continue;
		if (target && target->kind == TARGET_KERNEL)
			position.mapped = TC_MAPPED_OBJECT_KERNEL;
		if (target && target->kind == TARGET_FILE) {
			const struct script_file *file =
				script_file_find(&trace->files, target->name);

			if (!file)
				return error_set(error, -EBADF, "%s was never opened",
						 target->name);
			position.fd = file->fd;
		}
		pack(trace, &specs, site, site - bundle->sites.items, position);
	}
	return add(trace, &specs, error);
}

/* A record's site number only selects a probe point's name, so equal names share a number. */
struct numbering {
	struct trace *trace;
	const struct bundle *bundle;
	struct table by_point; /* the numbers, plus one */
};

static void numbering_release(struct numbering *numbering)
{
	table_release(&numbering->by_point, NULL);
}

static void remember_point(struct numbering *numbering, const char *point, size_t number)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	table_put_name(&numbering->by_point, point, (void *)(number + 1));
}

static u32 number_of(struct numbering *numbering, const struct bundle_site *site)
{
	struct trace *trace = numbering->trace;
	size_t first_count = trace->bundle->sites.count;
	const char *point = site->texts[TC_TEXT_POINT];

	if (numbering->bundle == trace->bundle)
		return site - trace->bundle->sites.items;
	if (!numbering->by_point.count) {
		for (size_t i = 0; i < first_count; i++)
			remember_point(numbering,
				       trace->bundle->sites.items[i].texts[TC_TEXT_POINT], i);
		for (size_t i = 0; i < trace->added.points.count; i++)
			remember_point(numbering, trace->added.points.items[i], first_count + i);
	}
	if (!table_get_name(&numbering->by_point, point))
		remember_point(numbering, point, trace_add_point(trace, point));
	return (uintptr_t)table_get_name(&numbering->by_point, point) - 1;
}

void sites_pack_file(struct trace *trace, const struct bundle *bundle, u32 target, int fd,
		     struct buffer *specs)
{
	AUTO(numbering_release) struct numbering numbering = { trace, bundle, { 0 } };

	VEC_FOR_EACH(site, &bundle->sites)
		if (site->target == target)
			pack(trace, specs, site, number_of(&numbering, site),
			     (struct position){ .address = site->address, .fd = fd });
}

static int compare_symbols(const void *first, const void *second)
{
	const struct kallsyms_entry *a = first, *b = second;

	return strcmp(a->name, b->name) ?:
					  (a->address.value > b->address.value) -
			       (a->address.value < b->address.value);
}

/* The symbols are sorted by compare_symbols(). */
static const struct kallsyms_entry *find_symbol(const struct kallsyms *kallsyms, const char *name,
						u32 rank)
{
	const struct kallsyms_entry *symbols = kallsyms->symbols.items;
	size_t low = 0, high = kallsyms->symbols.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (strcmp(symbols[middle].name, name) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	low += rank;
	return low < kallsyms->symbols.count && !strcmp(symbols[low].name, name) ? &symbols[low] :
										   NULL;
}

/* The kernel writes this listing from memory, so reading it cannot hang. */
static int read_module_symbols(const struct mapped_object *mapped, struct kallsyms *kallsyms,
			       struct error *error)
{
	AUTO(closep) int fd = module_open_mapped_object(mapped->info.id);

	if (fd < 0)
		return error_set(error, fd, "cannot list its symbols: %s", strerror(-fd));

	int err = kallsyms_read_module(kallsyms, fd, error);
	if (!err && kallsyms->symbols.count)
		qsort(kallsyms->symbols.items, kallsyms->symbols.count,
		      sizeof(struct kallsyms_entry), compare_symbols);
	return err;
}

int sites_add_module(struct trace *trace, const struct bundle *bundle, u32 target,
		     const struct mapped_object *mapped, struct error *error)
{
	AUTO(numbering_release) struct numbering numbering = { trace, bundle, { 0 } };
	AUTO(kallsyms_release) struct kallsyms kallsyms = { 0 };
	AUTO(buffer_release) struct buffer specs = { 0 };
	const char *missing = NULL;
	int err = read_module_symbols(mapped, &kallsyms, error);

	if (err)
		return err;
	VEC_FOR_EACH(site, &bundle->sites) {
		struct position position = { mapped->info.id, site->address, -1 };

		if (site->target != target)
			continue;
		if (*site->symbol) {
			const struct kallsyms_entry *symbol =
				find_symbol(&kallsyms, site->symbol, site->symbol_rank);

			/* A module that has started no longer has its init functions. */
			if (!symbol) {
				missing = site->symbol;
				continue;
			}
			position.address += symbol->address.value;
		}
		pack(trace, &specs, site, number_of(&numbering, site), position);
	}
	if (missing && mapped->info.flags & TC_MAPPED_OBJECT_HELD)
		return error_set(error, -ENOENT, "it has no symbol %s", missing);
	return add(trace, &specs, error);
}

void sites_close_spare_files(struct trace *trace)
{
	VEC_FOR_EACH(entry, &trace->files) {
		struct script_file *file = *entry;

		if (file->fd >= 0 && !script_file_is_source(file) &&
		    bundle_find_target(trace->bundle, TARGET_FILE, file->name) == BUNDLE_NO_TARGET)
			close(MOVE_FD(file->fd));
	}
}
