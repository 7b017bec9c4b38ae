/* SPDX-License-Identifier: GPL-2.0-or-later */
/* All that a trace is asked to be. A spec is checked when it is made, and never changes. */
#pragma once

#include "lib/config/options.h"
#include "lib/config/settings.h"

/* Who asked for the trace. */
struct trace_origin {
	const char *user;
	u32 uid, pid;
	u64 time_usec;
	bool has_client;	/* which opens the files, and so vouches for their contents */
	bool has_pid_namespace; /* the request's PIDs are not the host's */
};

struct trace_spec {
	struct translate_request request;
	struct trace_options options; /* name is set */
	struct trace_origin origin;
	const char *script_hash;	       /* in a draft, NULL has it computed */
	const char *config_path, *fingerprint; /* NULL unless a config file asked for it */

	/* The rest is derived, and of no account in a draft. */
	struct trace_settings settings; /* what options.properties come to */
	u32 kernel_unwinder;		/* enum tc_kernel_unwinder */
	struct arena arena;
};

/* Checks the draft, and copies it with all that it points to. */
int trace_spec_new(const struct trace_spec *draft, const struct trace_spec **ret,
		   struct error *error);
/* Accepts NULL. */
void trace_spec_free(const struct trace_spec *spec);

/* What is read is a draft. */
void wire_trace_spec(struct wire *wire, struct trace_spec *spec);
void wire_translate_request(struct wire *wire, struct translate_request *request);
