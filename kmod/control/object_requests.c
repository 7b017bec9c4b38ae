// SPDX-License-Identifier: GPL-2.0-or-later
/* The netlink commands for objects and mapped objects. */
#include <linux/file.h>

#include "kmod/control/netlink.h"
#include "kmod/lifecycle/table.h"
#include "kmod/maps/kernel_code.h"
#include "kmod/maps/mapped_file.h"
#include "kmod/maps/process_maps.h"

/* How long a mapped object that the daemon added waits for a process to map it. */
#define ADDED_MAPPED_OBJECT_LIFE (60 * HZ)

/* Returns buffer, filled; or NULL if the request has no key. */
static const struct object_key *key_of(const struct request *request, struct object_key *buffer)
{
	const struct nlattr *key = request->attrs[TC_ATTR_KEY];

	if (!key)
		return NULL;
	*buffer = (struct object_key){ .size = nla_len(key) };
	nla_memcpy(buffer->bytes, key, sizeof(buffer->bytes));
	return buffer;
}

int request_object_get(struct request *request)
{
	struct tc_object_info info = {};
	struct object_key key;

	return object_describe(key_of(request, &key), &info) ?:
		       nla_put(request->reply, TC_ATTR_OBJECT_INFO, sizeof(info), &info);
}

int request_object_set_table(struct request *request)
{
	struct object_key key;

	return object_set_table(key_of(request, &key), request_u32(request, TC_ATTR_TABLE_KIND),
				&request->upload, request->why);
}

static int put_segments(struct sk_buff *reply, const struct tc_segment *segments, u32 count)
{
	return count ? nla_put(reply, TC_ATTR_SEGMENTS, count * sizeof(*segments), segments) : 0;
}

static int put_binding(struct sk_buff *reply, const struct mapped_object *mapped,
		       struct tc_mapped_object_info *info)
{
	const struct binding *binding;
	int err = 0;

	rcu_read_lock();
	binding = mapped_object_binding(mapped);
	if (binding) {
		info->flags |= TC_MAPPED_OBJECT_BOUND;
		err = put_segments(reply, binding->segments, binding->segment_count);
	}
	if (!err && binding && binding->object)
		err = nla_put(reply, TC_ATTR_KEY, binding->object->key.size,
			      binding->object->key.bytes);
	rcu_read_unlock();
	return err;
}

static int put_kernel_code(struct sk_buff *reply, const struct kernel_code *code)
{
	int err;

	mutex_lock(&kernel_code_lock);
	err = put_segments(reply, code->segments, code->segment_count);
	if (!err && code->build_id_size)
		err = nla_put(reply, TC_ATTR_BUILD_ID, code->build_id_size, code->build_id);
	mutex_unlock(&kernel_code_lock);
	return err;
}

int request_mapped_object_get(struct request *request)
{
	struct mapped_object *mapped = request->mapped;
	struct tc_mapped_object_info info = { .id = mapped->id,
					      .kind = mapped->kind,
					      .flags = atomic_read(&mapped->flags) };
	int err = put_binding(request->reply, mapped, &info);

	if (!mapped_object_is_kernel_code(mapped))
		mapped_file_describe(mapped, &info);
	else if (!err)
		err = put_kernel_code(request->reply, kernel_code_of(mapped));
	if (!err)
		err = nla_put_string(request->reply, TC_ATTR_PATH, mapped->path);
	return err ?: nla_put(request->reply, TC_ATTR_MAPPED_OBJECT_INFO, sizeof(info), &info);
}

static int locate_hooks(const struct request *request)
{
	const u32 *offsets = nla_data(request->attrs[TC_ATTR_HOOKS]);
	unsigned long addresses[TC_HOOK_COUNT];

	for (u32 i = 0; i < TC_HOOK_COUNT; i++)
		addresses[i] = offsets[i] ? kernel_base() + offsets[i] : 0;
	return process_maps_hooks_locate(addresses, request->why);
}

int request_mapped_object_bind(struct request *request)
{
	const struct nlattr *attribute = request->attrs[TC_ATTR_SEGMENTS];
	const void *segments = attribute ? nla_data(attribute) : NULL;
	u32 size = attribute ? nla_len(attribute) : 0, count = size / sizeof(struct tc_segment);
	struct object_key buffer;
	const struct object_key *key = key_of(request, &buffer);
	int err;

	if (size % sizeof(struct tc_segment))
		return refuse(request->why, -EINVAL, "the last segment is cut short");
	if (mapped_object_is_kernel_code(request->mapped)) {
		err = kernel_code_bind(request->mapped, key, segments, count, request->why);
		return !err && request->attrs[TC_ATTR_HOOKS] ? locate_hooks(request) : err;
	}
	err = mapped_file_bind(request->mapped, key, segments, count, request->why);
	slots_finish_stacks();
	return err;
}

int request_mapped_object_release(struct request *request)
{
	if (request->mapped->kind != TC_MAPPED_OBJECT_IS_MODULE)
		return refuse(request->why, -EINVAL, "only a module can be held");
	mapped_object_set_flags(request->mapped, 0, TC_MAPPED_OBJECT_HELD);
	complete_all(&kernel_code_of(request->mapped)->released);
	return 0;
}

int request_mapped_object_add(struct request *request)
{
	struct file *file = fget(request_u32(request, TC_ATTR_FD));
	struct mapped_object *mapped;
	int err;

	if (!file)
		return refuse(request->why, -EBADF, "the descriptor is not open");
	if (!S_ISREG(file_inode(file)->i_mode)) {
		fput(file);
		return refuse(request->why, -EINVAL, "the descriptor is not of a regular file");
	}
	mapped = mapped_file_get(file, 0);
	fput(file);
	if (!mapped)
		return refuse(request->why, -ENOSPC, "there is no room for another mapped object");
	WRITE_ONCE(mapped->kept_until, get_jiffies_64() + ADDED_MAPPED_OBJECT_LIFE);
	err = nla_put_u32(request->reply, TC_ATTR_MAPPED_OBJECT, mapped->id);
	mapped_object_put(mapped);
	return err;
}
