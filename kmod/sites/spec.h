/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turns what the daemon says about a site into a site, and trusts none of it. Both may sleep. */
#pragma once

#include "kmod/base/blob.h"
#include "kmod/slot/site.h"

/* Makes an unarmed site of the spec at *at, and moves *at past it. site_checks_finish() follows. */
int site_create(struct slot *slot, const struct blob *specs, u32 *at, struct site **ret,
		struct reason *why);
/* It is disarmed, and no handler is using it. */
void site_free(struct site *site);
