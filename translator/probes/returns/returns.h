/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A translation gives a user return probe only the site at its function's entry. The sites at which
 * its calls end are found afterwards, on the host that runs it, since tail calls lead into that
 * host's libraries.
 */
#pragma once

#include "translator/bundle/bundle.h"
#include "translator/request/host.h"
#include "translator/request/request.h"

/* Whether returns_add_sites() has added it. */
static inline bool site_only_follows_calls(const struct bundle_site *site)
{
	return site->kind == TC_SITE_USER_RETURN &&
	       site->settings.user_return.role != TC_USER_PROBED_ENTRY;
}

/*
 * Adds those sites, and targets for the libraries, in place of any that were added before. They
 * come first, so that they are armed first. Appends any warnings and the error to diagnostics.
 */
int returns_add_sites(struct bundle *bundle, const struct translate_request *request,
		      const struct translate_host *host, struct buffer *diagnostics);
