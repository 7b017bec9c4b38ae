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
	u8 prefix_size; /* of the instruction at offset: the trap lies after those bytes */
	struct uprobe *handle;
};

/*
 * Before Linux 6.2 and its backports, uprobes refuse x86's two-byte no-op, and do so silently in a
 * process that maps it later. Its last byte is a no-op too, and int3 ignores the prefix.
 */
static inline u8 uprobe_prefix_size(const u8 *instruction)
{
	return IS_ENABLED(CONFIG_X86) && !HAVE_UPROBE_UNREGISTER_NOSYNC && instruction[0] == 0x66 &&
	       instruction[1] == 0x90;
}

static inline loff_t uprobe_trap_offset(const struct uprobe_hook *hook)
{
	return hook->offset + hook->prefix_size;
}

#if HAVE_UPROBE_UNREGISTER_NOSYNC

static inline int uprobe_hook_add(struct uprobe_hook *hook)
{
	hook->handle = uprobe_register(hook->inode, uprobe_trap_offset(hook),
				       hook->semaphore_offset, &hook->consumer);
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
	return uprobe_register_refctr(hook->inode, uprobe_trap_offset(hook), hook->semaphore_offset,
				      &hook->consumer);
}

static inline void uprobe_hook_remove(struct uprobe_hook *hook)
{
	uprobe_unregister(hook->inode, uprobe_trap_offset(hook), &hook->consumer);
}

static inline void uprobe_hooks_wait(void)
{
}

#endif
