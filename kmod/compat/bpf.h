/* SPDX-License-Identifier: GPL-2.0-or-later */
/* BPF programs, and what the JIT can compile. */
#pragma once

#include <linux/filter.h>

#include "kmod/compat/features.h"

/* Before Linux 5.12, the JIT takes any atomic instruction for an addition. */
#ifdef BPF_CMPXCHG
#define BPF_JIT_HAS_ATOMICS HAVE_ARM64_ATOMIC_INSNS
#else
#define BPF_JIT_HAS_ATOMICS 0
#endif

/* Only the kernel's own callers count in these, which grow with the possible CPUs. */
static inline void bpf_prog_drop_counters(struct bpf_prog *program)
{
#if HAVE_BPF_PROG_ACTIVE
	free_percpu(program->stats);
	free_percpu(program->active);
	program->stats = NULL;
	program->active = NULL;
#else
	free_percpu(program->aux->stats);
	program->aux->stats = NULL;
#endif
}
