/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Making bundle files, and using them. What returns an int reports and returns an exit status. */
#pragma once

#include "ctl/local/translate.h"
#include "translator/bundle/file.h"

#define MODULE_SUFFIX ".ko"

/* build.c */

/* `tracectl build`, once the script is loaded. */
int build_bundle_file(struct attach_options *options);
/* `stap -p4`: writes a bundle for staprun, and prints its name. */
int build_module(struct attach_options *options);
/*
 * For a run with -r, -a or --sysroot. The daemon knows only this system's own files, so others are
 * made into a bundle here, which the options then name. For another kernel they get -p4 instead.
 */
int build_for_run(struct attach_options *options);

/* use.c */

bool is_bundle_path(const char *path);
/* Makes the options name the bundle instead of a script. */
int use_bundle(struct attach_options *options, const char *path);
/* `tracectl check`: verifies it, and lists what it holds. */
int describe_bundle(const char *path);
/* `tracectl check --config`: it lies in that system, and must have an entry for its kernel. */
int check_bundle_fits(const char *path, const struct target_system *system);
