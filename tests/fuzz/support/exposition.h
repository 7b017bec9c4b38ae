/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "base/buffer.h"

/*
 * Requires what node_exporter does of a file, by Prometheus's description of its text format and
 * with none of the daemon's code. Returns the number of samples.
 */
size_t require_valid_exposition(const struct buffer *text);
/* Requires UTF-8, with no control characters but those in `allowed`. */
void require_printable(const char *text, size_t size, const char *allowed);
