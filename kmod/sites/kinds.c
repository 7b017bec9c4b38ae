// SPDX-License-Identifier: GPL-2.0-or-later
#include "kmod/sites/kinds.h"

#define SITE_KIND(number, name) extern const struct site_kind name##_site_kind;
#include "kmod/sites/kinds.def"
#undef SITE_KIND

const struct site_kind control_site_kind = { .size = sizeof(struct site) };

#ifndef CONFIG_NETFILTER
static int refuse_absent(struct site *site, const struct tc_site_spec *spec, struct reason *why)
{
	return refuse(why, -EOPNOTSUPP, "%s: the kernel was built without what it needs",
		      site->texts[TC_TEXT_POINT]);
}

const struct site_kind absent_site_kind = { .size = sizeof(struct site), .init = refuse_absent };
#endif

#define SITE_KIND(number, name) LISTED_##number,
enum {
#include "kmod/sites/kinds.def"
	LISTED_KINDS
};
#undef SITE_KIND
static_assert((int)LISTED_KINDS == TC_SITE_KIND_COUNT, "each kind needs a line in kinds.def");

const struct site_kind *const site_kinds[TC_SITE_KIND_COUNT] = {
#define SITE_KIND(number, name) [TC_SITE_##number] = &name##_site_kind,
#include "kmod/sites/kinds.def"
#undef SITE_KIND
};
