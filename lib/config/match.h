/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The [Match] section: whether a config is meant for this host. */
#pragma once

#include "translator/translate.h"

struct host_facts {
	const char *hostname, *machine_id;
	const char *machine, *kernel_version; /* as uname(2) gives them */
	const char *os_release;		      /* the file's text */
};

/* Each list holds the words of its key. Zeroed, it matches every host. */
struct match {
	string_list hosts, architectures, kernel_versions, os_releases;
};

/* These split a value into checked words, and append those to the list. */
int match_add_architectures(const char *value, struct arena *arena, string_list *list,
			    struct error *error);
int match_add_versions(const char *value, struct arena *arena, string_list *list,
		       struct error *error);
int match_add_os_releases(const char *value, struct arena *arena, string_list *list,
			  struct error *error);

/* Returns NULL if the host matches, and otherwise the key that excludes it. */
const char *match_exclusion(const struct match *match, const struct host_facts *host);
