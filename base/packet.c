// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/packet.h"

#include <string.h>
#include <sys/socket.h>

#include "base/cleanup.h"

/* Without CMSG_SPACE's padding, which would let a second descriptor in. */
#define CONTROL_SIZE CMSG_LEN(sizeof(int))

union control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int))];
};

int packet_send(int socket, const struct packet *packet, int flags)
{
	struct iovec parts[] = { { packet->header, packet->header_size },
				 { packet->payload, packet->payload_size } };
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = 2 };
	union control control = { 0 };

	if (packet->fd >= 0) {
		control.header.cmsg_len = CONTROL_SIZE;
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(&control.header), &packet->fd, sizeof(int));
		message.msg_control = &control;
		message.msg_controllen = sizeof(control);
	}
	return TEMP_FAILURE_RETRY(sendmsg(socket, &message, flags | MSG_NOSIGNAL)) < 0 ? -errno : 0;
}

static ssize_t receive_message(int socket, struct msghdr *message, int flags)
{
	message->msg_controllen = CONTROL_SIZE;
	return TEMP_FAILURE_RETRY(recvmsg(socket, message, flags | MSG_CMSG_CLOEXEC));
}

int packet_receive(int socket, struct packet *packet, int flags)
{
	struct iovec parts[] = { { packet->header, packet->header_size },
				 { packet->payload, packet->payload_size } };
	union control control = { 0 };
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = 2, .msg_control = &control };
	ssize_t size = receive_message(socket, &message, flags);

	/* A peer that closed with packets unread is reported first; what it sent is still there. */
	if (size < 0 && errno == ECONNRESET)
		size = receive_message(socket, &message, flags);
	/*
	 * Linux looks at the queue and then, unlocked, for a shutdown. A peer that sends and closes
	 * in between seems to have sent nothing.
	 */
	if (!size)
		size = receive_message(socket, &message, flags);
	if (size < 0)
		return -errno;

	AUTO(closep) int fd = -1;
	if (message.msg_controllen >= CONTROL_SIZE && control.header.cmsg_type == SCM_RIGHTS)
		memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));
	if (!size)
		return -EPIPE;
	/* There was no room for the descriptor. */
	if (message.msg_flags & MSG_CTRUNC && fd < 0)
		return -EMFILE;
	if ((size_t)size < packet->header_size || message.msg_flags & (MSG_TRUNC | MSG_CTRUNC))
		return -EBADMSG;

	packet->payload_size = size - packet->header_size;
	packet->fd = MOVE_FD(fd);
	return 0;
}
