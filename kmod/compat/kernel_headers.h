/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Kbuild includes this first in each source of kmod/. Kernels differ in which of these headers
 * bring in which, and they are most of what the compiler reads.
 */
#include <linux/kconfig.h>
#include <linux/compiler_types.h>

/* Such a kernel lacks __put_kernel_nofault(), and its threads have no final frame record. */
#if defined(CONFIG_ARM64) && defined(CONFIG_SET_FS)
#error "on arm64, tracectl needs a kernel without CONFIG_SET_FS, which Linux 5.11 dropped"
#endif

#include <linux/fs.h>
#include <linux/ftrace.h>
#include <linux/kprobes.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/pagemap.h>
#include <linux/ptrace.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/sched/task_stack.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <linux/vmalloc.h>
