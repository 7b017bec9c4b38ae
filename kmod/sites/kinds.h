/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The operations of each kind of site. kinds.def is the list. */
#pragma once

#include "kmod/slot/site.h"

extern const struct site_kind *const site_kinds[TC_SITE_KIND_COUNT];
