/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Translation in this process, with the user's own rights: it needs neither root nor the daemon. */
#pragma once

#include "ctl/cli/options.h"
#include "translator/companion/companion.h"

/* Reads the file, or stdin for "-", into the request. */
int load_script(struct attach_options *options, const char *path, struct error *error);

/*
 * Prints the translator's output and diagnostics, and returns an exit status. Unless ret is
 * NULL, it receives the bundle, if there is one.
 */
int translate_locally(const struct translate_request *request, struct bundle **ret);
/* Likewise, but gives what translate_result calls `lacks`. */
int translate_to_check(const struct translate_request *request, const struct target_system *system,
		       u32 *ret_lacks);

/* The system that the options describe. release may be NULL: for -r, or else SYSTEMTAP_RELEASE. */
int open_system(const struct attach_options *options, const char *release,
		struct target_system **ret, struct error *error);
/*
 * As translate_locally(), and compiles any embedded C. Both results are wanted or neither is; the
 * bundle is one for other hosts.
 */
int translate_for_system(const struct attach_options *options, struct target_system *system,
			 struct bundle **ret_bundle, struct companion *ret_companion);
/* For a listing, a check or a pass before the last, and the system that the options describe. */
int translate_only(const struct attach_options *options);
