/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The translator's entry point: a script and stap's options in, a bundle or diagnostics out. */
#pragma once

#include "translator/bundle/bundle.h"
#include "translator/request/host.h"
#include "translator/request/request.h"

enum translate_missing { LACKS_FILE = 1 << 0, LACKS_MODULE = 1 << 1 };

struct translate_result {
	struct bundle *bundle;	   /* NULL on failure, for a listing, and before the last pass */
	struct buffer embedded_c;  /* for embedded_c_parse(), from -p4 on; empty if there is none */
	struct buffer output;	   /* for stdout */
	struct buffer diagnostics; /* for stderr, ready to print */
	/* A struct build_id for each object whose DWARF was looked for and not found. */
	struct buffer wanted;
	u32 lacks; /* enum translate_missing, if that may explain all of a failure */
};

/* Returns 0 or a negative errno, and fills ret either way. */
int translate(const struct translate_request *request, const struct translate_host *host,
	      struct translate_result *ret);
void translate_result_release(struct translate_result *result);
