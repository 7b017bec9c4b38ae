/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The owner of a trace that came by Attach(). It turns the trace's events into stream frames. */
#pragma once

#include "daemon/bus/stream.h"
#include "daemon/trace/trace.h"

/* fd is the daemon's end of the stream, and stays the caller's. */
int client_own_trace(struct trace *trace, struct stream_list *streams, int fd);
