/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Drives translator/probes/ from text, as a script would. */
#pragma once

#include "translator/probes/kinds/resolve.h"
#include "translator/probes/variables/variables.h"

struct probe_session {
	struct translate_request request;
	struct translate_host host;
	struct probes *probes;
	struct probe_matches matches; /* of the last point */
	struct error error;
	struct arena arena;
};

struct probe_session *probe_session_new(const struct opener *opener);
void probe_session_free(struct probe_session *session);

PRINTF_LIKE(2, 3) int session_resolve(struct probe_session *session, const char *format, ...);
/* Fails the test unless there is exactly one match. */
PRINTF_LIKE(2, 3)
struct probe_match *session_one(struct probe_session *session, const char *format, ...);

/* For "name", followed by any of "->member" and "[N]"; instead of a name, "@var:name". */
int session_value(struct probe_session *session, struct probe_scope *scope, const char *path,
		  const struct probe_value **ret);
/* The same, which may also start with "&". NULL, and the session's error, if it fails. */
const struct fetch *session_fetch(struct probe_session *session, struct probe_scope *scope,
				  const char *path);
/* As -L lists them. */
const char *session_variables(struct probe_session *session, struct probe_scope *scope);
/* Such as "read_kernel((register(5) + 64), 8)"; for NULL, the session's error. */
const char *session_text(struct probe_session *session, const struct fetch *fetch);
