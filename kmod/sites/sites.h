/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A slot's sites: adding, arming and dropping them. kinds.def lists what differs by kind. */
#pragma once

#include "kmod/base/blob.h"
#include "kmod/slot/site.h"

struct file;

/* All of these may sleep. */

/*
 * specs is a run of struct tc_site_spec. All are added, and armed if the slot is, or none; but see
 * TC_CMD_SLOT_ADD_SITES for those that are left out, which why then tells of.
 */
int sites_add(struct slot *slot, const struct blob *specs, struct reason *why);
/* On failure, sites_close() undoes what was done. */
int sites_arm(struct slot *slot, struct reason *why);
void sites_start(struct slot *slot);
/* Disarms all but the always_armed kinds, until they are resumed. Resuming arms all or none. */
void sites_pause(struct slot *slot);
int sites_resume(struct slot *slot, struct reason *why);
/* Brings the probes' counters up to date with take_missed(), unless the sites are being changed. */
void sites_count_missed(struct slot *slot);
/* Disarms for good. No handler is running when this returns. */
void sites_close(struct slot *slot);
void sites_free(struct slot *slot);

void sites_drop_in_file(struct slot *slot, struct file *file);
/* Under kernel_code_lock: drops every slot's sites in the code that is being freed. */
void sites_drop_vanished(struct kernel_code *code);

/* For begin, end and error sites, which stay until sites_free(): the first at *id or after it. */
struct site *sites_next_of_kind(struct slot *slot, enum tc_site_kind kind, unsigned long *id);
