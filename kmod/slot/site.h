/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A site: one instruction, tracepoint or timer at which a handler runs. kmod/sites/ has the kinds.
 */
#pragma once

#include <linux/list.h>

#include "kmod/base/reason.h"
#include "kmod/budget/sampler.h"
#include "uapi/tracectl.h"

struct file;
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
	const struct site_kind *ops;
	u32 id; /* in its slot */
	u32 count;
	u32 memory;	       /* what its slot has been charged for it */
	u32 offset;	       /* object-relative */
	unsigned long address; /* run-time, in kernel code */
	const char *texts[TC_SITE_TEXT_COUNT];
	struct stopwatch *stopwatch; /* or NULL */
	/* By these the sampler keeps the sites of one call together. */
	u32 function_hash;
	enum syscall_phase system_call;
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
	bool always_armed;   /* no scope or budget disarms it: a timer, a file */
	bool raises_interrupts; /* and has a rate limit of its own for them */
	u32 trap_ns;		/* roughly what the kernel spends on a hit before and after ours */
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

	/* For a site in a user file. */
	bool (*is_in_file)(const struct site *site, struct file *file);
	/* Frees what the kind keeps for a slot, whose handlers have all ended. May be repeated. */
	void (*close_slot)(struct slot *slot);
};

/* Defines the kind that kmod/sites/kinds.def lists by that name. */
#define DEFINE_SITE_KIND(name)                          \
	extern const struct site_kind name##_site_kind; \
	const struct site_kind name##_site_kind
