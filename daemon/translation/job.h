/* SPDX-License-Identifier: GPL-2.0-or-later */
/* All that the workers of a translation know of their trace. */
#pragma once

#include "daemon/objects/mapped_object.h"
#include "daemon/trace/client_pids.h"
#include "daemon/trace/files.h"
#include "lib/config/spec.h"

struct translation_job {
	const struct trace_spec *spec;
	const script_file_list *files;
	const struct client_pids *pids;
	const struct folders *folders;
	const struct mapped_objects *mapped_objects;
	struct bundle *prebuilt;   /* from a bundle file, in place of a script; or NULL */
	bool is_first;		   /* the trace has no bundle yet */
	bool verifies_assumptions; /* the module's, about the kernel */
	u32 descendant_pid; /* the host's number of the process whose files are meant; or 0 */
};
