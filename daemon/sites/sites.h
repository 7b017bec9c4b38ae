/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A bundle's sites, as the module takes them. */
#pragma once

#include "daemon/trace/trace.h"

/* Gives the slot all sites of its bundle that are not in a kernel module. */
int sites_add_first(struct trace *trace, struct error *error);
/* Gives it those of one kernel module. target is an index in the bundle. */
int sites_add_module(struct trace *trace, const struct bundle *bundle, u32 target,
		     const struct mapped_object *mapped, struct error *error);
/* Appends those of one file, for a worker to give to the slot. */
void sites_pack_file(struct trace *trace, const struct bundle *bundle, u32 target, int fd,
		     struct buffer *specs);
/* Closes the files that neither a site nor a later translation needs. */
void sites_close_spare_files(struct trace *trace);

/* An index, or BUNDLE_NO_TARGET. */
u32 bundle_find_target(const struct bundle *bundle, enum bundle_target_kind kind, const char *name);
