/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Debug files from a server. Fetching is a step of its own, so that only one process needs the
 * network: it fills a folder. Searches then see that folder through debuginfod_opener().
 */
#pragma once

#include "base/error.h"
#include "translator/files/opener.h"
#include "translator/object/elf/build_id.h"

/*
 * Fetches a build's debug file, and the dwz file that it needs, from urls (separated by spaces)
 * into folder. May block for as long as the server does. Sets libdebuginfod's environment
 * variables. -ENOENT if no server has the file, or one answers with an error.
 */
int debuginfod_fetch(const char *urls, const char *folder, const struct build_id *id,
		     struct error *error);

struct debuginfod_opener {
	struct opener opener;
	const struct opener *inner;
	const char *folder;
};

/* Opens as inner does; a missing file under /usr/lib/debug/.build-id is looked for in folder. */
const struct opener *debuginfod_opener(struct debuginfod_opener *storage,
				       const struct opener *inner, const char *folder);
