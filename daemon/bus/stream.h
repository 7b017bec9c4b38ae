/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The daemon's end of a client's stream (bus_api.h). Sending never blocks and never drops. */
#pragma once

#include <sys/queue.h>
#include <systemd/sd-event.h>

#include "lib/bus_api.h"
#include "runtime/platform.h"

struct stream;
LIST_HEAD(stream_list, stream);

/* Called from the event loop alone. Each may close the stream. */
struct stream_listener {
	void (*opened)(void *arg, int fd); /* a descriptor to keep, or a negative errno */
	void (*has_room)(void *arg);
	void (*hung_up)(void *arg);
};

/* fd stays the caller's. -EPROTOTYPE if it is not the right kind of socket. */
int stream_new(struct stream_list *list, sd_event *event, int fd,
	       const struct stream_listener *listener, void *arg, struct stream **ret);
/* Leaves the stream on its list until what is queued has been sent. Accepts NULL. */
void stream_close(struct stream *stream);
void stream_list_release(struct stream_list *list);

/* Splits a long payload into several frames. */
void stream_send(struct stream *stream, enum stream_frame_type type, int value, const char *payload,
		 size_t size);
/* True while so much is queued that no more output should be produced. */
bool stream_is_full(const struct stream *stream);
