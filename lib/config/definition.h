/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From the files in traces.d to all that it takes to arm each trace. Reading them may hang. */
#pragma once

#include "base/wire.h"
#include "lib/config/config.h"
#include "lib/config/trust.h"

enum definition_verdict {
	DEFINITION_WANTED,
	DEFINITION_BROKEN,  /* `reason` has a line for each problem */
	DEFINITION_SKIPPED, /* masked, or meant for other hosts; `reason` says which */
	DEFINITION_VERDICT_COUNT
};

struct trace_definition {
	const char *name;
	const char *path; /* of the config that takes precedence */
	u32 verdict;
	const char *reason;

	/* The rest is for one that is wanted. */
	const char *fingerprint; /* changes with any value and any file that it names */
	struct translate_request request;
	struct trace_options options;
	bool is_bundle; /* the request then has no script */
};

typedef VEC(struct trace_definition) trace_definition_list;

struct config_source {
	struct trust trust;
	struct host_facts host;
	struct arena *arena; /* receives all that is read */
};

/* For the running kernel and hostname, and the files under root. */
struct config_source config_source_at(int root, struct arena *arena);

/* Sorted by name. Fails only if a folder cannot be listed, since the result would be incomplete. */
int definitions_load(const struct config_source *source, trace_definition_list *ret,
		     struct error *error);
/*
 * One file by its absolute path. Outside traces.d it is a draft: its drop-ins are those beside it,
 * and what lies in its folder may be anyone's.
 */
struct trace_definition definition_load_file(const struct config_source *source, const char *path);

void wire_definition(struct wire *wire, struct trace_definition *definition);
