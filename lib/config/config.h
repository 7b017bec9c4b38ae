/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The keys of tracectl.conf(5): from the text of a config and its drop-ins to their values. */
#pragma once

#include "lib/config/match.h"
#include "lib/config/options.h"
#include "lib/config/settings.h"
#include "lib/config/syntax.h"

/* A key's value, if it is set, and where. */
struct config_value {
	const char *text;
	struct config_location location;
};

/* Start from trace_config_default(). */
struct trace_config {
	struct match match;
	struct trace_settings settings;
	struct trace_options options;
	struct config_value script; /* an absolute path */
	struct config_location bundle_location, include_location;
	struct config_location scope_location; /* of the last Unit= or ControlGroup= */
	string_list arguments, globals, defines, include_folders;
	const char *compatible;
	bool guru, skip_bad_variables;
};

static inline struct trace_config trace_config_default(void)
{
	return (struct trace_config){ .settings = trace_settings_default(true) };
}

/*
 * Applies one file, which may hold any bytes, and touches no file itself. path lives as long as the
 * arena. A relative path in a value counts from path's folder.
 */
void trace_config_read(struct trace_config *config, struct arena *arena, const char *path,
		       const char *data, size_t size, struct problems *problems);
/* Appends what [Trace] comes to, in a form that depends neither on layout nor on our version. */
void trace_config_describe(const struct trace_config *config, struct buffer *to);
