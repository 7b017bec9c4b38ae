// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/control/netlink.h"

#include <linux/module.h>

#include "kmod/hooks/assumptions.h"
#include "kmod/lifecycle/table.h"
#include "kmod/maps/mapped_object.h"
#include "kmod/maps/object.h"
#include "kmod/slot/hit.h"

#define ATTR(name) BIT_ULL(TC_ATTR_##name)
#define SMALL_REPLY 1024

struct command {
	int (*run)(struct request *request);
	u64 required;	/* attributes */
	u32 reply_size; /* at most; 0 for no reply */
};

static int request_info(struct request *request)
{
	struct tc_info info = {
		.protocol_version = TC_PROTOCOL_VERSION,
		.lanes = lane_count(),
		.anchor_address = (unsigned long)schedule,
		.mapped_objects = mapped_objects_count(),
		.slots = slots_count(),
		.hz = HZ,
		.skipped_idle = hits_skipped_idle(),
		.memory = READ_ONCE(all_slots_quota.used),
		.memory_max = READ_ONCE(all_slots_quota.limit),
	};

	objects_describe(&info);
	return nla_put(request->reply, TC_ATTR_INFO, sizeof(info), &info);
}

static int request_upload_begin(struct request *request)
{
	u32 id;
	int err = upload_begin(request->client, request_u32(request, TC_ATTR_SIZE), &id);

	return err ?: nla_put_u32(request->reply, TC_ATTR_UPLOAD, id);
}

static int request_upload_chunk(struct request *request)
{
	const struct nlattr *data = request->attrs[TC_ATTR_DATA];

	return upload_add(request->client, request_u32(request, TC_ATTR_UPLOAD),
			  request_u32(request, TC_ATTR_OFFSET), nla_data(data), nla_len(data));
}

static int request_assumptions_set(struct request *request)
{
	const struct nlattr *data = request->attrs[TC_ATTR_DATA];

	return assumptions_set_verdicts(nla_data(data), nla_len(data), request->why);
}

/* X(command, function, required attributes, largest reply) */
#define COMMANDS(X)                                                                              \
	X(INFO, info, 0, SMALL_REPLY)                                                            \
	X(ASSUMPTIONS_SET, assumptions_set, ATTR(DATA), 0)                                       \
	X(UPLOAD_BEGIN, upload_begin, ATTR(SIZE), SMALL_REPLY)                                   \
	X(UPLOAD_CHUNK, upload_chunk, ATTR(UPLOAD) | ATTR(OFFSET) | ATTR(DATA), 0)               \
	X(OBJECT_GET, object_get, ATTR(KEY), SMALL_REPLY)                                        \
	X(OBJECT_SET_TABLE, object_set_table, ATTR(KEY) | ATTR(TABLE_KIND) | ATTR(UPLOAD), 0)    \
	X(MAPPED_OBJECT_GET, mapped_object_get, ATTR(MAPPED_OBJECT), SMALL_REPLY + PATH_MAX)     \
	X(MAPPED_OBJECT_BIND, mapped_object_bind, ATTR(MAPPED_OBJECT), 0)                        \
	X(MAPPED_OBJECT_RELEASE, mapped_object_release, ATTR(MAPPED_OBJECT), 0)                  \
	X(MAPPED_OBJECT_ADD, mapped_object_add, ATTR(FD), SMALL_REPLY)                           \
	X(SLOT_CREATE, slot_create, ATTR(NAME) | ATTR(SLOT_CONFIG) | ATTR(UPLOAD), SMALL_REPLY)  \
	X(SLOT_ADD_SITES, slot_add_sites, ATTR(SLOT) | ATTR(UPLOAD), 0)                          \
	X(SLOT_HOLD_MODULE, slot_hold_module, ATTR(SLOT) | ATTR(NAME), 0)                        \
	X(SLOT_SET_COMPANION, slot_set_companion, ATTR(SLOT) | ATTR(NAME), 0)                    \
	X(SLOT_PREPARE, slot_prepare, ATTR(SLOT), 0)                                             \
	X(SLOT_START, slot_start, ATTR(SLOT), 0)                                                 \
	X(SLOT_STOP, slot_stop, ATTR(SLOT), 0)                                                   \
	X(SLOT_REMOVE, slot_remove, ATTR(SLOT), 0)                                               \
	X(SLOT_GET, slot_get, ATTR(SLOT), SMALL_REPLY + sizeof(struct tc_slot_info))             \
	X(SLOT_METADATA, slot_metadata, ATTR(SLOT) | ATTR(OFFSET), SMALL_REPLY + METADATA_CHUNK) \
	X(STACK_GET, stack_get, ATTR(SLOT) | ATTR(SERIAL),                                       \
	  SMALL_REPLY + TC_MAX_DEPTH * sizeof(struct tc_frame))                                  \
	X(SLOT_CONFINE, slot_confine, ATTR(SLOT), 0)                                             \
	X(SLOT_PROBE_STATS, slot_probe_stats, ATTR(SLOT) | ATTR(OFFSET),                         \
	  SMALL_REPLY + METADATA_CHUNK)                                                          \
	X(SLOT_HAS_SITES_IN, slot_has_sites_in, ATTR(SLOT) | ATTR(FD), 0)                        \
	X(SLOT_WATCH_PATHS, slot_watch_paths, ATTR(SLOT) | ATTR(UPLOAD), 0)                      \
	X(SLOT_RELEASE_PROCESS, slot_release_process, ATTR(SLOT) | ATTR(PID), 0)                 \
	X(SLOT_DROP_SITES, slot_drop_sites, ATTR(SLOT) | ATTR(FD), 0)                            \
	X(SLOT_SET_METADATA, slot_set_metadata, ATTR(SLOT) | ATTR(METADATA), 0)

static const struct command commands[TC_CMD_COUNT] = {
#define X(name, function, required, reply_size) \
	[TC_CMD_##name] = { request_##function, required, reply_size },
	COMMANDS(X)
#undef X
};

static const struct nla_policy policy[TC_ATTR_COUNT] = {
	[TC_ATTR_UPLOAD] = { .type = NLA_U32 },
	[TC_ATTR_SIZE] = { .type = NLA_U32 },
	[TC_ATTR_OFFSET] = { .type = NLA_U32 },
	[TC_ATTR_DATA] = { .type = NLA_BINARY, .len = TC_MAX_CHUNK },
	[TC_ATTR_KEY] = NLA_POLICY_RANGE(NLA_BINARY, 1, TC_MAX_KEY),
	[TC_ATTR_TABLE_KIND] = NLA_POLICY_MAX(NLA_U32, TC_TABLE_KIND_COUNT - 1),
	[TC_ATTR_MAPPED_OBJECT] = { .type = NLA_U32 },
	[TC_ATTR_SEGMENTS] = { .type = NLA_BINARY,
			       .len = TC_MAX_SEGMENTS * sizeof(struct tc_segment) },
	[TC_ATTR_FD] = { .type = NLA_U32 },
	[TC_ATTR_SLOT] = { .type = NLA_U32 },
	[TC_ATTR_NAME] = { .type = NLA_NUL_STRING, .len = TC_MAX_NAME - 1 },
	[TC_ATTR_SLOT_CONFIG] = NLA_POLICY_EXACT_LEN(sizeof(struct tc_slot_config)),
	[TC_ATTR_METADATA] = { .type = NLA_U32 },
	[TC_ATTR_FORCE] = { .type = NLA_FLAG },
	[TC_ATTR_NEXT] = { .type = NLA_FLAG },
	[TC_ATTR_SERIAL] = { .type = NLA_U64 },
	[TC_ATTR_CPU_BUDGET] = { .type = NLA_U32 },
	[TC_ATTR_SCOPE] = { .type = NLA_NUL_STRING, .len = TC_MAX_SCOPE - 1 },
	[TC_ATTR_PID] = { .type = NLA_U32 },
	[TC_ATTR_HOOKS] = NLA_POLICY_EXACT_LEN(TC_HOOK_COUNT * sizeof(u32)),
};

static int take_upload(struct request *request, enum tc_attribute attribute, struct blob *ret)
{
	if (!request->attrs[attribute])
		return 0;
	return upload_take(request->client, request_u32(request, attribute), ret);
}

static int find_subjects(struct request *request, u8 number)
{
	u64 required = commands[number].required;

	if (number != TC_CMD_UPLOAD_CHUNK) {
		int image_err = take_upload(request, TC_ATTR_UPLOAD, &request->upload);
		int metadata_err = take_upload(request, TC_ATTR_METADATA, &request->metadata);

		if (image_err || metadata_err)
			return image_err ?: metadata_err;
	}
	for (u32 i = 0; i < TC_ATTR_COUNT; i++)
		if (required & BIT_ULL(i) && !request->attrs[i])
			return refuse(request->why, -EINVAL, "the request lacks attribute %u", i);

	if (required & ATTR(SLOT)) {
		request->slot =
			slot_find(request_u32(request, TC_ATTR_SLOT),
				  number == TC_CMD_SLOT_GET && request->attrs[TC_ATTR_NEXT]);
		if (!request->slot)
			return refuse(request->why, -ENOENT, "there is no such slot");
	}
	if (required & ATTR(MAPPED_OBJECT)) {
		request->mapped = mapped_object_find(request_u32(request, TC_ATTR_MAPPED_OBJECT));
		if (!request->mapped)
			return refuse(request->why, -ENOENT, "there is no such mapped object");
	}
	return 0;
}

static struct genl_family family;

static int run_and_reply(struct request *request, struct genl_info *info)
{
	const struct command *command = &commands[info->genlhdr->cmd];
	void *header;
	int err;

	if (!command->reply_size)
		return command->run(request);

	request->reply = genlmsg_new(command->reply_size, GFP_KERNEL | __GFP_NOWARN);
	if (!request->reply)
		return -ENOMEM;
	header = genlmsg_put_reply(request->reply, info, &family, 0, info->genlhdr->cmd);
	err = header ? command->run(request) : -EMSGSIZE;
	if (err) {
		nlmsg_free(request->reply);
		return err;
	}
	genlmsg_end(request->reply, header);
	return genlmsg_reply(request->reply, info);
}

/* The first release's daemon does not look at ours. Newer programs may empty this module. */
static int check_version(u8 version, struct reason *why)
{
	if (version >= TC_PROTOCOL_VERSION)
		return 0;
	return refuse(
		why, -EPROTO,
		"the module speaks protocol %u, and these programs %u; upgrade the package tracectl",
		TC_PROTOCOL_VERSION, version);
}

static int serve(struct sk_buff *skb, struct genl_info *info)
{
	struct request request = { .attrs = info->attrs };
	int err;

	if (!netlink_capable(skb, CAP_SYS_ADMIN)) {
		NL_SET_ERR_MSG(info->extack,
			       "tracing needs CAP_SYS_ADMIN in the initial user namespace");
		return -EPERM;
	}
	request.client = client_enter(info->snd_portid);
	if (!request.client)
		return -ENOMEM;
	request.why = &request.client->why;
	request.why->text[0] = '\0';

	err = check_version(info->genlhdr->version, request.why)  ?:
		      find_subjects(&request, info->genlhdr->cmd) ?:
								    run_and_reply(&request, info);
	if (request.why->text[0])
		info->extack->_msg = request.why->text;

	kvfree(request.upload.data);
	kvfree(request.metadata.data);
	if (request.slot)
		slot_put(request.slot);
	if (request.mapped)
		mapped_object_put(request.mapped);
	client_leave(request.client);
	return err;
}

static const struct genl_small_ops operations[] = {
#define X(name, function, required, reply_size) { .cmd = TC_CMD_##name, .doit = serve },
	COMMANDS(X)
#undef X
};

static struct genl_family family = {
	.name = TC_FAMILY_NAME,
	.version = TC_PROTOCOL_VERSION,
	.maxattr = TC_ATTR_COUNT - 1,
	.policy = policy,
	.parallel_ops = true,
	.module = THIS_MODULE,
	.small_ops = operations,
	.n_small_ops = ARRAY_SIZE(operations),
};

static int socket_event(struct notifier_block *block, unsigned long event, void *data)
{
	const struct netlink_notify *socket = data;

	if (event == NETLINK_URELEASE && socket->protocol == NETLINK_GENERIC &&
	    net_eq(socket->net, &init_net) && client_closed(socket->portid))
		slots_remove_foreground(socket->portid);
	return NOTIFY_DONE;
}

static struct notifier_block socket_notifier = { .notifier_call = socket_event };

int netlink_init(void)
{
	int err = netlink_register_notifier(&socket_notifier);

	if (err)
		return err;
	err = genl_register_family(&family);
	if (err)
		netlink_unregister_notifier(&socket_notifier);
	return err;
}

void netlink_exit(void)
{
	genl_unregister_family(&family);
	netlink_unregister_notifier(&socket_notifier);
	clients_exit();
}
