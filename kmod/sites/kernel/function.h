/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Entries of kernel functions, on which return sites build. */
#pragma once

#include "kmod/slot/hit.h"

struct function_site {
	struct site site;
	unsigned long ip; /* of the function's ftrace site */
	struct hlist_node node;
	struct function *function;
};

/* A function's own struct, and its entry in ftrace's filter. */
#define FUNCTION_MEMORY 128

int function_site_arm(struct site *site, struct reason *why);
void function_site_disarm(struct site *site);
int function_sites_finish_arming(struct reason *why);
void function_sites_finish_disarming(void);
/* Under kernel_code_lock. For a site that ftrace serves in another way: keeps it switched on. */
int ftrace_hold(const struct site *site, struct reason *why);
void ftrace_unhold(void);
int function_sites_init(void);
void function_sites_exit(void);
