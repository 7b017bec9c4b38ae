/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From a flow graph to the sites at which the module follows calls through it. */
#pragma once

#include "translator/probes/returns/reachable.h"

struct exit_site {
	u32 address;
	size_t site_index; /* as in struct fragment */
	struct tc_user_return_settings settings;
};

/* A site that has the handlers of a return probe. */
struct probed_entry {
	u32 address;
	size_t site_index;
	/* Results. */
	struct tc_user_return_settings settings;
	const char *obstacle; /* why its calls cannot be followed; or NULL */
};

typedef VEC(struct probed_entry) probed_entries;
typedef VEC(struct exit_site) exit_sites;

/* The graph holds all that the entries lead to. The result is in the session's arena. */
exit_sites find_exits(struct flow_graph *graph, probed_entries *probed);
