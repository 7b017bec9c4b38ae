// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/output/journal_writer.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/cleanup.h"

#define MAX_BACKLOG (32U << 20)
#define SOONEST_RETRY_NS (2 * NSEC_PER_MSEC)
#define LATEST_RETRY_NS (500 * NSEC_PER_MSEC)

struct queued {
	u64 size, weight;
};

/* Either the bytes or the descriptor. The socket is not connected, so it outlasts journald's. */
static int send_datagram(int socket, const void *data, size_t size, int fd)
{
	struct sockaddr_un address = { AF_UNIX, "/run/systemd/journal/socket" };
	union {
		struct cmsghdr header;
		char room[CMSG_SPACE(sizeof(fd))];
	} control = { .header = { .cmsg_len = CMSG_LEN(sizeof(fd)),
				  .cmsg_level = SOL_SOCKET,
				  .cmsg_type = SCM_RIGHTS } };
	struct msghdr message = {
		.msg_name = &address,
		.msg_namelen = sizeof(address),
		.msg_iov = &(struct iovec){ (void *)data, size },
		.msg_iovlen = 1,
		.msg_control = fd < 0 ? NULL : &control,
		.msg_controllen = fd < 0 ? 0 : sizeof(control),
	};

	memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
	return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? -errno : 0;
}

static int send_as_file(int socket, const void *data, size_t size)
{
	AUTO(closep) int fd = memfd_create("entry", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd < 0 || write(fd, data, size) != (ssize_t)size ||
	    fcntl(fd, F_ADD_SEALS, F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE) < 0)
		return -ENOMEM;
	return send_datagram(socket, NULL, 0, fd);
}

static int try_send(struct journal_writer *writer, const void *data, size_t size)
{
	int err;

	if (writer->send)
		return writer->send(writer->arg, data, size);
	if (!writer->has_socket)
		writer->socket = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	writer->has_socket = writer->socket >= 0;
	if (!writer->has_socket)
		return -EAGAIN;

	err = send_datagram(writer->socket, data, size, -1);
	if (err == -EMSGSIZE || err == -ENOBUFS)
		err = send_as_file(writer->socket, data, size);
	return err == -ENOENT || err == -ECONNREFUSED ? -EAGAIN : err;
}

static bool put(struct journal_writer *writer, const void *data, size_t size, u64 weight)
{
	size_t backlog = journal_writer_backlog(writer);
	int err = backlog ? -EAGAIN : try_send(writer, data, size);

	if (!err)
		return true;
	if (err != -EAGAIN || backlog >= MAX_BACKLOG) {
		writer->lost_weight += weight;
		return false;
	}
	if (!backlog)
		writer->stalled_since_ns = tc_clock_ns();
	buffer_add(&writer->queue, &(struct queued){ size, weight }, sizeof(struct queued));
	buffer_add(&writer->queue, data, size);
	writer->queued_weight += weight;
	return true;
}

bool journal_writer_put(struct journal_writer *writer, struct buffer *entry, u64 weight)
{
	bool is_kept = put(writer, entry->data, entry->size, weight);

	buffer_truncate(entry, 0);
	return is_kept;
}

static const char *peek(const struct journal_writer *writer, struct queued *ret)
{
	if (!journal_writer_backlog(writer))
		return NULL;
	memcpy(ret, writer->queue.data + writer->sent, sizeof(*ret));
	return writer->queue.data + writer->sent + sizeof(*ret);
}

static void pop(struct journal_writer *writer, const struct queued *first)
{
	size_t backlog;

	writer->sent += sizeof(*first) + first->size;
	writer->queued_weight -= first->weight;
	writer->stalled_since_ns = tc_clock_ns();
	backlog = journal_writer_backlog(writer);
	if (backlog > writer->sent)
		return;
	memmove(writer->queue.data, writer->queue.data + MOVE_OUT(writer->sent, 0), backlog);
	buffer_truncate(&writer->queue, backlog);
	if (!backlog)
		buffer_release(&writer->queue);
}

static u64 retry_delay_ns(const struct journal_writer *writer)
{
	return min_t(u64, SOONEST_RETRY_NS + journal_writer_stalled_ns(writer) / 2,
		     LATEST_RETRY_NS);
}

u64 journal_writer_flush(struct journal_writer *writer)
{
	struct queued first;
	const char *data;

	while ((data = peek(writer, &first))) {
		int err = try_send(writer, data, first.size);

		if (err == -EAGAIN)
			return tc_clock_ns() + retry_delay_ns(writer);
		writer->lost_weight += err ? first.weight : 0;
		pop(writer, &first);
	}
	return U64_MAX;
}

void journal_writer_wait(struct journal_writer *writer, u64 timeout_ns)
{
	while (journal_writer_flush(writer) != U64_MAX &&
	       journal_writer_stalled_ns(writer) < timeout_ns)
		usleep(retry_delay_ns(writer) / 1000);
}

void journal_writer_move_queue(struct journal_writer *writer, struct journal_writer *fallback)
{
	struct queued first;
	const char *data;

	for (; (data = peek(writer, &first)); pop(writer, &first))
		put(fallback, data, first.size, first.weight);
}

void journal_writer_release(struct journal_writer *writer)
{
	if (writer->has_socket)
		close(writer->socket);
	buffer_release(&writer->queue);
	*writer = (struct journal_writer){};
}
