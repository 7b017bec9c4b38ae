/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The instructions that must not be probed. */
#pragma once

#include "translator/probes/binary/binary.h"

/* NULL, or why a site of that kind cannot be at address. symbol may be NULL. */
const char *site_refusal(struct binary *binary, enum tc_site_kind kind,
			 struct object_address address, const struct symbol *symbol);

/* The same in a program or a library. */
const char *user_site_refusal(struct binary *binary, enum tc_site_kind kind,
			      struct object_address address);
