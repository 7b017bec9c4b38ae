// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/bus/stream.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/packet.h"
#include "daemon/loop/timer.h"

#define FULL_BYTES (128U << 10)

struct queued_frame {
	STAILQ_ENTRY(queued_frame) link;
	struct stream_frame header;
	size_t size;
	char payload[];
};

struct stream {
	LIST_ENTRY(stream) link;
	int fd;
	sd_event_source *source;
	const struct stream_listener *listener; /* NULL once closed */
	void *arg;
	STAILQ_HEAD(, queued_frame) queue;
	size_t queued_bytes;
	bool has_hung_up;
};

static void drop_first(struct stream *stream)
{
	struct queued_frame *frame = STAILQ_FIRST(&stream->queue);

	STAILQ_REMOVE_HEAD(&stream->queue, link);
	stream->queued_bytes -= sizeof(*frame) + frame->size;
	free(frame);
}

static void stream_free(struct stream *stream)
{
	while (stream->queued_bytes)
		drop_first(stream);
	LIST_REMOVE(stream, link);
	sd_event_source_disable_unref(stream->source);
	close(stream->fd);
	free(stream);
}

/* Returns false if it is worth trying again. A client that has gone shows as a hang-up. */
static bool try_send(struct stream *stream, struct stream_frame header, const char *payload,
		     size_t size)
{
	struct packet packet = { &header, sizeof(header), (char *)payload, size, -1 };
	int err = packet_send(stream->fd, &packet, MSG_DONTWAIT);

	return !err || err == -EPIPE || err == -ECONNRESET;
}

static void flush(struct stream *stream)
{
	struct queued_frame *frame;

	while ((frame = STAILQ_FIRST(&stream->queue))) {
		if (!try_send(stream, frame->header, frame->payload, frame->size))
			return;
		drop_first(stream);
	}
	sd_event_source_set_io_events(stream->source, EPOLLIN);
	if (stream->listener)
		stream->listener->has_room(stream->arg);
	else
		stream_free(stream);
}

static void hang_up(struct stream *stream)
{
	stream->has_hung_up = true;
	sd_event_source_set_enabled(stream->source, SD_EVENT_OFF);
	if (stream->listener)
		stream->listener->hung_up(stream->arg);
	else
		stream_free(stream);
}

static void receive(struct stream *stream)
{
	struct stream_frame header;
	struct packet packet = { .header = &header, .header_size = sizeof(header), .fd = -1 };
	int err = packet_receive(stream->fd, &packet, MSG_DONTWAIT);
	AUTO(closep) int fd = packet.fd;

	if (err == -EAGAIN)
		return;
	if (err || header.type != STREAM_OPENED)
		hang_up(stream);
	else if (stream->listener && fd >= 0)
		stream->listener->opened(stream->arg, MOVE_FD(fd));
	else if (stream->listener)
		stream->listener->opened(stream->arg, header.value < 0 ? header.value : -EPROTO);
}

static int on_ready(sd_event_source *source, int fd, uint32_t events, void *stream)
{
	if (events & ~EPOLLOUT)
		receive(stream);
	else
		flush(stream);
	return 0;
}

int stream_new(struct stream_list *list, sd_event *event, int fd,
	       const struct stream_listener *listener, void *arg, struct stream **ret)
{
	int type = 0;
	socklen_t size = sizeof(type);

	if (getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &size) < 0 || type != SOCK_SEQPACKET)
		return -EPROTOTYPE;

	int copy = fcntl(fd, F_DUPFD_CLOEXEC, 3);
	if (copy < 0)
		return -errno;

	struct stream *stream = NEW(struct stream);
	stream->fd = copy;
	stream->listener = listener;
	stream->arg = arg;
	STAILQ_INIT(&stream->queue);
	LIST_INSERT_HEAD(list, stream, link);
	must_succeed(sd_event_add_io(event, &stream->source, copy, EPOLLIN, on_ready, stream));
	*ret = stream;
	return 0;
}

void stream_close(struct stream *stream)
{
	if (!stream)
		return;
	stream->listener = NULL;
	if (stream->has_hung_up || !stream->queued_bytes)
		stream_free(stream);
}

void stream_list_release(struct stream_list *list)
{
	for (struct stream *stream = LIST_FIRST(list), *next; stream; stream = next) {
		next = LIST_NEXT(stream, link);
		stream_free(stream);
	}
}

static void send_frame(struct stream *stream, struct stream_frame header, const char *payload,
		       size_t size)
{
	if (stream->has_hung_up ||
	    (!stream->queued_bytes && try_send(stream, header, payload, size)))
		return;

	struct queued_frame *frame = xzalloc(sizeof(*frame) + size);
	frame->header = header;
	frame->size = size;
	memcpy(frame->payload, payload, size);
	STAILQ_INSERT_TAIL(&stream->queue, frame, link);
	stream->queued_bytes += sizeof(*frame) + size;
	sd_event_source_set_io_events(stream->source, EPOLLIN | EPOLLOUT);
}

void stream_send(struct stream *stream, enum stream_frame_type type, int value, const char *payload,
		 size_t size)
{
	do {
		size_t piece = min_t(size_t, size, STREAM_MAX_PAYLOAD);

		send_frame(stream, (struct stream_frame){ type, value }, payload, piece);
		payload += piece;
		size -= piece;
	} while (size);
}

bool stream_is_full(const struct stream *stream)
{
	return stream->queued_bytes >= FULL_BYTES;
}
