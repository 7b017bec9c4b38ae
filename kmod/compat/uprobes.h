/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Registering uprobes, and the parameters of their callbacks that come and go. */
#pragma once

#include <linux/err.h>
#include <linux/uprobes.h>

#include "kmod/compat/features.h"

#if HAVE_UPROBE_PLAIN_FILTER
#define UPROBE_FILTER_CONTEXT
#else
#define UPROBE_FILTER_CONTEXT enum uprobe_filter_ctx when,
#endif

#if HAVE_UPROBE_SESSION_DATA
#define UPROBE_SESSION_DATA , u64 *session_data
#else
#define UPROBE_SESSION_DATA
#endif

struct uprobe_hook {
	struct uprobe_consumer consumer;
	struct inode *inode;
	loff_t offset, semaphore_offset;
	struct uprobe *handle;
};

#if HAVE_UPROBE_UNREGISTER_NOSYNC

static inline int uprobe_hook_add(struct uprobe_hook *hook)
{
	hook->handle =
		uprobe_register(hook->inode, hook->offset, hook->semaphore_offset, &hook->consumer);
	return PTR_ERR_OR_ZERO(hook->handle);
}

/* Its handlers may run until uprobe_hooks_wait() returns. */
static inline void uprobe_hook_remove(struct uprobe_hook *hook)
{
	uprobe_unregister_nosync(hook->handle, &hook->consumer);
}

static inline void uprobe_hooks_wait(void)
{
	uprobe_unregister_sync();
}

#else

static inline int uprobe_hook_add(struct uprobe_hook *hook)
{
	return uprobe_register_refctr(hook->inode, hook->offset, hook->semaphore_offset,
				      &hook->consumer);
}

static inline void uprobe_hook_remove(struct uprobe_hook *hook)
{
	uprobe_unregister(hook->inode, hook->offset, &hook->consumer);
}

static inline void uprobe_hooks_wait(void)
{
}

#endif
