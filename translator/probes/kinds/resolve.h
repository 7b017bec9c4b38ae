/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From a probe point to its sites. The result belongs to the struct probes. */
#pragma once

#include "translator/probes/probes.h"

/*
 * Fills ret either way. Returns 0 if something matched, -ESRCH if no kind has points of this
 * shape, -EINVAL if an argument is malformed, and otherwise -ENOENT.
 */
int probes_resolve(struct probes *probes, const struct point_component *components, size_t count,
		   struct probe_matches *ret, struct error *error);

/* Appends a line for each shape of probe point, such as `kernel.function(string).return`. */
void probes_list_shapes(struct buffer *to);
