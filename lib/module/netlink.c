// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/module/netlink.h"

#include <netlink/genl/ctrl.h>

#include "lib/module/signing.h"

/* Above the largest chunk and the largest reply. */
#define MESSAGE_SIZE (64U << 10)

struct module {
	struct nl_sock *socket;
	int family;
	struct nl_msg *request;
	bool request_is_damaged;
	struct nlattr *attributes[TC_ATTR_COUNT]; /* in reply */
	struct nlmsghdr *reply, *acknowledgement;
	struct error reason;
};

int module_connect_any(struct module **ret, u32 *ret_protocol, struct error *error)
{
	AUTO(module_freep) struct module *module = NEW(struct module);
	const int on = 1;
	struct tc_info info;

	module->reply = xreallocarray(NULL, 1, MESSAGE_SIZE);
	module->acknowledgement = xreallocarray(NULL, 1, MESSAGE_SIZE);
	module->socket = nl_socket_alloc();

	int err = module->socket ? genl_connect(module->socket) : -NLE_NOMEM;
	if (!err)
		err = nl_socket_set_buffer_size(module->socket, 2 * MESSAGE_SIZE, 2 * MESSAGE_SIZE);
	if (err)
		return error_set(error, -EIO, "cannot use generic netlink: %s", nl_geterror(err));

	module->family = genl_ctrl_resolve(module->socket, TC_FAMILY_NAME);
	if (module->family < 0)
		return error_set(
			error, -ENOENT, "the tracectl module is not loaded%s",
			module_must_be_signed() ?
				", and this kernel takes only signed modules; run 'tracectl doctor'" :
				"; try 'modprobe tracectl'");

	int fd = nl_socket_get_fd(module->socket);
	if (setsockopt(fd, SOL_NETLINK, NETLINK_EXT_ACK, &on, sizeof(on)) < 0 ||
	    setsockopt(fd, SOL_NETLINK, NETLINK_CAP_ACK, &on, sizeof(on)) < 0)
		return error_set(error, -errno, "cannot ask for extended acks: %m");

	err = module_info(module, &info);
	if (err)
		return error_set(error, err, "the tracectl module refuses: %s",
				 module_reason(module));
	*ret_protocol = info.protocol_version;
	*ret = MOVE(module);
	return 0;
}

int module_connect(struct module **ret, struct error *error)
{
	AUTO(module_freep) struct module *module = NULL;
	u32 protocol = 0;
	int err = module_connect_any(&module, &protocol, error);

	if (err)
		return err;
	if (protocol != TC_PROTOCOL_VERSION)
		return error_set(
			error, -EPROTO,
			"the loaded module speaks protocol %u, and this version of tracectl "
			"%u; 'tracectl reload --module' swaps it and arms its traces again",
			protocol, TC_PROTOCOL_VERSION);
	*ret = MOVE(module);
	return 0;
}

void module_free(struct module *module)
{
	if (!module)
		return;
	nlmsg_free(module->request);
	nl_socket_free(module->socket);
	free(module->reply);
	free(module->acknowledgement);
	free(module);
}

const char *module_reason(const struct module *module)
{
	return module->reason.message;
}

void netlink_begin(struct module *module, enum tc_command command)
{
	nlmsg_free(module->request);
	module->request = nlmsg_alloc_size(NLMSG_HDRLEN + GENL_HDRLEN);
	module->request_is_damaged =
		!module->request ||
		!genlmsg_put(module->request, NL_AUTO_PORT, NL_AUTO_SEQ, module->family, 0, 0,
			     command, TC_PROTOCOL_VERSION);
}

void netlink_put(struct module *module, enum tc_attribute type, const void *data, size_t size)
{
	if (module->request_is_damaged)
		return;

	size_t room = nlmsg_hdr(module->request)->nlmsg_len + nla_total_size((int)size);
	module->request_is_damaged = nlmsg_expand(module->request, room) < 0 ||
				     nla_put(module->request, type, (int)size, data) < 0;
}

static int fail(struct module *module, int code)
{
	return error_set(&module->reason, code, "%s", strerror(-code));
}

static int read_acknowledgement(struct module *module, struct nlmsghdr *message)
{
	const struct nlmsgerr *outcome = nlmsg_data(message);
	const struct nlattr *text = nlmsg_find_attr(message, sizeof(*outcome), NLMSGERR_ATTR_MSG);

	if (!text && outcome->error)
		return fail(module, outcome->error);
	/* After a success, the text is a warning. */
	return error_set(&module->reason, outcome->error, "%.*s", text ? nla_len(text) : 0,
			 text ? (const char *)nla_data(text) : "");
}

/* The reply, if the command has one, and then the acknowledgement are datagrams of their own. */
static int receive(struct module *module, u32 sequence)
{
	struct nlmsghdr *message = module->reply;

	for (;;) {
		struct sockaddr_nl sender = { 0 };
		socklen_t sender_size = sizeof(sender);
		ssize_t size = TEMP_FAILURE_RETRY(
			recvfrom(nl_socket_get_fd(module->socket), message, MESSAGE_SIZE, 0,
				 (struct sockaddr *)&sender, &sender_size));
		if (size < 0)
			return fail(module, -errno);
		if (sender.nl_pid || !nlmsg_ok(message, (int)size) ||
		    message->nlmsg_seq != sequence)
			continue;
		if (message->nlmsg_type == NLMSG_ERROR)
			return read_acknowledgement(module, message);
		if (genlmsg_parse(message, 0, module->attributes, TC_ATTR_COUNT - 1, NULL) < 0)
			return fail(module, -EBADMSG);
		message = module->acknowledgement;
	}
}

int netlink_send(struct module *module)
{
	memset(module->attributes, 0, sizeof(module->attributes));
	if (module->request_is_damaged)
		return fail(module, -ENOMEM);

	int sent = nl_send_auto(module->socket, module->request);
	if (sent < 0)
		return error_set(&module->reason, -EIO, "%s", nl_geterror(sent));
	return receive(module, nlmsg_hdr(module->request)->nlmsg_seq);
}

const struct nlattr *netlink_reply(const struct module *module, enum tc_attribute type)
{
	return module->attributes[type];
}

size_t netlink_get(const struct module *module, enum tc_attribute type, void *to, size_t size)
{
	memset(to, 0, size);
	return nla_memcpy(to, module->attributes[type], (int)size);
}
