// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/results/dump_objects.h"

#include <sys/mman.h>

/* Frames at further addresses may go without names. */
#define MAX_ADDRESSES (1U << 20)
#define MAX_TABLE_BYTES (256U << 20)
#define MAX_ATTEMPTS 8
#define LOOKUP_TIME_LIMIT 600 /* the dump gives up long before */

struct dump_address {
	u32 id;
	u32 offset; /* as in struct tc_frame, but of the call rather than its return address */
};

/* Reading one object's DWARF, for all the mapped objects that hold it. */
struct line_lookup {
	VEC(u32) copies; /* their ids, ascending. The last one's file is read */
	char *path;
	bool is_untrusted;
	u32 attempts;
	VEC(u32) addresses;

	struct iovec result; /* unchecked until dump_objects_attach() */
	char *problem;	     /* why there is none; NULL if it has not finished */
	const struct tc_line_table *lines;
};

struct frame_list {
	bool with_offsets;
	struct table seen;
	VEC(struct dump_address) addresses;
};

static void list_addresses(void *value, void *arg)
{
	const struct tc_stack_data *stack = value;
	struct frame_list *list = arg;

	for (u32 i = 0; i < stack->depth && list->addresses.count < MAX_ADDRESSES; i++) {
		const struct tc_frame *frame = &stack->frames[i];
		struct dump_address address = {
			.id = tc_frame_mapped_object(frame),
			.offset = list->with_offsets ? frame->offset - frame->is_return : 0,
		};

		if (address.id != TC_MAPPED_OBJECT_NONE &&
		    !table_put(&list->seen, &address, sizeof(address), list))
			VEC_PUSH(&list->addresses, address);
	}
}

/* For ids, and for structures that begin with one. */
static int compare_ids(const void *first, const void *second)
{
	const u32 *a = first, *b = second;

	return (*a > *b) - (*a < *b);
}

int dump_objects_write_addresses(const struct dump *dump, bool with_offsets, int fd,
				 struct error *error)
{
	struct frame_list list = { .with_offsets = with_offsets };
	size_t size;
	int result;

	table_for_each(&dump->stacks, list_addresses, &list);
	result = (int)list.addresses.count;
	size = list.addresses.count * sizeof(struct dump_address);
	if (size) {
		qsort(list.addresses.items, list.addresses.count, sizeof(struct dump_address),
		      compare_ids);
		if (pwrite(fd, list.addresses.items, size, 0) != (ssize_t)size)
			result = error_set(error, -ENOMEM, "no memory for the stacks' addresses");
	}
	table_release(&list.seen, NULL);
	VEC_FREE(&list.addresses);
	return result;
}

int dump_objects_read_addresses(struct dump_objects *objects, int fd, u32 count,
				struct error *error)
{
	size_t size = min_t(size_t, count, MAX_ADDRESSES) * sizeof(struct dump_address);

	objects->addresses.items = xzalloc(size);
	if (pread(fd, objects->addresses.items, size, 0) != (ssize_t)size)
		return error_set(error, -EBADMSG, "the worker's list of addresses is damaged");
	objects->addresses.count = objects->addresses.capacity = size / sizeof(struct dump_address);
	return 0;
}

static bool is_first_of_object(const struct dump_objects *objects,
			       const struct dump_address *address)
{
	return address == objects->addresses.items || address[-1].id != address->id;
}

bool dump_objects_request_symbols(struct dump_objects *objects)
{
	bool are_ready = true;

	VEC_FOR_EACH(address, &objects->addresses) {
		if (!is_first_of_object(objects, address))
			continue;

		struct mapped_object *mapped =
			mapped_objects_find(objects->mapped_objects, address->id);
		are_ready &= !mapped || mapped_object_request(mapped, 0, JOB_WANTED);
	}
	return are_ready;
}

/* Does not ask the module, which a worker could not. */
static struct mapped_object *find_known(const struct dump_objects *objects, u32 id)
{
	return table_get(&objects->mapped_objects->by_id, &id, sizeof(id));
}

static bool needs_lookup(const struct mapped_object *mapped)
{
	return mapped && mapped->object && !mapped->object->view.lines &&
	       !(mapped->object->view.flags & OBJECT_WANTS_DEBUG_FILE);
}

static struct line_lookup *add_lookup(struct dump_objects *objects, struct table *by_object,
				      const struct mapped_object *mapped)
{
	const struct object *object = mapped->object;
	struct line_lookup *lookup = table_get_name(by_object, object->name);

	if (!lookup) {
		lookup = NEW(struct line_lookup);
		lookup->path = xstrdup(mapped->path);
		lookup->is_untrusted = mapped_object_is_untrusted(mapped);
		table_put_name(by_object, object->name, lookup);
		VEC_PUSH(&objects->lookups, lookup);
	}
	table_put(&objects->lookups_by_id, &mapped->info.id, sizeof(u32), lookup);
	return lookup;
}

/* A stack names the first copy of a build that it was seen in, and that may have been deleted. */
static void add_copy(void *value, void *by_object)
{
	const struct mapped_object *mapped = value;
	struct line_lookup *lookup =
		mapped->object ? table_get_name(by_object, mapped->object->name) : NULL;

	if (lookup)
		VEC_PUSH(&lookup->copies, mapped->info.id);
}

static void add_address(struct line_lookup *lookup, const struct mapped_object *mapped, u32 offset)
{
	const struct object_view *view = &mapped->object->view;
	const struct tc_segment *segment;

	if (mapped_object_is_in_kernel(mapped)) {
		VEC_PUSH(&lookup->addresses, offset);
		return;
	}
	segment = tc_segment_find(view->segments, view->segment_count, offset);
	if (segment)
		VEC_PUSH(&lookup->addresses, segment->address + (offset - segment->start));
}

/* Any user can run a program whose DWARF takes for ever, so those come last. */
static int compare_lookups(const void *first, const void *second)
{
	const struct line_lookup *a = *(void *const *)first, *b = *(void *const *)second;

	if (a->is_untrusted != b->is_untrusted)
		return a->is_untrusted - b->is_untrusted;
	return (a->addresses.count < b->addresses.count) -
	       (a->addresses.count > b->addresses.count);
}

static struct line_lookup *current_lookup(const struct dump_objects *objects)
{
	return objects->lookups.items[objects->finished];
}

/* NULL if it has been forgotten meanwhile. */
static struct mapped_object *current_copy(const struct dump_objects *objects)
{
	const struct line_lookup *lookup = current_lookup(objects);

	return find_known(objects, lookup->copies.items[lookup->copies.count - 1]);
}

static int run_lookup(void *arg, struct worker *worker, struct error *error)
{
	const struct line_lookup *lookup = current_lookup(arg);
	const struct address_list addresses = { lookup->addresses.items, lookup->addresses.count };
	const struct mapped_object *mapped = current_copy(arg);

	if (!mapped)
		return error_set(error, -ENOENT, "it has gone");
	return mapped_object_compile_lines(mapped, &addresses, worker, error);
}

static void open_for_lookup(void *arg, struct job *job, const char *path)
{
	struct mapped_object *mapped = current_copy(arg);

	if (mapped)
		mapped_object_open_for_worker(mapped, job, path);
	else
		job_reply_open(job, -ENOENT);
}

static void start_next_lookup(struct dump_objects *objects);

static void on_lookup_done(void *arg, struct job_result *result)
{
	struct dump_objects *objects = arg;
	struct line_lookup *lookup = current_lookup(objects);
	int err = result->code ?: job_map_result(result->fd, &lookup->result);
	bool is_gone = err == -ENOENT || err == -ENODATA || err == -ESTALE;

	objects->job = NULL;
	if (is_gone && --lookup->copies.count && ++lookup->attempts < MAX_ATTEMPTS)
		return start_next_lookup(objects);
	if (!err && lookup->result.iov_len > MAX_TABLE_BYTES - objects->table_bytes) {
		munmap(lookup->result.iov_base, lookup->result.iov_len);
		err = -EFBIG;
	}
	if (err) {
		lookup->result = (struct iovec){};
		lookup->problem = xstrdup(result->code ? result->message : strerror(-err));
	}
	objects->table_bytes += lookup->result.iov_len;
	objects->finished++;
	start_next_lookup(objects);
}

static void start_next_lookup(struct dump_objects *objects)
{
	static const struct job_type type = { "tracectl-object", run_lookup, open_for_lookup,
					      on_lookup_done };
	struct mapped_objects *mapped_objects = objects->mapped_objects;
	const struct mapped_object *mapped;

	if (objects->finished == objects->lookups.count)
		return;
	mapped = current_copy(objects);
	objects->job =
		job_submit(mapped_objects->workers, &type, objects, JOB_URGENT, LOOKUP_TIME_LIMIT);
	job_lend_fd(objects->job, mapped_objects->folders->fetched);
	if (mapped)
		job_set_owner(objects->job, mapped->info.owner);
}

void dump_objects_start_lines(struct dump_objects *objects)
{
	const struct mapped_object *mapped = NULL;
	struct line_lookup *lookup = NULL;
	struct table by_object = {};

	VEC_FOR_EACH(address, &objects->addresses) {
		if (is_first_of_object(objects, address)) {
			mapped = find_known(objects, address->id);
			lookup = needs_lookup(mapped) ? add_lookup(objects, &by_object, mapped) :
							NULL;
		}
		if (lookup)
			add_address(lookup, mapped, address->offset);
	}
	table_for_each(&objects->mapped_objects->by_id, add_copy, &by_object);
	table_release(&by_object, NULL);
	VEC_FOR_EACH(each, &objects->lookups)
		qsort((*each)->copies.items, (*each)->copies.count, sizeof(u32), compare_ids);
	if (objects->lookups.count)
		qsort(objects->lookups.items, objects->lookups.count, sizeof(void *),
		      compare_lookups);
	start_next_lookup(objects);
}

void dump_objects_stop_lines(struct dump_objects *objects)
{
	job_cancel(MOVE(objects->job));
}

static int find_object(void *arg, u32 id, bool needs_lines, struct symbolizer_object *ret)
{
	const struct dump_objects *objects = arg;
	const struct mapped_object *mapped = find_known(objects, id);
	const struct line_lookup *lookup = table_get(&objects->lookups_by_id, &id, sizeof(id));

	if (!mapped)
		return -ENOENT;
	*ret = mapped_object_for_output(mapped);
	if (lookup && lookup->lines)
		ret->lines = lookup->lines;
	return 0;
}

static int check_result(struct line_lookup *lookup, struct error *error)
{
	struct object_view view;
	int err;

	if (!lookup->result.iov_len)
		return error_set(error, -ENODATA, "%s",
				 lookup->problem ?: "reading the debug info took too long");
	err = object_view_init(&view, lookup->result.iov_base, lookup->result.iov_len, error);
	if (!err)
		lookup->lines = view.lines;
	return err;
}

void dump_objects_attach(struct dump_objects *objects, struct dump *dump)
{
	const struct line_lookup *first = NULL;
	struct error error;
	u32 failures = 0;

	dump->symbolizer = (struct symbolizer){ .find_object = find_object, .arg = objects };
	VEC_FOR_EACH(lookup, &objects->lookups) {
		if (check_result(*lookup, first ? NULL : &error) && !failures++)
			first = *lookup;
	}
	if (first)
		dump_add_caveat(dump, "Inlined frames and lines are missing for %s (%s)%s.",
				first->path, error.message,
				failures > 1 ?
					arena_printf(&dump->arena, " and %u more", failures - 1) :
					"");
}

void dump_objects_release(struct dump_objects *objects)
{
	dump_objects_stop_lines(objects);
	VEC_FOR_EACH(item, &objects->lookups) {
		struct line_lookup *lookup = *item;

		if (lookup->result.iov_len)
			munmap(lookup->result.iov_base, lookup->result.iov_len);
		VEC_FREE(&lookup->copies);
		VEC_FREE(&lookup->addresses);
		free(lookup->path);
		free(lookup->problem);
		free(lookup);
	}
	VEC_FREE(&objects->lookups);
	VEC_FREE(&objects->addresses);
	table_release(&objects->lookups_by_id, NULL);
}
