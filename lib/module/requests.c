// SPDX-License-Identifier: GPL-2.0-or-later
/* The requests that go through generic netlink. */
#include "lib/module/netlink.h"

/* Sends the request, and copies one attribute of its reply. */
static int ask(struct module *module, enum tc_attribute type, void *ret, size_t size)
{
	int err = netlink_send(module);

	if (!err)
		netlink_get(module, type, ret, size);
	return err;
}

static void begin_mapped_object(struct module *module, enum tc_command command,
				u32 mapped_object_id)
{
	netlink_begin(module, command);
	netlink_put_u32(module, TC_ATTR_MAPPED_OBJECT, mapped_object_id);
}

static void begin_slot(struct module *module, enum tc_command command, u32 slot)
{
	netlink_begin(module, command);
	netlink_put_u32(module, TC_ATTR_SLOT, slot);
}

static int upload(struct module *module, const void *data, size_t size, u32 *ret)
{
	netlink_begin(module, TC_CMD_UPLOAD_BEGIN);
	netlink_put_u32(module, TC_ATTR_SIZE, min_t(size_t, size, U32_MAX));

	int err = ask(module, TC_ATTR_UPLOAD, ret, sizeof(*ret));
	for (size_t at = 0; !err && at < size; at += TC_MAX_CHUNK) {
		netlink_begin(module, TC_CMD_UPLOAD_CHUNK);
		netlink_put_u32(module, TC_ATTR_UPLOAD, *ret);
		netlink_put_u32(module, TC_ATTR_OFFSET, at);
		netlink_put(module, TC_ATTR_DATA, (const char *)data + at,
			    min_t(size_t, size - at, TC_MAX_CHUNK));
		err = netlink_send(module);
	}
	return err;
}

int module_info(struct module *module, struct tc_info *ret)
{
	netlink_begin(module, TC_CMD_INFO);
	return ask(module, TC_ATTR_INFO, ret, sizeof(*ret));
}

int module_assumptions_set(struct module *module, const char *verdicts)
{
	netlink_begin(module, TC_CMD_ASSUMPTIONS_SET);
	netlink_put(module, TC_ATTR_DATA, verdicts, min_t(size_t, strlen(verdicts), TC_MAX_CHUNK));
	return netlink_send(module);
}

int module_object_get(struct module *module, const struct module_key *key,
		      struct tc_object_info *ret)
{
	netlink_begin(module, TC_CMD_OBJECT_GET);
	netlink_put(module, TC_ATTR_KEY, key->bytes, key->size);
	return ask(module, TC_ATTR_OBJECT_INFO, ret, sizeof(*ret));
}

int module_object_set_table(struct module *module, const struct module_key *key,
			    enum tc_table_kind kind, const void *data, size_t size)
{
	u32 table;
	int err = upload(module, data, size, &table);

	if (err)
		return err;
	netlink_begin(module, TC_CMD_OBJECT_SET_TABLE);
	netlink_put(module, TC_ATTR_KEY, key->bytes, key->size);
	netlink_put_u32(module, TC_ATTR_TABLE_KIND, kind);
	netlink_put_u32(module, TC_ATTR_UPLOAD, table);
	return netlink_send(module);
}

static void get_text(const struct module *module, enum tc_attribute type, char *to, size_t size)
{
	netlink_get(module, type, to, size - 1);
	to[size - 1] = '\0';
}

int module_mapped_object_get(struct module *module, u32 mapped_object_id,
			     struct module_mapped_object *ret)
{
	begin_mapped_object(module, TC_CMD_MAPPED_OBJECT_GET, mapped_object_id);

	int err = ask(module, TC_ATTR_MAPPED_OBJECT_INFO, &ret->info, sizeof(ret->info));
	if (err)
		return err;
	get_text(module, TC_ATTR_PATH, ret->path, sizeof(ret->path));
	ret->key.size = netlink_get(module, TC_ATTR_KEY, ret->key.bytes, sizeof(ret->key.bytes));
	ret->build_id_size =
		netlink_get(module, TC_ATTR_BUILD_ID, ret->build_id, sizeof(ret->build_id));
	return 0;
}

int module_mapped_object_bind(struct module *module, u32 mapped_object_id,
			      const struct module_binding *binding)
{
	begin_mapped_object(module, TC_CMD_MAPPED_OBJECT_BIND, mapped_object_id);
	if (binding->key)
		netlink_put(module, TC_ATTR_KEY, binding->key->bytes, binding->key->size);
	if (binding->segment_count)
		netlink_put(module, TC_ATTR_SEGMENTS, binding->segments,
			    binding->segment_count * sizeof(struct tc_segment));
	if (binding->hooks)
		netlink_put(module, TC_ATTR_HOOKS, binding->hooks, TC_HOOK_COUNT * sizeof(u32));
	return netlink_send(module);
}

int module_mapped_object_release(struct module *module, u32 mapped_object_id)
{
	begin_mapped_object(module, TC_CMD_MAPPED_OBJECT_RELEASE, mapped_object_id);
	return netlink_send(module);
}

int module_mapped_object_add(struct module *module, int fd, u32 *ret)
{
	netlink_begin(module, TC_CMD_MAPPED_OBJECT_ADD);
	netlink_put_u32(module, TC_ATTR_FD, fd);
	return ask(module, TC_ATTR_MAPPED_OBJECT, ret, sizeof(*ret));
}

int module_slot_create(struct module *module, const char *name, const struct tc_slot_config *config,
		       const void *image, size_t image_size, const struct buffer *metadata,
		       u32 *ret)
{
	u32 image_upload, metadata_upload = 0;
	int err = upload(module, image, image_size, &image_upload);

	if (!err && metadata->size)
		err = upload(module, metadata->data, metadata->size, &metadata_upload);
	if (err)
		return err;

	netlink_begin(module, TC_CMD_SLOT_CREATE);
	netlink_put_text(module, TC_ATTR_NAME, name);
	netlink_put(module, TC_ATTR_SLOT_CONFIG, config, sizeof(*config));
	netlink_put_u32(module, TC_ATTR_UPLOAD, image_upload);
	if (metadata->size)
		netlink_put_u32(module, TC_ATTR_METADATA, metadata_upload);
	return ask(module, TC_ATTR_SLOT, ret, sizeof(*ret));
}

static int give_to_slot(struct module *module, enum tc_command command, u32 slot,
			enum tc_attribute type, const struct buffer *bytes)
{
	u32 id;
	int err = upload(module, bytes->data, bytes->size, &id);

	if (err)
		return err;
	begin_slot(module, command, slot);
	netlink_put_u32(module, type, id);
	return netlink_send(module);
}

int module_slot_add_sites(struct module *module, u32 slot, const struct buffer *specs)
{
	return give_to_slot(module, TC_CMD_SLOT_ADD_SITES, slot, TC_ATTR_UPLOAD, specs);
}

int module_slot_set_metadata(struct module *module, u32 slot, const struct buffer *metadata)
{
	return give_to_slot(module, TC_CMD_SLOT_SET_METADATA, slot, TC_ATTR_METADATA, metadata);
}

static int send_number(struct module *module, enum tc_command command, u32 slot,
		       enum tc_attribute type, u32 number)
{
	begin_slot(module, command, slot);
	netlink_put_u32(module, type, number);
	return netlink_send(module);
}

int module_slot_drop_sites(struct module *module, u32 slot, int fd)
{
	return send_number(module, TC_CMD_SLOT_DROP_SITES, slot, TC_ATTR_FD, fd);
}

int module_slot_has_sites_in(struct module *module, u32 slot, int fd)
{
	return send_number(module, TC_CMD_SLOT_HAS_SITES_IN, slot, TC_ATTR_FD, fd);
}

int module_slot_watch_paths(struct module *module, u32 slot, const struct buffer *paths)
{
	return give_to_slot(module, TC_CMD_SLOT_WATCH_PATHS, slot, TC_ATTR_UPLOAD, paths);
}

int module_slot_release_process(struct module *module, u32 slot, u32 pid)
{
	return send_number(module, TC_CMD_SLOT_RELEASE_PROCESS, slot, TC_ATTR_PID, pid);
}

int module_slot_hold_module(struct module *module, u32 slot, const char *glob)
{
	begin_slot(module, TC_CMD_SLOT_HOLD_MODULE, slot);
	netlink_put_text(module, TC_ATTR_NAME, glob);
	return netlink_send(module);
}

int module_slot_confine(struct module *module, u32 slot, u32 budget_ppm, const char *scope)
{
	begin_slot(module, TC_CMD_SLOT_CONFINE, slot);
	netlink_put_u32(module, TC_ATTR_CPU_BUDGET, budget_ppm);
	if (scope)
		netlink_put_text(module, TC_ATTR_SCOPE, scope);
	return netlink_send(module);
}

int module_slot_set_companion(struct module *module, u32 slot, const char *name)
{
	begin_slot(module, TC_CMD_SLOT_SET_COMPANION, slot);
	netlink_put_text(module, TC_ATTR_NAME, name);
	return netlink_send(module);
}

int module_slot_prepare(struct module *module, u32 slot)
{
	begin_slot(module, TC_CMD_SLOT_PREPARE, slot);
	return netlink_send(module);
}

int module_slot_start(struct module *module, u32 slot)
{
	begin_slot(module, TC_CMD_SLOT_START, slot);
	return netlink_send(module);
}

int module_slot_stop(struct module *module, u32 slot, bool force)
{
	begin_slot(module, TC_CMD_SLOT_STOP, slot);
	if (force)
		netlink_put(module, TC_ATTR_FORCE, NULL, 0);
	return netlink_send(module);
}

int module_slot_remove(struct module *module, u32 slot)
{
	begin_slot(module, TC_CMD_SLOT_REMOVE, slot);
	return netlink_send(module);
}

static int ask_slot(struct module *module, struct module_slot *ret)
{
	int err = ask(module, TC_ATTR_SLOT_INFO, &ret->info, sizeof(ret->info));

	if (err)
		return err;
	get_text(module, TC_ATTR_NAME, ret->name, sizeof(ret->name));
	get_text(module, TC_ATTR_MESSAGE, ret->message, sizeof(ret->message));
	return 0;
}

int module_slot_get(struct module *module, u32 slot, struct module_slot *ret)
{
	begin_slot(module, TC_CMD_SLOT_GET, slot);
	return ask_slot(module, ret);
}

int module_slot_next(struct module *module, u32 from, struct module_slot *ret)
{
	begin_slot(module, TC_CMD_SLOT_GET, from);
	netlink_put(module, TC_ATTR_NEXT, NULL, 0);
	return ask_slot(module, ret);
}

/* Appends the reply's DATA, and returns its size. */
static u32 take_data(const struct module *module, struct buffer *to)
{
	const struct nlattr *data = netlink_reply(module, TC_ATTR_DATA);

	if (!data)
		return 0;
	buffer_add(to, nla_data(data), nla_len(data));
	return nla_len(data);
}

int module_slot_metadata(struct module *module, u32 slot, struct buffer *to)
{
	u32 offset = 0, size, taken;

	do {
		begin_slot(module, TC_CMD_SLOT_METADATA, slot);
		netlink_put_u32(module, TC_ATTR_OFFSET, offset);

		int err = ask(module, TC_ATTR_SIZE, &size, sizeof(size));
		if (err)
			return err;
		taken = take_data(module, to);
		offset += taken;
	} while (taken && offset < size);
	return 0;
}

int module_slot_accounts(struct module *module, u32 slot, struct buffer *to)
{
	u32 offset = 0, taken;

	do {
		begin_slot(module, TC_CMD_SLOT_PROBE_STATS, slot);
		netlink_put_u32(module, TC_ATTR_OFFSET, offset);

		int err = netlink_send(module);
		if (err)
			return err;
		taken = take_data(module, to) / sizeof(struct tc_probe_stats);
		offset += taken;
	} while (taken);
	return 0;
}

int module_stack_get(struct module *module, u32 slot, u64 serial, struct buffer *to)
{
	begin_slot(module, TC_CMD_STACK_GET, slot);
	netlink_put(module, TC_ATTR_SERIAL, &serial, sizeof(serial));

	int err = netlink_send(module);
	if (!err)
		take_data(module, to);
	return err;
}
