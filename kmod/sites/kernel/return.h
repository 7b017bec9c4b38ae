/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What others need of the sites at the returns of kernel functions. */
#pragma once

#include "kmod/slot/hit.h"

/* Between lane_enter() and lane_leave(), at the entry of the site's function. */
void return_site_entered(const struct site *site, const struct hit *hit, struct lane_guard guard);
/* On a lane, at the entry of a function that has no site, such as the sentinel. */
void return_sentinel_entered(const struct hit *hit);
/* Under kernel_code_lock. Known once the site has been armed. */
bool return_site_is_called_by_hook(const struct site *site);
