/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kernel and its modules as mapped objects, kept up to date as modules come and go. */
#pragma once

#include <linux/completion.h>
#include <linux/module.h>
#include <linux/notifier.h>

#include "kmod/maps/ranges.h"

struct kernel_code {
	struct mapped_object mapped;
	u8 build_id[TC_MAX_BUILD_ID];
	u32 build_id_size;
	struct completion released;

	/* Under kernel_code_lock. */
	struct list_head loaded_node;
	struct module *module; /* NULL for the kernel, and once the module has gone */
	bool has_init;	       /* its init text is still there */
	struct file *file;     /* while it is held, if it came from one */
	struct list_head sites;
	u32 segment_count;
	struct tc_segment segments[TC_MAX_SEGMENTS];
};

/* Keeps modules' code from going, and guards the arming of every site in kernel code. */
extern struct mutex kernel_code_lock;

static inline struct kernel_code *kernel_code_of(struct mapped_object *mapped)
{
	return container_of(mapped, struct kernel_code, mapped);
}

/* Any context, under RCU. */
const struct ranges *kernel_ranges(void);
/* Any context. The run-time address of the kernel's object-relative 0; 0 until it is bound. */
unsigned long kernel_base(void);

/* Under kernel_code_lock. The segment that holds an object-relative address now, or NULL. */
const struct tc_segment *kernel_code_segment(const struct kernel_code *code, u32 address);

/* What a notifier is told. Its data is the struct kernel_code, and it may sleep. */
enum kernel_code_event {
	/* None of the module has run yet. NOTIFY_STOP blocks its loading for the daemon. */
	KERNEL_CODE_LOADING,
	/* Under kernel_code_lock: the module's init text, or all of it, is about to be freed. */
	KERNEL_CODE_FREED,
};

/* Before module_watch_start(), and for good. */
int kernel_code_register_notifier(struct notifier_block *block);
int kernel_code_notify(enum kernel_code_event event, struct kernel_code *code);

/* These may sleep. */
int kernel_code_bind(struct mapped_object *mapped, const struct object_key *key,
		     const void *segments, u32 count, struct reason *why);
struct file *kernel_code_open_symbols(struct mapped_object *mapped);
struct file *kernel_code_open_file(struct mapped_object *mapped);
int kernel_code_init(void);
void kernel_code_exit(void);

/* For module_watch.c, under kernel_code_lock. The first two may return NULL. */
struct kernel_code *kernel_code_of_module(const struct module *module);
struct kernel_code *kernel_code_add_module(struct module *module, bool has_init);
void kernel_code_drop_init(struct kernel_code *code);
void kernel_code_drop_module(struct kernel_code *code);

/* module_watch.c */
int module_watch_start(void);
void module_watch_stop(void);

/* module_symbols.c, under kernel_code_lock. */
struct file *module_symbols_file(const struct kernel_code *code);
void module_find_build_id(struct kernel_code *code);
