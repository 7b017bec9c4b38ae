/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which handlers print what earlier events have added up, and so lack what a budget passed over. */
#pragma once

#include "translator/bundle/bundle.h"

enum totals {
	TOTALS_NONE,
	TOTALS_SINCE_LAST, /* it clears all that it prints */
	TOTALS_SINCE_START,
};

/* An enum totals for each function of the image, for the caller to free; NULL if all are NONE. */
u8 *bundle_find_totals(const struct bundle *bundle);
