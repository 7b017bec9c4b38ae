/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The options that a translation would take in, applied afterwards to a bundle from a file. */
#pragma once

#include "translator/bundle/bundle.h"
#include "translator/request/request.h"

/* The library's, for --target-namespaces. Unlike others, it may be set where it is not used. */
#define NAMESPACES_GLOBAL "__namespaces_pid"

/* -c and -x: probes in programs are for that process and its descendants. pid may be 0. */
void bundle_set_target(struct bundle *bundle, u32 pid);
/* -T; 0 for none. */
void bundle_set_timeout(struct bundle *bundle, u32 exit_handler, u64 timeout_ms);
/* -G, each as NAME=VALUE. The image has been verified. */
int bundle_set_globals(struct bundle *bundle, const string_list *assignments, struct error *error);
