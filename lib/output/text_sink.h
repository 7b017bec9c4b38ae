/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The sink of a foreground trace: the bytes that belong on stdout and stderr, in order. */
#pragma once

#include "lib/output/sink.h"

enum text_stream { TEXT_STDOUT, TEXT_STDERR };

struct text_writer {
	/* Takes all of it. Small pieces have been gathered; a piece may be of any size. */
	void (*write)(void *arg, enum text_stream stream, const char *data, size_t size);
	/* While this is true, hits stay in the rings. May be NULL. */
	bool (*is_full)(void *arg);
	void *arg;
};

struct output_sink *text_sink_new(const struct text_writer *writer);
