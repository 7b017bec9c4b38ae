// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/maps/kernel_code.h"

#include <linux/file.h>
#include <linux/mm.h>
#include <linux/slab.h>

#include "kmod/arch/arch.h"
#include "kmod/compat/files.h"
#include "kmod/compat/modules.h"
#include "kmod/slot/site.h"

DEFINE_MUTEX(kernel_code_lock);
static LIST_HEAD(loaded); /* the kernel first; each with a reference */
static struct ranges __rcu *ranges;
static unsigned long base;

const struct ranges *kernel_ranges(void)
{
	return rcu_dereference_raw(ranges);
}

unsigned long kernel_base(void)
{
	return READ_ONCE(base);
}

static bool is_present(const struct kernel_place *place, const struct tc_segment *segment)
{
	return place->has_init || !(segment->flags & TC_SEGMENT_INIT);
}

const struct tc_segment *kernel_place_segment(const struct kernel_place *place, u32 address)
{
	if (list_empty(&place->loaded_node))
		return NULL;
	for (u32 i = 0; i < place->segment_count; i++) {
		const struct tc_segment *segment = &place->segments[i];

		if (address - segment->address < segment->size && is_present(place, segment))
			return segment;
	}
	return NULL;
}

static void publish(struct ranges *new)
{
	ranges_put(rcu_replace_pointer(ranges, new, lockdep_is_held(&kernel_code_lock)));
}

/* Without memory, all ranges are dropped: no name is better than another module's. */
static void set_range(struct kernel_place *place, const struct tc_segment *segment, bool is_added)
{
	struct code_range range = {
		.start = segment->start,
		.end = segment->start + segment->size,
		.bias = segment->start - segment->address,
		.place = &place->place,
		.kind = segment->flags & TC_SEGMENT_CODE ? RANGE_CODE : RANGE_DATA,
	};

	publish(ranges_replace(kernel_ranges(), range.start, range.end, is_added ? &range : NULL,
			       GFP_KERNEL));
}

static void set_ranges(struct kernel_place *place, bool are_added)
{
	/* The kernel's own init text is gone, but CPUs' first frames still point there. */
	for (u32 i = 0; i < place->segment_count; i++)
		if (!place->module || is_present(place, &place->segments[i]))
			set_range(place, &place->segments[i], are_added);
}

static void free_place(struct place *place)
{
	kfree(place->path);
	kfree(kernel_place_of(place));
}

static const struct place_ops kernel_place_ops = { .free = free_place };

static struct kernel_place *create_place(enum tc_place_kind kind, const char *name)
{
	struct kernel_place *place = kzalloc(sizeof(*place), GFP_KERNEL);

	if (!place)
		return NULL;
	place->place.kind = kind;
	place->place.ops = &kernel_place_ops;
	place->place.path = kstrdup(name, GFP_KERNEL);
	init_completion(&place->released);
	INIT_LIST_HEAD(&place->sites);
	if (!place->place.path || place_register(&place->place, GFP_KERNEL)) {
		free_place(&place->place);
		return NULL;
	}
	list_add_tail(&place->loaded_node, &loaded);
	return place;
}

/* Object-relative addresses run through a module's segments, one after the other. */
static void add_segment(struct kernel_place *place, struct module_span span, u32 flags)
{
	const struct tc_segment *last =
		place->segment_count ? &place->segments[place->segment_count - 1] : NULL;

	if (!span.size)
		return;
	place->segments[place->segment_count++] = (struct tc_segment){
		.start = span.start,
		.size = span.size,
		.address = last ? PAGE_ALIGN(last->address + last->size) : 0,
		.flags = flags,
	};
}

struct kernel_place *kernel_place_of_module(const struct module *module)
{
	struct kernel_place *place;

	list_for_each_entry(place, &loaded, loaded_node)
		if (place->module == module)
			return place;
	return NULL;
}

struct kernel_place *kernel_code_add_module(struct module *module, bool has_init)
{
	struct kernel_place *place = create_place(TC_PLACE_IS_MODULE, module->name);

	if (!place)
		return NULL;
	place->module = module;
	place->has_init = has_init;
	add_segment(place, module_part(module, MODULE_PART_TEXT), TC_SEGMENT_CODE);
	for (enum module_part part = MODULE_PART_CONSTANTS; part <= MODULE_PART_DATA; part++)
		add_segment(place, module_part(module, part), 0);
	if (has_init)
		add_segment(place, module_part(module, MODULE_PART_INIT_TEXT),
			    TC_SEGMENT_CODE | TC_SEGMENT_INIT);
	module_find_build_id(place);
	set_ranges(place, true);
	return place;
}

void kernel_code_drop_init(struct kernel_place *place)
{
	for (u32 i = 0; place->has_init && i < place->segment_count; i++)
		if (place->segments[i].flags & TC_SEGMENT_INIT)
			set_range(place, &place->segments[i], false);
	place->has_init = false;
	sites_drop_vanished(place);
}

void kernel_code_drop_module(struct kernel_place *place)
{
	list_del_init(&place->loaded_node);
	sites_drop_vanished(place);
	set_ranges(place, false);
	place->module = NULL;
	place_set_flags(&place->place, TC_PLACE_UNLOADED, 0);
	place_put(&place->place);
	places_tidy_soon();
}

static int check_kernel_segments(const struct tc_segment *segments, u32 count, struct reason *why)
{
	const struct tc_segment *text = tc_segment_find(segments, count, (unsigned long)schedule);

	if (!text || !(text->flags & TC_SEGMENT_CODE))
		return refuse(why, -EINVAL, "no code segment holds " TC_ANCHOR_SYMBOL "()");
	for (u32 i = 0; i < count; i++) {
		const struct tc_segment *segment = &segments[i];

		if (segment->start - segment->address != text->start - text->address ||
		    segment->start < KERNEL_IMAGE_START || segment->start > KERNEL_IMAGE_END ||
		    segment->size > KERNEL_IMAGE_END - segment->start)
			return refuse(why, -EINVAL, "segment %u lies outside the kernel's image",
				      i);
	}
	return 0;
}

static int place_kernel(struct kernel_place *place, const void *data, u32 count, struct reason *why)
{
	struct tc_segment segments[TC_MAX_SEGMENTS];
	int err;

	if (count)
		memcpy(segments, data, count * sizeof(segments[0]));
	err = check_kernel_segments(segments, count, why);
	if (err)
		return err;

	memcpy(place->segments, segments, count * sizeof(segments[0]));
	place->segment_count = count;
	set_ranges(place, true);
	WRITE_ONCE(base, segments[0].start - segments[0].address);
	return 0;
}

int kernel_code_bind(struct place *place, const struct object_key *key, const void *segments,
		     u32 count, struct reason *why)
{
	int err = 0;

	mutex_lock(&kernel_code_lock);
	if (place->kind == TC_PLACE_IS_KERNEL && (key || count))
		err = place_kernel(kernel_place_of(place), segments, count, why);
	mutex_unlock(&kernel_code_lock);
	return err ?: place_bind(place, key, NULL, 0);
}

struct file *kernel_code_open_symbols(struct place *place)
{
	struct kernel_place *self = kernel_place_of(place);
	struct file *file;

	mutex_lock(&kernel_code_lock);
	file = self->module ? module_symbols_file(self) : ERR_PTR(-ENODATA);
	mutex_unlock(&kernel_code_lock);
	return file;
}

struct file *kernel_code_open_file(struct place *place)
{
	struct kernel_place *self = kernel_place_of(place);
	struct file *file, *reader;

	mutex_lock(&kernel_code_lock);
	file = self->file ? get_file(self->file) : NULL;
	mutex_unlock(&kernel_code_lock);
	if (!file)
		return ERR_PTR(-ENODATA);

	reader = file_reopen_read_only(file);
	fput(file);
	return reader;
}

int kernel_code_init(void)
{
	int err;

	/* The first place gets TC_PLACE_KERNEL. */
	if (!create_place(TC_PLACE_IS_KERNEL, "kernel"))
		return -ENOMEM;
	err = module_watch_start();
	if (err)
		kernel_code_exit();
	return err;
}

void kernel_code_exit(void)
{
	struct kernel_place *place, *next;

	module_watch_stop();
	mutex_lock(&kernel_code_lock);
	publish(NULL);
	list_for_each_entry_safe(place, next, &loaded, loaded_node) {
		list_del(&place->loaded_node);
		place_put(&place->place);
	}
	mutex_unlock(&kernel_code_lock);
}
