// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/maps/kernel_code.h"

#include <linux/file.h>
#include <linux/mm.h>
#include <linux/slab.h>

#include "kmod/arch/arch.h"
#include "kmod/compat/files.h"
#include "kmod/compat/modules.h"

DEFINE_MUTEX(kernel_code_lock);
static LIST_HEAD(loaded); /* the kernel first; each with a reference */
static struct ranges __rcu *ranges;
static unsigned long base;
static RAW_NOTIFIER_HEAD(notifiers);

int kernel_code_register_notifier(struct notifier_block *block)
{
	return raw_notifier_chain_register(&notifiers, block);
}

int kernel_code_notify(enum kernel_code_event event, struct kernel_code *code)
{
	return raw_notifier_call_chain(&notifiers, event, code);
}

const struct ranges *kernel_ranges(void)
{
	return rcu_dereference_raw(ranges);
}

unsigned long kernel_base(void)
{
	return READ_ONCE(base);
}

static bool is_present(const struct kernel_code *code, const struct tc_segment *segment)
{
	return code->has_init || !(segment->flags & TC_SEGMENT_INIT);
}

const struct tc_segment *kernel_code_segment(const struct kernel_code *code, u32 address)
{
	lockdep_assert_held(&kernel_code_lock);
	if (list_empty(&code->loaded_node))
		return NULL;
	for (u32 i = 0; i < code->segment_count; i++) {
		const struct tc_segment *segment = &code->segments[i];

		if (address - segment->address < segment->size && is_present(code, segment))
			return segment;
	}
	return NULL;
}

static void publish(struct ranges *new)
{
	ranges_put(rcu_replace_pointer(ranges, new, lockdep_is_held(&kernel_code_lock)));
}

/* Without memory, all ranges are dropped: no name is better than another module's. */
static void set_range(struct kernel_code *code, const struct tc_segment *segment, bool is_added)
{
	struct code_range range = {
		.start = segment->start,
		.end = segment->start + segment->size,
		.bias = segment->start - segment->address,
		.mapped = &code->mapped,
		.kind = segment->flags & TC_SEGMENT_CODE ? RANGE_CODE : RANGE_DATA,
	};

	lockdep_assert_held(&kernel_code_lock);
	publish(ranges_replace(kernel_ranges(), range.start, range.end, is_added ? &range : NULL,
			       GFP_KERNEL));
}

static void set_ranges(struct kernel_code *code, bool are_added)
{
	/* The kernel's own init text is gone, but CPUs' first frames still point there. */
	for (u32 i = 0; i < code->segment_count; i++)
		if (!code->module || is_present(code, &code->segments[i]))
			set_range(code, &code->segments[i], are_added);
}

static void free_mapped_object(struct mapped_object *mapped)
{
	kfree(mapped->path);
	kfree(kernel_code_of(mapped));
}

static const struct mapped_object_ops kernel_code_ops = { .free = free_mapped_object };

static struct kernel_code *create_mapped_object(enum tc_mapped_object_kind kind, const char *name)
{
	struct kernel_code *code = kzalloc(sizeof(*code), GFP_KERNEL);

	if (!code)
		return NULL;
	code->mapped.kind = kind;
	code->mapped.ops = &kernel_code_ops;
	code->mapped.path = kstrdup(name, GFP_KERNEL);
	init_completion(&code->released);
	INIT_LIST_HEAD(&code->sites);
	if (!code->mapped.path || mapped_object_register(&code->mapped, GFP_KERNEL)) {
		free_mapped_object(&code->mapped);
		return NULL;
	}
	list_add_tail(&code->loaded_node, &loaded);
	return code;
}

/* Object-relative addresses run through a module's segments, one after the other. */
static void add_segment(struct kernel_code *code, struct module_span span, u32 flags)
{
	const struct tc_segment *last =
		code->segment_count ? &code->segments[code->segment_count - 1] : NULL;

	if (!span.size)
		return;
	code->segments[code->segment_count++] = (struct tc_segment){
		.start = span.start,
		.size = span.size,
		.address = last ? PAGE_ALIGN(last->address + last->size) : 0,
		.flags = flags,
	};
}

struct kernel_code *kernel_code_of_module(const struct module *module)
{
	struct kernel_code *code;

	lockdep_assert_held(&kernel_code_lock);
	list_for_each_entry(code, &loaded, loaded_node)
		if (code->module == module)
			return code;
	return NULL;
}

struct kernel_code *kernel_code_add_module(struct module *module, bool has_init)
{
	struct kernel_code *code = create_mapped_object(TC_MAPPED_OBJECT_IS_MODULE, module->name);

	lockdep_assert_held(&kernel_code_lock);
	if (!code)
		return NULL;
	code->module = module;
	code->has_init = has_init;
	add_segment(code, module_part(module, MODULE_PART_TEXT), TC_SEGMENT_CODE);
	for (enum module_part part = MODULE_PART_CONSTANTS; part <= MODULE_PART_DATA; part++)
		add_segment(code, module_part(module, part), 0);
	if (has_init)
		add_segment(code, module_part(module, MODULE_PART_INIT_TEXT),
			    TC_SEGMENT_CODE | TC_SEGMENT_INIT);
	module_find_build_id(code);
	set_ranges(code, true);
	return code;
}

void kernel_code_drop_init(struct kernel_code *code)
{
	lockdep_assert_held(&kernel_code_lock);
	for (u32 i = 0; code->has_init && i < code->segment_count; i++)
		if (code->segments[i].flags & TC_SEGMENT_INIT)
			set_range(code, &code->segments[i], false);
	code->has_init = false;
	kernel_code_notify(KERNEL_CODE_FREED, code);
}

void kernel_code_drop_module(struct kernel_code *code)
{
	lockdep_assert_held(&kernel_code_lock);
	list_del_init(&code->loaded_node);
	kernel_code_notify(KERNEL_CODE_FREED, code);
	set_ranges(code, false);
	code->module = NULL;
	mapped_object_set_flags(&code->mapped, TC_MAPPED_OBJECT_UNLOADED, 0);
	mapped_object_put(&code->mapped);
	mapped_objects_prune_soon();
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

static int bind_kernel(struct kernel_code *code, const void *data, u32 count, struct reason *why)
{
	struct tc_segment segments[TC_MAX_SEGMENTS];
	int err;

	lockdep_assert_held(&kernel_code_lock);
	if (count)
		memcpy(segments, data, count * sizeof(segments[0]));
	err = check_kernel_segments(segments, count, why);
	if (err)
		return err;

	memcpy(code->segments, segments, count * sizeof(segments[0]));
	code->segment_count = count;
	set_ranges(code, true);
	WRITE_ONCE(base, segments[0].start - segments[0].address);
	return 0;
}

int kernel_code_bind(struct mapped_object *mapped, const struct object_key *key,
		     const void *segments, u32 count, struct reason *why)
{
	int err = 0;

	mutex_lock(&kernel_code_lock);
	if (mapped->kind == TC_MAPPED_OBJECT_IS_KERNEL && (key || count))
		err = bind_kernel(kernel_code_of(mapped), segments, count, why);
	mutex_unlock(&kernel_code_lock);
	return err ?: mapped_object_bind(mapped, key, NULL, 0);
}

struct file *kernel_code_open_symbols(struct mapped_object *mapped)
{
	struct kernel_code *self = kernel_code_of(mapped);
	struct file *file;

	mutex_lock(&kernel_code_lock);
	file = self->module ? module_symbols_file(self) : ERR_PTR(-ENODATA);
	mutex_unlock(&kernel_code_lock);
	return file;
}

struct file *kernel_code_open_file(struct mapped_object *mapped)
{
	struct kernel_code *self = kernel_code_of(mapped);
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
	/* The first id is TC_MAPPED_OBJECT_KERNEL. */
	return create_mapped_object(TC_MAPPED_OBJECT_IS_KERNEL, "kernel") ? 0 : -ENOMEM;
}

void kernel_code_exit(void)
{
	struct kernel_code *code, *next;

	mutex_lock(&kernel_code_lock);
	publish(NULL);
	list_for_each_entry_safe(code, next, &loaded, loaded_node) {
		list_del(&code->loaded_node);
		mapped_object_put(&code->mapped);
	}
	mutex_unlock(&kernel_code_lock);
}
