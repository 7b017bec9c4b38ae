/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Kbuild includes this first in each source of kmod/. Kernels differ in which of these headers
 * bring in which, and they are most of what the compiler reads.
 */
#include <linux/kconfig.h>
#include <linux/compiler_types.h>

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
