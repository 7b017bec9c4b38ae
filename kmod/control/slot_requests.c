// SPDX-License-Identifier: GPL-2.0-or-later
/* The netlink commands for slots. */
#include <linux/file.h>

#include "kmod/builtins/companion.h"
#include "kmod/control/netlink.h"
#include "kmod/lifecycle/create.h"
#include "kmod/lifecycle/exec_watch.h"
#include "kmod/lifecycle/states.h"
#include "kmod/lifecycle/table.h"
#include "kmod/sites/sites.h"
#include "kmod/sites/user/program.h"
#include "kmod/unwind/stacks.h"

int request_slot_create(struct request *request)
{
	struct tc_slot_config config;
	int err;

	nla_memcpy(&config, request->attrs[TC_ATTR_SLOT_CONFIG], sizeof(config));
	err = slot_create(nla_data(request->attrs[TC_ATTR_NAME]), &config, &request->upload,
			  request->client->port, &request->slot, request->why);
	if (err)
		return err;
	slot_swap_metadata(request->slot, &request->metadata);
	return nla_put_u32(request->reply, TC_ATTR_SLOT, request->slot->id);
}

int request_slot_add_sites(struct request *request)
{
	return slot_check_lockdown(request->slot, request->why) ?:
		       sites_add(request->slot, &request->upload, request->why);
}

int request_slot_drop_sites(struct request *request)
{
	struct file *file = fget(request_u32(request, TC_ATTR_FD));

	if (!file)
		return refuse(request->why, -EBADF, "the descriptor is not open");
	sites_drop_in_file(request->slot, file);
	fput(file);
	return 0;
}

int request_slot_has_sites_in(struct request *request)
{
	struct file *file = fget(request_u32(request, TC_ATTR_FD));
	bool has_sites;

	if (!file)
		return refuse(request->why, -EBADF, "the descriptor is not open");
	has_sites = slot_has_sites_in(request->slot, file);
	fput(file);
	return has_sites ? 0 : refuse(request->why, -ENODATA, "the slot has no site in that file");
}

int request_slot_watch_paths(struct request *request)
{
	return exec_watch_create(request->slot, &request->upload, request->why);
}

int request_slot_release_process(struct request *request)
{
	exec_watch_release_process(request->slot, request_u32(request, TC_ATTR_PID));
	return 0;
}

int request_slot_hold_module(struct request *request)
{
	return slot_hold_module(request->slot, nla_data(request->attrs[TC_ATTR_NAME]),
				request->why);
}

int request_slot_confine(struct request *request)
{
	const struct nlattr *budget = request->attrs[TC_ATTR_CPU_BUDGET];
	const struct nlattr *scope = request->attrs[TC_ATTR_SCOPE];

	return slot_confine(request->slot, budget ? nla_get_u32(budget) : 0,
			    scope ? nla_data(scope) : NULL, request->why);
}

int request_slot_set_companion(struct request *request)
{
	return companion_bind(request->slot, nla_data(request->attrs[TC_ATTR_NAME]), request->why);
}

int request_slot_prepare(struct request *request)
{
	slot_request(request->slot, REQUEST_PREPARE);
	return 0;
}

int request_slot_start(struct request *request)
{
	slot_request(request->slot, REQUEST_PREPARE);
	slot_request(request->slot, REQUEST_START);
	return 0;
}

int request_slot_stop(struct request *request)
{
	if (request->attrs[TC_ATTR_FORCE])
		slot_request(request->slot, REQUEST_FORCE_STOP);
	slot_stop(request->slot, TC_STOP_REQUESTED);
	return 0;
}

int request_slot_remove(struct request *request)
{
	slot_remove(request->slot);
	return 0;
}

int request_slot_get(struct request *request)
{
	struct slot *slot = request->slot;
	struct tc_slot_info info;
	int err;

	sites_count_missed(slot);
	slot_describe(slot, &info);
	err = nla_put(request->reply, TC_ATTR_SLOT_INFO, sizeof(info), &info) ?:
		      nla_put_string(request->reply, TC_ATTR_NAME, slot->name);
	if (!err && info.state == TC_SLOT_STOPPED && slot->message.text[0])
		err = nla_put_string(request->reply, TC_ATTR_MESSAGE, slot->message.text);
	return err;
}

int request_slot_probe_stats(struct request *request)
{
	const struct probe_stats *stats = probe_stats_first(&request->slot->probes);
	struct nlattr *data = nla_nest_start_noflag(request->reply, TC_ATTR_DATA);
	u32 room = METADATA_CHUNK / sizeof(struct tc_probe_stats);

	if (!data)
		return -EMSGSIZE;
	for (u32 i = request_u32(request, TC_ATTR_OFFSET); stats && i; i--)
		stats = probe_stats_next(stats);
	for (; stats && room; stats = probe_stats_next(stats), room--) {
		struct tc_probe_stats sum;

		probe_stats_describe(stats, &sum);
		if (nla_append(request->reply, sizeof(sum), &sum))
			return -EMSGSIZE;
	}
	nla_nest_end(request->reply, data);
	return 0;
}

static int put_metadata(const struct blob *metadata, void *arg)
{
	struct request *request = arg;
	u32 offset = request_u32(request, TC_ATTR_OFFSET);

	if (offset > metadata->size)
		return refuse(request->why, -EINVAL, "the metadata has only %u bytes",
			      metadata->size);
	return nla_put_u32(request->reply, TC_ATTR_SIZE, metadata->size) ?:
		       nla_put(request->reply, TC_ATTR_DATA,
			       min(metadata->size - offset, METADATA_CHUNK),
			       metadata->data + offset);
}

int request_slot_metadata(struct request *request)
{
	return slot_read_metadata(request->slot, put_metadata, request);
}

int request_slot_set_metadata(struct request *request)
{
	slot_swap_metadata(request->slot, &request->metadata);
	return 0;
}

static int put_stack(struct sk_buff *reply, const struct tc_stack *stack)
{
	struct nlattr *attribute = nla_reserve(reply, TC_ATTR_DATA, tc_stack_data_size(stack));

	if (!attribute)
		return -EMSGSIZE;
	tc_stack_copy(stack, nla_data(attribute));
	return 0;
}

int request_stack_get(struct request *request)
{
	struct tc_stack *stack;
	int err;

	rcu_read_lock();
	stack = stacks_find_serial(stacks_of(request->slot),
				   nla_get_u64(request->attrs[TC_ATTR_SERIAL]));
	if (!stack)
		err = -ENOENT;
	else if (READ_ONCE(stack->data.end) == TC_END_PENDING)
		err = -EAGAIN;
	else
		err = put_stack(request->reply, stack);
	rcu_read_unlock();
	return err;
}
