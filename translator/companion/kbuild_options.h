/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "translator/request/request.h"

/* stap's options for compiling and caching. A zeroed struct gives the defaults. */
struct kbuild_options {
	string_list variables; /* -B, as NAME=VALUE */
	bool keep_folder;      /* -k */
	bool poison_cache;     /* read nothing that is cached */
	bool disable_cache;    /* and write nothing either */
};
