// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/sites/spec.h"

#include <linux/slab.h>
#include <linux/stringhash.h>

#include "kmod/maps/kernel_code.h"
#include "kmod/sites/kinds.h"
#include "kmod/sites/safety.h"
#include "kmod/slot/slot.h"
#include "kmod/slot/timing.h"
#include "kmod/task/syscall.h"
#include "runtime/load/program.h"

#define MAX_SPEC_SIZE (64U << 10)
#define MAX_SITE_NUMBER ((1U << 26) - 1)
#define TABLE_MEMORY (sizeof(struct xa_node) / XA_CHUNK_SIZE) /* its share of slot->sites */

static const struct tc_site_spec *spec_at(const struct blob *specs, u32 at)
{
	const struct tc_site_spec *spec = specs->data + at;

	if (specs->size - at < sizeof(*spec) || spec->size < sizeof(*spec) || spec->size % 8 ||
	    spec->size > min(specs->size - at, MAX_SPEC_SIZE) || spec->kind >= TC_SITE_KIND_COUNT ||
	    spec->number > MAX_SITE_NUMBER)
		return NULL;
	return spec;
}

static bool split_texts(struct site *site, const char *texts, size_t size)
{
	for (u32 i = 0; i < TC_SITE_TEXT_COUNT; i++) {
		size_t length = strnlen(texts, size);

		if (length == size)
			return false;
		site->texts[i] = texts;
		texts += length + 1;
		size -= length + 1;
	}
	return true;
}

static int find_handlers(struct site *site, const struct tc_site_spec *spec, struct reason *why)
{
	const struct tc_program *program = site->slot->program;
	const struct tc_native *handler = tc_program_handler(program, spec->handler);
	bool has_entry = spec->entry_handler != TC_NO_HANDLER &&
			 (spec->kind == TC_SITE_KERNEL_RETURN || spec->kind == TC_SITE_USER_RETURN);

	site->entry_handler = has_entry ? tc_program_handler(program, spec->entry_handler) : NULL;
	if (!handler || (has_entry && !site->entry_handler))
		return refuse(why, -EINVAL, "%s: the program has no such handler",
			      site->texts[TC_TEXT_POINT]);
	site->handler = *handler;
	return 0;
}

static int open_probe_stats(struct site *site)
{
	const char *function = site->texts[TC_TEXT_FUNCTION];
	struct probe_stats *stats = probe_stats_get(site->slot, site->texts[TC_TEXT_NAME]);

	if (!stats)
		return -ENOMEM;
	site->stats = stats->cpus;
	site->function_hash = full_name_hash(NULL, function, strlen(function)) | 1;
	return 0;
}

static int find_address(struct site *site, struct reason *why)
{
	const struct tc_segment *segment = kernel_code_segment(site->code, site->offset);

	if (!segment || !(segment->flags & TC_SEGMENT_CODE))
		return refuse(why, -ENXIO, "%s: %s has no code there now",
			      site->texts[TC_TEXT_POINT], site->code->mapped.path);
	site->address = segment->start + site->offset - segment->address;
	return 0;
}

/*
 * The id of the mapped object with code at a run-time address, or 0. The site is then like any
 * there.
 */
static u32 locate_absolute(struct site *site, u64 address)
{
	const struct code_range *range;
	u32 mapped = 0;

	rcu_read_lock();
	range = ranges_find(kernel_ranges(), address);
	if (range && range->mapped && range->kind == RANGE_CODE) {
		mapped = range->mapped->id;
		site->offset = address - range->bias;
	}
	rcu_read_unlock();
	site->kind = TC_SITE_KERNEL_ADDRESS;
	return mapped;
}

static bool may_be_left_out(const struct tc_site_spec *spec)
{
	return site_kinds[spec->kind]->in_kernel_code && spec->kind != TC_SITE_KERNEL_ABSOLUTE &&
	       !spec->settings.is_named;
}

static int init_syscall(struct site *site, const struct tc_site_spec *spec, struct reason *why)
{
	u32 at_entry = site->kind == TC_SITE_KERNEL_RETURN ? spec->entry_handler : spec->handler;

	if (site->kind != TC_SITE_KERNEL_ENTRY && site->kind != TC_SITE_KERNEL_RETURN)
		return 0;
	return syscall_site_init(site, &spec->settings.syscall.layout,
				 tc_program_handler_needs(site->slot->program, at_entry), why);
}

static int check_and_init(struct site *site, const struct tc_site_spec *spec, struct reason *why)
{
	const struct site_kind *kind = site->ops;
	int err;

	site->is_unchecked = may_be_left_out(spec);
	err = site->is_unchecked ? 0 : site_check(site, &spec->settings, why);
	if (!err && site->kind > TC_SITE_ERROR)
		err = open_probe_stats(site);
	if (!err && site->slot->config.flags & TC_SLOT_TIMED)
		err = timing_add(site, (char *)site + kind->size + spec->size - sizeof(*spec));
	if (!err)
		err = init_syscall(site, spec, why);
	if (!err && kind->init)
		err = kind->init(site, spec, why);
	return err;
}

static int init_in_kernel_code(struct site *site, const struct tc_site_spec *spec,
			       struct reason *why)
{
	const struct site_kind *kind = site->ops;
	u32 id = spec->mapped ?: TC_MAPPED_OBJECT_KERNEL;
	struct mapped_object *mapped;
	int err;

	if (spec->kind == TC_SITE_KERNEL_ABSOLUTE)
		id = locate_absolute(site, spec->settings.absolute_address);
	if (!id)
		return refuse(why, -ENXIO, "%s: neither the kernel nor a module has code there",
			      site->texts[TC_TEXT_POINT]);
	mapped = mapped_object_find(id);
	if (!mapped || !mapped_object_is_kernel_code(mapped)) {
		if (mapped)
			mapped_object_put(mapped);
		return refuse(why, -ENXIO, "%s: its module is not loaded",
			      site->texts[TC_TEXT_POINT]);
	}
	site->code = kernel_code_of(mapped);

	mutex_lock(&kernel_code_lock);
	list_add(&site->code_node, &site->code->sites);
	err = kind->has_address ? find_address(site, why) : 0;
	if (!err)
		err = check_and_init(site, spec, why);
	mutex_unlock(&kernel_code_lock);
	return err;
}

static int init(struct site *site, const struct tc_site_spec *spec, struct reason *why)
{
	const struct site_kind *kind = site->ops;
	size_t texts_size = spec->size - sizeof(*spec);
	char *texts = memcpy((char *)site + kind->size, spec->texts, texts_size);
	int err;

	if (!split_texts(site, texts, texts_size))
		return refuse(why, -EINVAL, "site %u lacks its names", spec->number);
	err = find_handlers(site, spec, why);
	if (err)
		return err;
	return kind->in_kernel_code ? init_in_kernel_code(site, spec, why) :
				      check_and_init(site, spec, why);
}

int site_create(struct slot *slot, const struct blob *specs, u32 *at, struct site **ret,
		struct reason *why)
{
	const struct tc_site_spec *spec = spec_at(specs, *at);
	struct site *site;
	size_t size;
	int err;

	lockdep_assert_held(&slot->sites_lock);
	if (!spec)
		return refuse(why, -EINVAL, "the site at byte %u is malformed", *at);
	size = site_kinds[spec->kind]->size + spec->size - sizeof(*spec);
	site = kzalloc(size, GFP_KERNEL);
	if (!site)
		return -ENOMEM;
	site->slot = slot;
	site->kind = spec->kind;
	site->ops = site_kinds[spec->kind];
	site->number = spec->number;
	site->count = spec->count;
	site->offset = spec->address;

	size = tc_alloc_size(size) + site_kinds[spec->kind]->other_memory + TABLE_MEMORY;
	err = site_charge_memory(site, size, why) ?: init(site, spec, why);
	if (err) {
		site_free(site);
		return err;
	}
	*at += spec->size;
	*ret = site;
	return 0;
}

void site_free(struct site *site)
{
	lockdep_assert_held(&site->slot->sites_lock);
	if (site->code) {
		mutex_lock(&kernel_code_lock);
		list_del(&site->code_node);
		mutex_unlock(&kernel_code_lock);
		mapped_object_put(&site->code->mapped);
	}
	if (site->ops->release)
		site->ops->release(site);
	slot_uncharge_memory(site->slot, site->memory);
	kfree(site->stopwatch);
	kfree(site);
}
