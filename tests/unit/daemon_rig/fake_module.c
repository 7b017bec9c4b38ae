// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/daemon_rig/fake_module.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "daemon/host/watches.h"
#include "lib/module/netlink.h"
#include "runtime/abi/ring.h"
#include "tests/unit/support/common.h"
#include "tests/unit/support/fake_trace.h"

struct module fake_module;

/* One request. An attribute is a struct nlattr and its payload, or empty. */
static enum tc_command command;
static struct buffer request[TC_ATTR_COUNT], reply[TC_ATTR_COUNT];
static struct buffer uploads[2]; /* by id; no request takes more */
static u32 upload_count;
static const char *reason = "";

static void put(struct buffer *attribute, const void *data, size_t size)
{
	buffer_release(attribute);
	buffer_add(attribute, &(struct nlattr){ .nla_len = NLA_HDRLEN + size }, NLA_HDRLEN);
	if (size)
		buffer_add(attribute, data, size);
}

static const void *given(enum tc_attribute type)
{
	return request[type].size ? request[type].data + NLA_HDRLEN : NULL;
}

static u32 given_u32(enum tc_attribute type)
{
	const u32 *number = given(type);

	return number ? *number : 0;
}

static void give_text(enum tc_attribute type, const char *text)
{
	put(&reply[type], text, strlen(text) + 1);
}

static void announce(enum tc_event_type type, u32 id)
{
	const struct tc_event event = { type, id };

	if (fake_module.events)
		assert_int_equal(write(fake_module.events, &event, sizeof(event)), sizeof(event));
}

void fake_slot_enter(struct fake_slot *slot, enum tc_slot_state state)
{
	slot->info.state = state;
	announce(TC_EVENT_SLOT, slot->info.id);
}

static void enter_unless_slow(struct fake_slot *slot, enum tc_slot_state state)
{
	if (!(fake_module.slow_states & 1U << state))
		fake_slot_enter(slot, state);
}

void fake_slot_stop(struct fake_slot *slot, enum tc_stop_cause cause)
{
	if (slot->info.state >= TC_SLOT_STOPPING)
		return;
	slot->info.stop_cause = cause;
	fake_slot_enter(slot, TC_SLOT_STOPPING);
	enter_unless_slow(slot, TC_SLOT_STOPPED);
}

void fake_slot_remove(struct fake_slot *slot)
{
	announce(TC_EVENT_SLOT, MOVE_OUT(slot->info.id, 0));
	buffer_release(&slot->metadata);
	close(slot->rings);
}

struct fake_slot *fake_slot(const char *name)
{
	for (u32 id = fake_module.last_slot; id; id--)
		if (fake_module.slots[id].info.id && !strcmp(fake_module.slots[id].name, name))
			return &fake_module.slots[id];
	return NULL;
}

u32 fake_slot_count(void)
{
	u32 count = 0;

	for (u32 id = 1; id <= fake_module.last_slot; id++)
		count += !!fake_module.slots[id].info.id;
	return count;
}

struct fake_object *fake_insmod(const char *name, u8 build_id)
{
	u32 id = TC_MAPPED_OBJECT_KERNEL + 1;

	while (fake_module.objects[id].info.id)
		id++;
	fake_module.objects[id] = (struct fake_object){
		{ .id = id, .kind = TC_MAPPED_OBJECT_IS_MODULE, .flags = TC_MAPPED_OBJECT_HELD },
		name,
		build_id
	};
	announce(TC_EVENT_MAPPED_OBJECT, id);
	return &fake_module.objects[id];
}

void fake_module_reset(void)
{
	int events = MOVE_OUT(fake_module.events, 0);

	if (events)
		close(events);
	for (u32 id = 1; id <= fake_module.last_slot; id++)
		if (fake_module.slots[id].info.id)
			fake_slot_remove(&fake_module.slots[id]);
	fake_module = (struct module){
		.objects[TC_MAPPED_OBJECT_KERNEL] = { { .id = TC_MAPPED_OBJECT_KERNEL },
						      "kernel",
						      0 },
	};
}

static void take_metadata(struct fake_slot *slot)
{
	if (!given(TC_ATTR_METADATA))
		return;
	buffer_release(&slot->metadata);
	slot->metadata = MOVE_OUT(uploads[given_u32(TC_ATTR_METADATA)], (struct buffer){ 0 });
}

static int create_slot(void)
{
	u32 id = ++fake_module.last_slot;
	struct fake_slot *slot = &fake_module.slots[id];

	assert_true(id < FAKE_MAX_SLOTS);
	slot->info = (struct tc_slot_info){ .id = id, .one_in = 1 };
	memcpy(&slot->info.config, given(TC_ATTR_SLOT_CONFIG), sizeof(slot->info.config));
	snprintf(slot->name, sizeof(slot->name), "%s", (const char *)given(TC_ATTR_NAME));
	take_metadata(slot);
	slot->rings = memfd_create("rings", MFD_CLOEXEC);
	assert_int_equal(ftruncate(slot->rings,
				   (off_t)tc_ring_data_offset(
					   FAKE_LANES, slot->info.config.ring_size, FAKE_LANES)),
			 0);
	put(&reply[TC_ATTR_SLOT], &id, sizeof(id));
	return 0;
}

static void add_sites(struct fake_slot *slot)
{
	const struct buffer *specs = &uploads[given_u32(TC_ATTR_UPLOAD)];

	for (size_t at = 0; at < specs->size; slot->info.sites++) {
		const struct tc_site_spec *spec = (const void *)(specs->data + at);

		assert_true(slot->info.sites < FAKE_MAX_SITES);
		slot->site_inodes[slot->info.sites] = file_version_of(spec->fd).inode;
		at += spec->size;
	}
}

static int find_sites_in(struct fake_slot *slot, bool drops)
{
	u64 inode = file_version_of((int)given_u32(TC_ATTR_FD)).inode;

	for (u32 i = 0; i < slot->info.sites; i++) {
		if (slot->site_inodes[i] != inode)
			continue;
		if (drops)
			slot->site_inodes[i] = slot->site_inodes[--slot->info.sites];
		return 0;
	}
	return drops ? 0 : -ENODATA;
}

static int start_slot(struct fake_slot *slot)
{
	if (slot->info.state != TC_SLOT_PREPARED)
		return -EBUSY;
	slot->has_begun = true;
	if (fake_module.fails_arming) {
		slot->message = "no breakpoint fits";
		fake_slot_stop(slot, TC_STOP_ARMING_FAILED);
	} else {
		enter_unless_slow(slot, TC_SLOT_RUNNING);
	}
	return 0;
}

static int serve_slot(struct fake_slot *slot)
{
	switch (command) {
	case TC_CMD_SLOT_GET:
		put(&reply[TC_ATTR_SLOT_INFO], &slot->info, sizeof(slot->info));
		give_text(TC_ATTR_NAME, slot->name);
		give_text(TC_ATTR_MESSAGE, slot->message ?: "");
		return 0;
	case TC_CMD_SLOT_METADATA:
		put(&reply[TC_ATTR_SIZE], &(u32){ slot->metadata.size }, sizeof(u32));
		put(&reply[TC_ATTR_DATA], slot->metadata.data, slot->metadata.size);
		return 0;
	case TC_CMD_SLOT_SET_METADATA:
		take_metadata(slot);
		return 0;
	case TC_CMD_SLOT_ADD_SITES:
		add_sites(slot);
		return 0;
	case TC_CMD_SLOT_HAS_SITES_IN:
	case TC_CMD_SLOT_DROP_SITES:
		return find_sites_in(slot, command == TC_CMD_SLOT_DROP_SITES);
	case TC_CMD_SLOT_CONFINE:
		slot->info.cpu_budget_ppm =
			given_u32(TC_ATTR_CPU_BUDGET) ?: slot->info.cpu_budget_ppm;
		snprintf(slot->scope, sizeof(slot->scope), "%s",
			 (const char *)given(TC_ATTR_SCOPE) ?: "");
		return 0;
	case TC_CMD_SLOT_PREPARE:
		enter_unless_slow(slot, TC_SLOT_PREPARED);
		return 0;
	case TC_CMD_SLOT_START:
		return start_slot(slot);
	case TC_CMD_SLOT_STOP:
		if (slot->info.state < TC_SLOT_STOPPING)
			slot->has_ended = slot->has_begun && !given(TC_ATTR_FORCE);
		fake_slot_stop(slot, TC_STOP_REQUESTED);
		return 0;
	case TC_CMD_SLOT_REMOVE:
		fake_slot_remove(slot);
		return 0;
	case TC_CMD_SLOT_RELEASE_PROCESS:
		slot->info.held_pid = 0;
		return 0;
	default:
		return 0;
	}
}

static int serve_object(struct fake_object *object)
{
	if (!object->info.id)
		return -ENOENT;
	if (command == TC_CMD_MAPPED_OBJECT_BIND)
		object->info.flags |= TC_MAPPED_OBJECT_BOUND;
	if (command == TC_CMD_MAPPED_OBJECT_RELEASE)
		object->info.flags &= ~TC_MAPPED_OBJECT_HELD;
	put(&reply[TC_ATTR_MAPPED_OBJECT_INFO], &object->info, sizeof(object->info));
	give_text(TC_ATTR_PATH, object->name);
	put(&reply[TC_ATTR_BUILD_ID], &object->build_id, !!object->build_id);
	return 0;
}

static int serve(void)
{
	const struct tc_info info = { .protocol_version = TC_PROTOCOL_VERSION,
				      .lanes = FAKE_LANES,
				      .slots = fake_slot_count(),
				      .table_bytes_max = U32_MAX };
	u32 id = given_u32(TC_ATTR_SLOT);

	switch (command) {
	case TC_CMD_INFO:
		put(&reply[TC_ATTR_INFO], &info, sizeof(info));
		return 0;
	case TC_CMD_UPLOAD_BEGIN:
		id = upload_count++ % ARRAY_SIZE(uploads);
		buffer_release(&uploads[id]);
		put(&reply[TC_ATTR_UPLOAD], &id, sizeof(id));
		return 0;
	case TC_CMD_UPLOAD_CHUNK:
		buffer_add(&uploads[given_u32(TC_ATTR_UPLOAD)], given(TC_ATTR_DATA),
			   request[TC_ATTR_DATA].size - NLA_HDRLEN);
		return 0;
	case TC_CMD_SLOT_CREATE:
		return create_slot();
	default:
		break;
	}
	if (given(TC_ATTR_MAPPED_OBJECT))
		return serve_object(&fake_module.objects[given_u32(TC_ATTR_MAPPED_OBJECT)]);
	if (!given(TC_ATTR_SLOT))
		return -ENOENT;
	while (given(TC_ATTR_NEXT) && id < fake_module.last_slot && !fake_module.slots[id].info.id)
		id++;
	return fake_module.slots[id].info.id ? serve_slot(&fake_module.slots[id]) : -ENOENT;
}

static int injected_failure(enum tc_command what)
{
	if (++fake_module.requests != fake_module.failing_request)
		return what && what == fake_module.refused_command ? -EINVAL : 0;
	fake_module.failed_command = what;
	return -ENOMEM;
}

void netlink_begin(struct module *module, enum tc_command new_command)
{
	command = new_command;
	for (int i = 0; i < TC_ATTR_COUNT; i++) {
		buffer_release(&request[i]);
		buffer_release(&reply[i]);
	}
}

void netlink_put(struct module *module, enum tc_attribute type, const void *data, size_t size)
{
	put(&request[type], data, size);
}

int netlink_send(struct module *module)
{
	int err = injected_failure(command) ?: serve();

	reason = err ? strerror(-err) : "";
	return err;
}

const struct nlattr *netlink_reply(const struct module *module, enum tc_attribute type)
{
	return reply[type].size ? (const struct nlattr *)reply[type].data : NULL;
}

size_t netlink_get(const struct module *module, enum tc_attribute type, void *to, size_t size)
{
	memset(to, 0, size);
	return nla_memcpy(to, netlink_reply(module, type), (int)size);
}

int module_connect(struct module **ret, struct error *error)
{
	*ret = &fake_module;
	return 0;
}

void module_free(struct module *module)
{
}

const char *module_reason(const struct module *module)
{
	return reason;
}

int module_open_device(unsigned long role, u32 argument)
{
	int ends[2], err = injected_failure(TC_CMD_UNSPEC);

	if (err)
		return err;
	if (role == TC_IOC_RINGS)
		return dup(fake_module.slots[argument].rings);

	assert_int_equal(pipe2(ends, O_NONBLOCK | O_CLOEXEC), 0);
	if (fake_module.events)
		close(fake_module.events);
	fake_module.events = ends[1];
	for (u32 id = 0; id < FAKE_MAX_OBJECTS; id++)
		if (fake_module.objects[id].info.id)
			announce(TC_EVENT_MAPPED_OBJECT, id);
	return ends[0];
}

int module_open_mapped_object(u32 mapped_object_id)
{
	static const char symbols[] = "100 20 t " FAKE_MODULE_SYMBOL "\n";

	return fd_holding(symbols, strlen(symbols));
}

int module_open_module_file(u32 mapped_object_id)
{
	return -ENODATA;
}
