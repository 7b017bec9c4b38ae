// SPDX-License-Identifier: GPL-2.0-or-later
/* ListObjects(). */
#include <sys/mman.h>

#include "daemon/bus/methods.h"
#include "daemon/bus/reply.h"

static const char *mapped_object_state(const struct mapped_object *mapped)
{
	if (mapped->info.flags & TC_MAPPED_OBJECT_UNLOADED)
		return "unloaded";
	if (mapped->job)
		return "loading";
	if (mapped->bound_key.size)
		return "loaded";
	return mapped->problem ? "failed" : "waiting";
}

static void put_mapped_object(struct reply *reply, const struct mapped_object *mapped)
{
	static const char *const kinds[] = { "kernel", "module", "file", "vdso" };
	static const struct object none = { 0 };
	const struct object *object = mapped->object ?: &none;
	const char *const *texts = object->view.texts;
	struct tc_object_info in_module = { 0 };

	if (mapped->bound_key.size)
		module_object_get(mapped->set->module, &mapped->bound_key, &in_module);

	reply_open_dictionary(reply);
	reply_text(reply, "Path", mapped->path);
	reply_text(reply, "Kind",
		   mapped->info.kind < ARRAY_SIZE(kinds) ? kinds[mapped->info.kind] : "");
	reply_text(reply, "State", mapped_object_state(mapped));
	reply_text(reply, "Key", object->name);
	reply_text(reply, "BuildId", object->view.build_id.size ? object->id : "");
	reply_text(reply, "UnwindSource", texts[OBJECT_TEXT_CFI_SOURCE]);
	reply_text(reply, "SymbolSource", texts[OBJECT_TEXT_SYMBOL_SOURCE]);
	reply_text(reply, "LineSource", texts[OBJECT_TEXT_LINE_SOURCE]);
	reply_text(reply, "Problem", mapped->problem ?: texts[OBJECT_TEXT_MISSING]);
	reply_number(reply, "Place", mapped->info.id);
	reply_number(reply, "Places", in_module.mapped_objects);
	reply_number(reply, "UnwindBytes", in_module.table_size[TC_TABLE_UNWIND]);
	reply_number(reply, "SymbolBytes", in_module.table_size[TC_TABLE_SYMBOLS]);
	reply_number(reply, "LineBytes", in_module.table_size[TC_TABLE_LINES]);
	reply_close_dictionary(reply);
}

typedef VEC(const struct mapped_object *) mapped_object_vec;

static void collect(void *value, void *mapped_objects)
{
	const struct mapped_object *mapped = value;

	if (!mapped->gone_ns)
		VEC_PUSH((mapped_object_vec *)mapped_objects, mapped);
}

static int compare_mapped_objects(const void *first, const void *second)
{
	const struct mapped_object *const *a = first, *const *b = second;

	return (int)(*a)->info.id - (int)(*b)->info.id;
}

/* Overlayfs shows other devices in /proc than the module sees, so the inode and name must do. */
static bool is_mapped(const struct mapped_object *mapped, const char *maps)
{
	const char *slash = strrchr(mapped->path, '/');
	AUTO(freep) char *inode = xasprintf(" %llu ", mapped->info.inode);

	if (!slash)
		return mapped->info.kind == TC_MAPPED_OBJECT_IS_VDSO && strstr(maps, mapped->path);
	for (const char *at = maps; (at = strstr(at, inode)); at++)
		if (memmem(at, strcspn(at, "\n"), slash, strlen(slash)))
			return true;
	return false;
}

/* maps is NULL for all of them. */
static int reply_with_objects(struct trace_set *set, sd_bus_message *call, const char *maps)
{
	struct reply reply = reply_begin(call, "a{sv}");
	mapped_object_vec mapped_objects = { 0 };

	table_for_each(&set->mapped_objects.by_id, collect, &mapped_objects);
	if (mapped_objects.count)
		qsort(mapped_objects.items, mapped_objects.count,
		      sizeof(const struct mapped_object *), compare_mapped_objects);
	VEC_FOR_EACH(mapped, &mapped_objects)
		if (!maps || is_mapped(*mapped, maps))
			put_mapped_object(&reply, *mapped);
	VEC_FREE(&mapped_objects);
	return reply_send(&reply);
}

struct query {
	struct trace_set *set;
	sd_bus_message *call;
	u64 pid;
};

/* In a worker, since it waits for the process's mmap lock. */
static int read_maps(void *arg, struct worker *worker, struct error *error)
{
	const struct query *query = arg;
	AUTO(freep) char *path = xasprintf("/proc/%llu/maps", query->pid);
	AUTO(closep) int fd = opener_open(&direct_opener, path);
	AUTO(buffer_release) struct buffer maps = { 0 };
	int err = fd < 0 ? fd : buffer_read_fd(&maps, fd, 64U << 20);

	if (err)
		return err == -ENOENT ? -ESRCH : err;
	return worker_give_bytes(buffer_text(&maps), maps.size + 1, error);
}

static void on_maps(void *arg, struct job_result *result)
{
	AUTO(freep) struct query *query = arg;
	struct iovec maps;
	int err = result->code ?: job_map_result(result->fd, &maps);

	if (!err) {
		err = reply_with_objects(query->set, query->call, maps.iov_base);
		munmap(maps.iov_base, maps.iov_len);
	}
	if (err < 0)
		sd_bus_reply_method_errnof(query->call, err, "cannot look at process %llu: %s",
					   query->pid, strerror(-err));
	sd_bus_message_unref(query->call);
}

int bus_list_objects(sd_bus_message *call, void *arg, sd_bus_error *error)
{
	static const struct job_type type = { "tracectl-maps", read_maps, NULL, on_maps };
	struct trace_set *set = ((struct bus_server *)arg)->traces;
	uint64_t pid;
	int err = sd_bus_message_read(call, "t", &pid);

	if (err < 0)
		return err;
	if (!pid)
		return reply_with_objects(set, call, NULL);

	struct query query = { set, sd_bus_message_ref(call), pid };
	job_submit(set->workers, &type, xmemdup(&query, sizeof(query)), JOB_URGENT, 20);
	return 1;
}
