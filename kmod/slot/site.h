/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A slot's sites: adding, arming and dropping them. What differs by kind is in sites/. */
#pragma once

#include <linux/list.h>

#include "kmod/control/client.h"
#include "uapi/tracectl.h"

struct kernel_code;
struct slot;

/* The head of each kind's own struct. */
struct site {
	u32 number;
	enum tc_site_kind kind;
	bool is_kernel_entry; /* these two let lowered code do without a built-in */
	u8 trace_arguments;
	struct probe_stats_cpu __percpu *stats; /* NULL for begin, end and error */
	struct tc_native handler;
	const struct tc_native *entry_handler;
	struct slot *slot;
	u32 id; /* in its slot */
	u32 count;
	u32 memory;	       /* what its slot has been charged for it */
	u32 offset;	       /* object-relative */
	unsigned long address; /* run-time, in kernel code */
	const char *texts[TC_SITE_TEXT_COUNT];
	struct stopwatch *stopwatch; /* or NULL */
	/* By these the sampler keeps the sites of one call together. */
	u32 function_hash;
	enum { SYSTEM_CALL_NONE, SYSTEM_CALL_ENTRY, SYSTEM_CALL_EXIT } system_call;
	struct tc_syscall_layout syscall;
	bool faults_in; /* what the system call is about to read, before the handler runs */

	/* Under kernel_code_lock in kernel code, and else under the slot's sites_lock. */
	struct kernel_code *code; /* with a reference; or NULL */
	struct list_head code_node;
	bool is_unchecked; /* it may be left out, which is decided when it is first armed */
	bool is_armed;
	bool has_vanished; /* with its code or its file; it only waits to be freed */

	struct list_head batch_node; /* under the slot's sites_lock */
};

/* All may sleep. Any function may be NULL. */
struct site_kind {
	size_t size;
	u32 other_memory;    /* bytes that are taken for each site elsewhere, by the kernel too */
	bool in_kernel_code; /* then all but release are called under kernel_code_lock */
	bool has_address;    /* in kernel code: at an instruction */
	bool always_armed;   /* it serves the user or the clock: no scope or budget disarms it */
	u32 trap_ns;	     /* roughly what the kernel spends on a hit before and after ours */
	int (*init)(struct site *site, const struct tc_site_spec *spec, struct reason *why);
	void (*release)(struct site *site);

	/* A site may be armed again after a grace period. */
	int (*arm)(struct site *site, struct reason *why);
	void (*disarm)(struct site *site);
	/* What is cheaper for many sites at once is left to these, which follow each batch. */
	int (*finish_arming)(struct reason *why);
	void (*finish_disarming)(void);
	/* How many hits the kernel has passed over since the last call. Only while it is armed. */
	u64 (*take_missed)(struct site *site);
	/* Once the begin probes have run. */
	void (*start)(struct site *site);
};

/* All of these may sleep. */

/*
 * specs is a run of struct tc_site_spec. All are added, and armed if the slot is, or none; but see
 * TC_CMD_SLOT_ADD_SITES for those that are left out, which why then tells of.
 */
int sites_add(struct slot *slot, const struct blob *specs, struct reason *why);
/* On failure, sites_close() undoes what was done. */
int sites_arm(struct slot *slot, struct reason *why);
void sites_start(struct slot *slot);
/* Disarms all but services, until they are resumed. Resuming arms all or none. */
void sites_pause(struct slot *slot);
int sites_resume(struct slot *slot, struct reason *why);
/* Brings the accounts up to date with take_missed(), unless the sites are being changed. */
void sites_count_missed(struct slot *slot);
/* Disarms for good. No handler is running when this returns. */
void sites_close(struct slot *slot);
void sites_free(struct slot *slot);

void sites_drop_in_file(struct slot *slot, struct file *file);
/* Under kernel_code_lock: drops every slot's sites whose code has left the place. */
void sites_drop_vanished(struct kernel_code *code);

/* For begin, end and error sites, which stay until sites_free(): the first at *id or after it. */
struct site *sites_next_of_kind(struct slot *slot, enum tc_site_kind kind, unsigned long *id);

/* site_spec.c */
const struct site_kind *site_kind_of(const struct site *site);
/* Makes an unarmed site of the spec at *at, and moves *at past it. site_checks_finish() follows. */
int site_create(struct slot *slot, const struct blob *specs, u32 *at, struct site **ret,
		struct reason *why);
/* For a kind's init: charges the slot until the site is freed. */
int site_charge_memory(struct site *site, size_t bytes, struct reason *why);
/* It is disarmed, and no handler is using it. */
void site_free(struct site *site);
