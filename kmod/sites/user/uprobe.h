/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A site in a program or a library. */
#pragma once

#include "kmod/sites/user/breakpoint.h"
#include "kmod/slot/site.h"

struct uprobe_site {
	struct site site;
	struct breakpoint *breakpoint;
	struct list_head node; /* among the breakpoint's sites */
	union {
		struct tc_instruction_settings instruction; /* of a TC_SITE_USER_ADDRESS */
		struct tc_user_return_settings settings;    /* of a TC_SITE_USER_RETURN */
	};
	u32 epoch; /* counts armings and disarmings */
};

static inline struct uprobe_site *uprobe_site_of(const struct site *site)
{
	return container_of(site, struct uprobe_site, site);
}

static inline bool uprobe_site_is_armed(const struct uprobe_site *self)
{
	return READ_ONCE(self->epoch) % 2;
}

/* For a handler, in which the breakpoint's list is stable. */
#define for_each_armed_site(each, breakpoint)                           \
	list_for_each_entry_rcu(each, &(breakpoint)->sites, node, true) \
		if (uprobe_site_is_armed(each))

/* return.c: serves the breakpoint's return sites. From its handler, which may sleep. */
void user_return_sites_reached(struct breakpoint *breakpoint, struct pt_regs *regs);
